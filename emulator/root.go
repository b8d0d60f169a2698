package emulator

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sanshift/sanshift/internal/toolchain"
)

// root is a folder that holds a guest's loader and libraries, as / does on its own machine.
type root struct {
	path  string
	guest *toolchain.Architecture
}

// isMachines is true of this machine's own root, which neither QEMU nor the loader has to be told of.
func (r root) isMachines() bool { return r.path == "/" }

func (r root) folders() (folders []string) {
	for _, name := range []string{"lib/" + r.guest.Triple, "usr/lib/" + r.guest.Triple, "lib64", "usr/lib64", "lib", "usr/lib"} {
		if path, err := filepath.EvalSymlinks(filepath.Join(r.path, name)); err == nil && !slices.Contains(folders, path) {
			folders = append(folders, path)
		}
	}
	return folders
}

// find gives the path of one of its libraries, or nothing.
func (r root) find(name string) string {
	for _, folder := range r.folders() {
		if path := filepath.Join(folder, name); r.guest.Runs(path) {
			return path
		}
	}
	return ""
}

// libc lists the files of the root's libc, if they may differ from those that the compiler would link with.
func (r root) libc() (paths []string) {
	if r.isMachines() && !r.guest.IsForeign() {
		return nil
	}
	// Before glibc 2.34 the last two have functions of their own.
	for _, name := range []string{"libc.so.6", filepath.Base(r.guest.Loader), "libdl.so.2", "libpthread.so.0"} {
		if path := r.find(name); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// release is the minor number of its glibc.
func (r root) release() (minor int) {
	file, _, err := readELF(r.find("libc.so.6"))
	if err != nil {
		return 0
	}
	versions, _ := file.DynamicVersions() // without them it passes for the oldest
	for _, v := range versions {
		n, _ := strconv.Atoi(strings.TrimPrefix(v.Name, "GLIBC_2."))
		minor = max(minor, n)
	}
	return minor
}

// check says why a program with that loader could not start.
func (r root) check(loader string) error {
	path := filepath.Join(r.path, loader)
	if target, err := os.Readlink(path); err == nil && filepath.IsAbs(target) && !r.isMachines() && !strings.HasPrefix(target, r.path+"/") {
		return fmt.Errorf("%s leads out of its folder, to %s: make the links in %s relative, as `symlinks -cr` does in a chroot", path, target, r.path)
	}
	if !r.guest.Runs(path) || r.find("libc.so.6") == "" {
		return fmt.Errorf("%s lacks %s or libc.so.6 for %s: give --sysroot the folder that was the program's /", r.path, loader, r.guest.Name)
	}
	return nil
}

// defaultRoot is the machine's own, with Debian's multiarch folders, or else that of its cross compiler.
func defaultRoot(guest *toolchain.Architecture, loader string) (root, error) {
	own := root{"/", guest}
	if !guest.IsForeign() { // its loader knows where to look
		return own, nil
	}
	for _, r := range []root{own, {"/usr/" + guest.Triple, guest}} {
		if r.check(loader) == nil {
			return r, nil
		}
	}
	return own, fmt.Errorf("this machine has no %s: name the folder with the program's libraries by --sysroot, or apt-get install g++-%s", loader, guest.Triple)
}

// chooseRoot decides where the loader and the libraries come from. What we link ourselves needs a libc that is no
// older than the compiler's, and a library runs under any that is newer than its own.
func (b *unfinishedBundle) chooseRoot(loader string, linksProgram bool) error {
	var err error
	b.root, err = defaultRoot(b.guest, loader)
	var after []string
	if b.Sysroot != "" {
		path, _ := filepath.Abs(b.Sysroot)
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			return fmt.Errorf("%s is no folder: give --sysroot the one that was the program's /", b.Sysroot)
		}
		given := root{path, b.guest}
		b.manifest.Guest.Recipe.Sysroot = path
		if linksProgram && err == nil && given.release() <= b.root.release() {
			after = given.folders()
		} else {
			b.root, err = given, given.check(loader)
		}
	}
	if !b.root.isMachines() {
		b.manifest.Guest.Root = b.root.path
	}
	// The loader would otherwise go by this machine's cache.
	if !b.root.isMachines() || after != nil {
		b.manifest.LibraryPath = slices.Concat(b.manifest.LibraryPath, b.root.folders(), after)
	}
	return err
}
