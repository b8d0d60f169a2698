package baseline

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// node is a file, folder, link or other entry as it ought to be.
type node struct {
	status unix.Stat_t
	// content is a file's, or the target of a link.
	content    []byte
	attributes map[string]string
	// children are a folder's. A nil one ought to be absent.
	children map[string]*node
	// isMerged is set for a folder in which the origin's entries show too.
	isMerged  bool
	isTouched bool
	stamp     stamp
}

func (n *node) kind() uint32   { return n.status.Mode & unix.S_IFMT }
func (n *node) isFolder() bool { return n.kind() == unix.S_IFDIR }

func (n *node) setTouched(isTouched bool) {
	n.isTouched = isTouched
	for _, child := range n.children {
		if child != nil {
			child.setTouched(isTouched)
		}
	}
}

// stamp tells whether a private entry has changed since it was last seen to be right.
type stamp struct {
	inode   uint64
	links   uint64
	changed int64
	// isSettled is false if that was so soon after its last change that a further one could have the same time.
	isSettled bool
}

// tick is longer than a step of the kernel's coarse clock.
const tick = 20 * time.Millisecond

func stampOf(s *unix.Stat_t) stamp {
	age := time.Since(time.Unix(s.Ctim.Unix()))
	// Some file systems keep only whole seconds.
	return stamp{s.Ino, s.Nlink, s.Ctim.Nano(), age > 2*time.Second || (age > tick && s.Ctim.Nsec != 0)}
}

func (s stamp) vouchesFor(now *unix.Stat_t) bool {
	return s.isSettled && s.inode == now.Ino && s.changed == now.Ctim.Nano()
}

// look takes an overlay's mark for a deleted name as absence.
func look(at int, name string) (status unix.Stat_t, exists bool, err error) {
	if err = unix.Fstatat(at, name, &status, unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, unix.ENOENT) {
		return status, false, nil
	}
	return status, err == nil && (status.Mode&unix.S_IFMT != unix.S_IFCHR || status.Rdev != 0), err
}

// with opens a file or folder for as long as a function runs.
func with(at int, name string, flags int, use func(fd int) error) error {
	fd, err := unix.Openat(at, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return &os.PathError{Op: "open", Path: name, Err: err}
	}
	return errors.Join(use(fd), unix.Close(fd))
}

func list(at int, folder string) (names []string, err error) {
	err = with(at, folder, unix.O_DIRECTORY, func(fd int) (err error) {
		names, err = listOpen(fd)
		return err
	})
	return names, err
}

func listOpen(fd int) (names []string, err error) {
	var entries [4096]byte
	for {
		size, err := unix.Getdents(fd, entries[:])
		if size <= 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(entries[:size], -1, names)
	}
}

// descriptor reads and writes without the bookkeeping of an os.File, which would cost more than a small file does.
type descriptor int

func (d descriptor) ReadAt(to []byte, offset int64) (int, error) {
	size, err := unix.Pread(int(d), to, offset)
	if err == nil && size < len(to) {
		err = io.EOF
	}
	return max(size, 0), err
}

