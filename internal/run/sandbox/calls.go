package sandbox

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// action is what a call does to a name.
type action int

const (
	alters       action = iota // it has to exist
	altersTarget               // the same, of what a link leads to
	makes                      // it must not exist
	replaces                   // it may exist
	opens                      // the flags say
	binds                      // it makes the name in a socket's address
)

// none stands for the argument that a call does not have.
const none = -1

// operand says which arguments name a file: a descriptor, a path, or the one beneath the other. Flags may say whether a link is followed.
type operand struct {
	action                  action
	descriptor, path, flags int
}

func byPath(a action, path int) []operand   { return []operand{{a, none, path, none}} }
func beneath(a action, flags int) []operand { return []operand{{a, 0, 1, flags}} }

var byDescriptor = []operand{{alters, 0, none, none}}

// changingCalls are all that change a file, but for those that need a descriptor which is open for writing.
// Of one with no operands we cannot tell what it changes.
var changingCalls = map[uint32][]operand{
	unix.SYS_OPEN: {{opens, none, 0, 1}}, unix.SYS_OPENAT: beneath(opens, 2), unix.SYS_OPENAT2: beneath(opens, 2), unix.SYS_CREAT: byPath(opens, 0),
	unix.SYS_MKDIR: byPath(makes, 0), unix.SYS_MKNOD: byPath(makes, 0), unix.SYS_SYMLINK: byPath(makes, 1), unix.SYS_BIND: byPath(binds, 1),
	unix.SYS_MKDIRAT: beneath(makes, none), unix.SYS_MKNODAT: beneath(makes, none), unix.SYS_SYMLINKAT: {{makes, 1, 2, none}},
	unix.SYS_UNLINK: byPath(alters, 0), unix.SYS_RMDIR: byPath(alters, 0), unix.SYS_UNLINKAT: beneath(alters, none),
	unix.SYS_LINK:     {{alters, none, 0, none}, {makes, none, 1, none}},
	unix.SYS_LINKAT:   {{alters, 0, 1, 4}, {makes, 2, 3, none}},
	unix.SYS_RENAME:   {{alters, none, 0, none}, {replaces, none, 1, none}},
	unix.SYS_RENAMEAT: {{alters, 0, 1, none}, {replaces, 2, 3, none}}, unix.SYS_RENAMEAT2: {{alters, 0, 1, none}, {replaces, 2, 3, none}},

	unix.SYS_TRUNCATE: byPath(altersTarget, 0), unix.SYS_CHMOD: byPath(altersTarget, 0), unix.SYS_CHOWN: byPath(altersTarget, 0),
	unix.SYS_UTIME: byPath(altersTarget, 0), unix.SYS_UTIMES: byPath(altersTarget, 0),
	unix.SYS_SETXATTR: byPath(altersTarget, 0), unix.SYS_REMOVEXATTR: byPath(altersTarget, 0),
	unix.SYS_LCHOWN: byPath(alters, 0), unix.SYS_LSETXATTR: byPath(alters, 0), unix.SYS_LREMOVEXATTR: byPath(alters, 0),
	unix.SYS_FCHMOD: byDescriptor, unix.SYS_FCHOWN: byDescriptor, unix.SYS_FSETXATTR: byDescriptor, unix.SYS_FREMOVEXATTR: byDescriptor,
	unix.SYS_FCHMODAT: beneath(altersTarget, none), unix.SYS_FUTIMESAT: beneath(altersTarget, none),
	unix.SYS_FCHMODAT2: beneath(altersTarget, 3), unix.SYS_UTIMENSAT: beneath(altersTarget, 3), unix.SYS_FCHOWNAT: beneath(altersTarget, 4),
	unix.SYS_SETXATTRAT: beneath(altersTarget, 2), unix.SYS_REMOVEXATTRAT: beneath(altersTarget, 2), unix.SYS_FILE_SETATTR: beneath(altersTarget, 4),

	unix.SYS_IO_URING_SETUP: nil,
}

// writingFlags are those of an open that may change a file.
const writingFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// change is what a call is about to do to one name.
type change struct {
	path  string
	isNew bool
	// openFlags are 0 unless the call is an open.
	openFlags int
}

