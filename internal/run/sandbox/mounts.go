package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// While the new root is put together, the process's root is a file system in memory with these folders.
// Each layer has a folder named by its number, with the last two in it.
const (
	oldRoot, newRoot, layersFolder = "/old", "/new", "/layers"
	liveName, upperName            = "live", "upper"
)

// maxLayers keeps a machine with very many mounts from slowing every input. Those beyond it are read-only.
const maxLayers = 64

var (
	// remote file systems may hang or be mounted on demand, so they are left alone unless the program is likely to write there.
	remote     = regexp.MustCompile(`^(nfs|cifs|smb|fuse|autofs|ceph|lustre|afs|9p)`)
	socketPath = regexp.MustCompile(`(?m) (/.*)$`)
)

// newRootBuilder runs in the new mount namespace.
type newRootBuilder struct {
	*plan
	mounts map[string]*mountinfo.Info
	// isRealRoot is false in a user namespace, where the owners of other users' files have no number.
	isRealRoot bool
	layers     []string
}

// enterOverlay gives this process a root in which every change is private or refused. It gives the paths that have a layer,
// and a descriptor of the folder of layers.
func enterOverlay(p *plan) (layers []string, folder int, err error) {
	all, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, 0, err
	}
	users, _ := os.ReadFile("/proc/self/uid_map") // a kernel without user namespaces has none
	sockets, _ := os.ReadFile("/proc/net/unix")
	r := newRootBuilder{plan: p, mounts: map[string]*mountinfo.Info{}, isRealRoot: users == nil || strings.Contains(string(users), " 4294967295")}
	for _, m := range all {
		r.mounts[m.Mountpoint] = m
	}
	if err := r.stepAside(); err != nil {
		return nil, 0, err
	}
	for _, path := range slices.Sorted(maps.Keys(r.mounts)) {
		r.cover(path, r.mounts[path])
	}
	if !isWithinAny(p.Folder, r.layers) && unix.Access(oldRoot+p.Folder, unix.W_OK) == nil && !isOfTheSystem(p.Folder) || r.layers == nil {
		return nil, 0, errors.New("no overlay can be mounted on the working folder")
	}
	// An overlay would part a socket from its server.
	for _, found := range socketPath.FindAllStringSubmatch(string(sockets), -1) {
		if info, err := os.Lstat(oldRoot + found[1]); err == nil && info.Mode()&os.ModeSocket != 0 {
			_ = bind(found[1], readOnly) // it is then as if the server were down
		}
	}
	if err := r.letThrough(); err != nil {
		return nil, 0, err
	}
	if folder, err = unix.OpenTree(unix.AT_FDCWD, layersFolder, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE); err != nil {
		return nil, 0, err
	}
	if err := cmp.Or(unix.Chdir(newRoot), unix.PivotRoot(".", "."), unix.Unmount(".", unix.MNT_DETACH)); err != nil {
		return nil, 0, fmt.Errorf("cannot change the root: %w", err)
	}
	// A file that has come from the lower layer would stay there for whoever has it open.
	if p.Rules.Input != "" && !p.Rules.isReal(p.Rules.Input) {
		input, _ := os.ReadFile(p.Rules.Input) // the fuzzer may not have made it yet
		err = errors.Join(os.RemoveAll(p.Rules.Input), os.WriteFile(p.Rules.Input, input, 0o600))
	}
	return r.layers, folder, err
}

// stepAside moves the old root out of the way, and begins the new one as a read-only view of it.
func (r *newRootBuilder) stepAside() error {
	const place = "/proc" // any folder that is sure to exist
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("cannot mount: %w", err)
	}
	if err := unix.Mount("sanshift", place, "tmpfs", 0, fmt.Sprintf("size=%d,nr_inodes=%d,mode=700", r.Rules.Limit, maxEntries)); err != nil {
		return fmt.Errorf("cannot mount a tmpfs: %w", err)
	}
	for _, folder := range []string{oldRoot, newRoot, layersFolder} {
		if err := os.Mkdir(place+folder, 0o700); err != nil {
			return err
		}
	}
	if err := cmp.Or(unix.PivotRoot(place, place+oldRoot), unix.Chdir("/")); err != nil {
		return fmt.Errorf("cannot change the root: %w", err)
	}
	return bind("/", readOnly)
}

const readOnly = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV

// bind shows a path of the old root, with all mounts below it, in the new one.
func bind(path string, attributes uint64) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, oldRoot+path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_NO_AUTOMOUNT|unix.AT_SYMLINK_NOFOLLOW)
	if err == nil {
		defer unix.Close(tree)
		err = unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
	}
	if err == nil {
		err = unix.MoveMount(tree, "", unix.AT_FDCWD, newRoot+path, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err != nil {
		return fmt.Errorf("cannot mount %s: %w", path, err)
	}
	return nil
}

// letThrough mounts what is written for real.
func (r *newRootBuilder) letThrough() error {
	for _, path := range append([]string{"/proc"}, devices...) {
		_ = bind(path, 0) // not every system has each
	}
	entries, _ := os.ReadDir(oldRoot + "/proc")
	for _, entry := range entries {
		if slices.Contains([]string{"sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi", "driver", "mtrr", "dynamic_debug"}, entry.Name()) {
			if err := bind("/proc/"+entry.Name(), readOnly); err != nil {
				return err
			}
		}
	}
	for _, path := range r.Rules.Real {
		if err := bind(path, 0); err != nil {
			return err
		}
	}
	return nil
}

func (r *newRootBuilder) leadsToAPlace(folder string) bool {
	return slices.ContainsFunc(r.Places, func(place string) bool { return isWithin(place, folder) })
}

// cover makes a folder of a mount private, or else read-only.
func (r *newRootBuilder) cover(path string, m *mountinfo.Info) {
	isWritable := strings.HasPrefix(m.Options, "rw") && !isOfTheSystem(path) && (!remote.MatchString(m.FSType) || r.leadsToAPlace(path))
	if isWritable && r.overlay(path, m) == nil {
		return
	}
	if path == m.Mountpoint && !isOfTheSystem(filepath.Dir(path)) || isWithin(filepath.Dir(path), "/dev/shm") {
		_ = bind(path, readOnly) // a mount that we cannot reach, the program cannot either
	}
	// Without root, no overlay may hide the mounts below it. So each folder beside them gets its own.
	hasMounts := slices.ContainsFunc(slices.Collect(maps.Keys(r.mounts)), func(other string) bool { return other != path && isWithin(other, path) })
	if isWritable && hasMounts {
		entries, _ := os.ReadDir(oldRoot + path)
		for _, entry := range entries {
			if below := filepath.Join(path, entry.Name()); entry.IsDir() && r.mounts[below] == nil {
				r.cover(below, m)
			}
		}
	}
}

func (r *newRootBuilder) overlay(path string, m *mountinfo.Info) error {
	if len(r.layers) >= maxLayers && !r.leadsToAPlace(path) {
		return unix.ENOSPC
	}
	layer := fmt.Sprint(layersFolder, "/", len(r.layers), "/")
	// The link spares us quoting the path.
	err := cmp.Or(os.RemoveAll(layer), os.MkdirAll(layer+"work", 0o700), os.Mkdir(layer+liveName, 0o700), os.Symlink(oldRoot+path, layer+"lower"))
	if err = cmp.Or(err, r.plant(path, layer+upperName)); err != nil {
		return err
	}
	options := fmt.Sprintf("lowerdir=%slower,upperdir=%s,workdir=%swork,index=off,metacopy=off,xino=auto,", layer, layer+upperName, layer)
	options += map[bool]string{true: "redirect_dir=on", false: "userxattr"}[r.isRealRoot]
	flags := uintptr(unix.MS_NODEV)
	if strings.Contains(m.Options, "noexec") {
		flags |= unix.MS_NOEXEC
	}
	if err := unix.Mount("sanshift", layer+liveName, "overlay", flags, options); err != nil {
		return err
	}
	if err := unix.Mount(layer+liveName, newRoot+path, "", unix.MS_BIND, ""); err != nil {
		return errors.Join(err, unix.Unmount(layer+liveName, 0))
	}
	r.layers = append(r.layers, path)
	return nil
}

// plant makes the upper folder for a path. Without root, an overlay cannot copy up another user's folder, such as /var/tmp.
// So those on the way to the likely places are made in advance, with the rights that we have in them.
func (r *newRootBuilder) plant(path, upper string) error {
	var status unix.Stat_t
	if err := unix.Lstat(oldRoot+path, &status); err != nil || status.Mode&unix.S_IFMT != unix.S_IFDIR {
		return cmp.Or(err, error(unix.ENOTDIR))
	}
	if err := os.Mkdir(upper, 0o700); err != nil {
		return err
	}
	for _, place := range r.Places {
		if rest, isBelow := strings.CutPrefix(place, strings.TrimSuffix(path, "/")+"/"); isBelow && !r.isRealRoot {
			name, _, _ := strings.Cut(rest, "/")
			_ = r.plant(filepath.Join(path, name), upper+"/"+name) // it may be missing, or planted already
		}
	}
	if unix.Chown(upper, int(status.Uid), int(status.Gid)) != nil {
		status.Mode = status.Mode&^0o200 | 0o500
		if unix.Access(oldRoot+path, unix.W_OK) == nil {
			status.Mode |= 0o200
		}
	}
	return cmp.Or(unix.Chmod(upper, status.Mode&0o7777), unix.UtimesNano(upper, []unix.Timespec{status.Atim, status.Mtim}))
}