func contentOf(from io.ReaderAt, offset, size int64) ([]byte, error) {
	content := make([]byte, size)
	got, err := from.ReadAt(content, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return content[:got], err
}

// read records one entry, without its children.
func read(at int, name string, status *unix.Stat_t) (n *node, err error) {
	n = &node{status: *status, isTouched: true}
	switch n.kind() {
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(at, name, target)
		n.content = bytes.Clone(target[:max(size, 0)])
		return n, err
	case unix.S_IFDIR:
		n.children = map[string]*node{}
	case unix.S_IFREG:
	default:
		return n, nil
	}
	return n, with(at, name, unix.O_RDONLY, func(fd int) (err error) {
		n.attributes = attributesOf(fd)
		if !n.isFolder() {
			n.content, err = contentOf(descriptor(fd), 0, status.Size)
		}
		return err
	})
}

func attributeNames(fd int) []string {
	var names [2048]byte
	size, _ := unix.Flistxattr(fd, names[:]) // a file system may have none
	return strings.FieldsFunc(string(names[:max(size, 0)]), func(r rune) bool { return r == 0 })
}

// attributesOf gives the extended attributes that a program may have set.
func attributesOf(fd int) (all map[string]string) {
	for _, name := range attributeNames(fd) {
		if !strings.Contains(name, ".overlay.") && !strings.HasPrefix(name, "security.") {
			value := make([]byte, 1<<16)
			if all == nil {
				all = map[string]string{}
			}
			size, _ := unix.Fgetxattr(fd, name, value) // one that cannot be read counts as empty, each time
			all[name] = string(value[:max(size, 0)])
		}
	}
	return all
}

// hidesOrigin reports whether a folder of an upper layer has taken the place of the origin's.
func hidesOrigin(at int, folder string) (hides bool) {
	err := with(at, folder, unix.O_DIRECTORY, func(fd int) error {
		hides = slices.ContainsFunc(attributeNames(fd), func(name string) bool {
			return strings.HasSuffix(name, ".overlay.opaque") || strings.HasSuffix(name, ".overlay.redirect")
		})
		return nil
	})
	return err != nil || hides
}

// create makes the entry, which must be absent, with all below it.
func (n *node) create(at int, name string) (err error) {
	switch n.kind() {
	case unix.S_IFDIR:
		err = unix.Mkdirat(at, name, 0o700)
		for child, below := range n.children {
			if err == nil && below != nil {
				err = below.create(at, path.Join(name, child))
			}
		}
	case unix.S_IFREG:
		err = with(at, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, n.writeContent)
	case unix.S_IFLNK:
		err = unix.Symlinkat(string(n.content), at, name)
	default:
		err = unix.Mknodat(at, name, n.status.Mode, int(n.status.Rdev))
	}
	if err != nil {
		return err
	}
	status, _, err := look(at, name)
	return errors.Join(err, n.setAttributes(at, name, &status))
}

func (n *node) writeContent(fd int) error {
	if size, err := unix.Pwrite(fd, n.content, 0); err != nil || size < len(n.content) {
		return errors.Join(err, io.ErrShortWrite)
	}
	return unix.Ftruncate(fd, int64(len(n.content)))
}

func (n *node) hasStatus(now *unix.Stat_t) bool {
	return now.Mode == n.status.Mode && (os.Geteuid() != 0 || (now.Uid == n.status.Uid && now.Gid == n.status.Gid))
}

// setAttributes sets the owner, the mode, the extended attributes and the times.
func (n *node) setAttributes(at int, name string, now *unix.Stat_t) (err error) {
	if now.Uid != n.status.Uid || now.Gid != n.status.Gid {
		_ = unix.Fchownat(at, name, int(n.status.Uid), int(n.status.Gid), unix.AT_SYMLINK_NOFOLLOW) // only root can, and only root's input has
	}
	if n.isFolder() || n.kind() == unix.S_IFREG {
		err = with(at, name, unix.O_RDONLY, n.setExtended)
	}
	if n.kind() != unix.S_IFLNK && !n.hasStatus(now) {
		err = errors.Join(err, unix.Fchmodat(at, name, n.status.Mode&0o7777, 0))
	}
	return errors.Join(err, unix.UtimesNanoAt(at, name, []unix.Timespec{n.status.Atim, n.status.Mtim}, unix.AT_SYMLINK_NOFOLLOW))
}

func (n *node) setExtended(fd int) (err error) {
	now := attributesOf(fd)
	if maps.Equal(now, n.attributes) {
		return nil
	}
	for name := range now {
		err = errors.Join(err, unix.Fremovexattr(fd, name))
	}
	for name, value := range n.attributes {
		_ = unix.Fsetxattr(fd, name, []byte(value), 0) // the origin's file system may have kinds that this one lacks
	}
	return err
}

// Remove deletes an entry with all below it, however deep that goes and whatever its modes are.
func Remove(at int, name string) error {
	err := unix.Unlinkat(at, name, 0)
	if !errors.Is(err, unix.EISDIR) {
		if errors.Is(err, unix.ENOENT) {
			return nil
		}
		return err
	}
	if unix.Unlinkat(at, name, unix.AT_REMOVEDIR) == nil {
		return nil
	}
	_ = unix.Fchmodat(at, name, 0o700, 0) // opening will tell
	err = with(at, name, unix.O_DIRECTORY, func(folder int) error {
		names, err := listOpen(folder)
		for _, child := range names {
			if err == nil {
				err = Remove(folder, child)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return unix.Unlinkat(at, name, unix.AT_REMOVEDIR)
}