// changesOf gives none for a call that is bound to fail or changes nothing. It is unsure if the caller cannot be looked into.
func changesOf(c *notification) (all []change, isSure bool) {
	operands := changingCalls[c.number]
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", c.pid))
	if err != nil {
		return nil, false
	}
	defer memory.Close()
	p := caller{c, memory}
	if c.architecture != unix.AUDIT_ARCH_X86_64 || operands == nil {
		return nil, false
	}
	for _, o := range operands {
		name, a, flags := p.decode(o)
		if name == "" {
			return nil, true
		}
		follows := a == altersTarget || (flags != 0 && flags&unix.O_NOFOLLOW == 0 && a != makes)
		path := p.resolve(name, follows)
		isNew := !exists(path)
		if (a == makes && !isNew) || (isNew && (a == alters || a == altersTarget || !exists(filepath.Dir(path)))) {
			if flags&unix.O_CREAT == 0 || !isNew { // an output's folder is ours to make
				return nil, true
			}
		}
		all = append(all, change{path, isNew, flags})
	}
	return all, true
}

// caller is the thread that has made a call.
type caller struct {
	*notification
	memory *os.File
}

func (p caller) bytesAt(address uint64, size int) []byte {
	content := make([]byte, size)
	size, _ = p.memory.ReadAt(content, int64(address)) // it ends with the mapping
	return content[:size]
}

func (p caller) textAt(address uint64, limit int) string {
	text, _, isWhole := bytes.Cut(p.bytesAt(address, min(limit, 256)), []byte{0})
	if !isWhole {
		text, _, _ = bytes.Cut(p.bytesAt(address, limit), []byte{0})
	}
	return string(text)
}

// decode gives the operand as a path that any process can follow, or none, and makes its action plain.
func (p caller) decode(o operand) (name string, a action, openFlags int) {
	a, flags := o.action, 0
	if o.flags != none {
		flags = int(int32(p.arguments[o.flags]))
	}
	if a == binds {
		family, size := p.bytesAt(p.arguments[1], 2), int(min(p.arguments[2], unix.SizeofSockaddrUnix))
		if size > 2 && len(family) == 2 && binary.NativeEndian.Uint16(family) == unix.AF_UNIX {
			name, a = p.textAt(p.arguments[1]+2, size-2), makes
		}
	} else if o.path != none {
		name = p.textAt(p.arguments[o.path], unix.PathMax)
	}
	switch {
	case a == opens:
		if openFlags = p.openFlags(flags); openFlags&writingFlags == 0 || name == "" {
			return "", a, 0
		}
		a = map[int]action{0: altersTarget, unix.O_EXCL: altersTarget, unix.O_CREAT: replaces, unix.O_CREAT | unix.O_EXCL: makes}[openFlags&(unix.O_CREAT|unix.O_EXCL)]
	case flags&unix.AT_SYMLINK_NOFOLLOW != 0:
		a = alters
	case flags&unix.AT_SYMLINK_FOLLOW != 0:
		a = altersTarget
	}
	start := fmt.Sprintf("/proc/%d/cwd", p.pid)
	if o.descriptor != none && int32(p.arguments[o.descriptor]) != unix.AT_FDCWD {
		start = fmt.Sprintf("/proc/%d/fd/%d", p.pid, int32(p.arguments[o.descriptor]))
	}
	switch {
	case name == "" && o.descriptor == none:
		return "", a, 0
	case name == "":
		return start, altersTarget, 0
	case filepath.IsAbs(name):
		return fmt.Sprintf("/proc/%d/root%s", p.pid, name), a, openFlags
	default:
		return start + "/" + name, a, openFlags
	}
}

func (p caller) openFlags(argument int) int {
	switch p.number {
	case unix.SYS_CREAT:
		return unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC
	case unix.SYS_OPENAT2:
		return int(binary.NativeEndian.Uint32(append(p.bytesAt(p.arguments[2], 4), 0, 0, 0, 0)))
	default:
		return argument
	}
}

func (p caller) resolve(path string, followsLast bool) string {
	return walk("/", path, followsLast, func(link string) (string, error) {
		if link == "/proc/self" || link == "/proc/thread-self" {
			return fmt.Sprint(p.pid), nil
		}
		return os.Readlink(link)
	})
}

// resolve gives a path without links. Its end need not exist.
func resolve(folder, path string) string { return walk(folder, path, true, os.Readlink) }

// maxLinks is how many the kernel follows in one path.
const maxLinks = 40

func walk(at, path string, followsLast bool, readLink func(string) (string, error)) string {
	if filepath.IsAbs(path) {
		at = "/"
	}
	for parts, links := strings.Split(path, "/"), 0; len(parts) > 0; {
		part := parts[0]
		next := filepath.Join(at, part)
		parts = parts[1:]
		if strings.Trim(part, ".") != "" || len(part) > 2 {
			if target, err := readLink(next); err == nil && links < maxLinks && (len(parts) > 0 || followsLast) {
				parts, next, links = append(strings.Split(target, "/"), parts...), at, links+1
				if filepath.IsAbs(target) {
					next = "/"
				}
			}
		}
		at = next
	}
	return at
}
