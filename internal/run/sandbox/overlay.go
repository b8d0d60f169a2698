package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/run/sandbox/baseline"
)

// startInOverlay needs the right to mount, or else to make a user namespace.
func (b *Box) startInOverlay(c Command) (pid int, err error) {
	rules := &b.guard.Rules
	p := plan{Env: c.Env, Folder: rules.Folder, Places: append(b.guard.sharedFolders(), rules.Folder, filepath.Dir(b.guard.firstWrite))}
	for _, variable := range c.Env {
		if name, value, _ := strings.Cut(variable, "="); name == "HOME" || name == "TMPDIR" || strings.HasPrefix(name, "XDG_") {
			p.Places = append(p.Places, resolve(rules.Folder, value))
		}
	}
	pid, o, err := b.enterWith(c, p, inNewNamespace)
	if err != nil {
		return 0, err
	}
	for i, path := range o.Layers {
		tree := baseline.Tree{Path: path, HasOrigin: true, Input: rules.Input}
		if tree.Live, err = b.openFolder(b.layers, fmt.Sprint(i, "/", liveName)); err == nil {
			tree.Own, err = b.openFolder(b.layers, fmt.Sprint(i, "/", upperName))
		}
		if err == nil {
			_, err = b.add(tree)
		}
		if err != nil {
			abandon(pid)
			return 0, err
		}
	}
	return pid, nil
}

func inNewNamespace(a *syscall.SysProcAttr) {
	a.Cloneflags = unix.CLONE_NEWNS
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if os.Geteuid() == 0 && unix.Capget(&header, &sets[0]) == nil && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0 {
		return
	}
	a.Cloneflags |= unix.CLONE_NEWUSER
	a.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	a.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	if os.Geteuid() == 0 { // its programs may change their user
		all := []syscall.SysProcIDMap{{Size: 1 << 16}}
		a.UidMappings, a.GidMappings, a.GidMappingsEnableSetgroups = all, slices.Clone(all), true
	}
	// An overlay acts with the rights of whoever has mounted it.
	a.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_CHOWN, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_MKNOD}
}
