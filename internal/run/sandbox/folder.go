package sandbox

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/run/sandbox/baseline"
	"github.com/sanshift/sanshift/internal/toolchain/scratch"
)

// So much of the working folder is copied, the nearest first. The rest is linked, and can only be read.
const (
	copiedEntries = 2000
	copiedBytes   = 16 << 20
)

// privateTemporary is the name of the program's TMPDIR, at the top of a private folder.
const privateTemporary = ".sanshift-tmp"

// startInFolder needs no right at all.
func (b *Box) startInFolder(c Command) (pid int, err error) {
	g := b.guard
	if g.janitor == nil {
		if g.janitor, err = startJanitor(); err != nil {
			return 0, err
		}
	}
	top, remove, err := scratch.New("")
	if err != nil {
		return 0, err
	}
	b.top, b.cleanup = resolve("/", top), append(b.cleanup, remove)
	p := plan{Folder: b.top + g.Rules.Folder, Places: []string{b.top}, Shared: append(g.sharedFolders(), "/proc")}
	if g.Rules.Input != "" {
		p.Places = append(p.Places, filepath.Dir(g.Rules.Input))
	}
	// The last variables may be for the loader, which counts them from the end.
	p.Env = slices.DeleteFunc(slices.Clone(c.Env), func(v string) bool { return strings.HasPrefix(v, "PWD=") || strings.HasPrefix(v, "TMPDIR=") })
	p.Env = slices.Insert(p.Env, 0, "PWD="+p.Folder, "TMPDIR="+filepath.Join(b.top, privateTemporary))
	if err := errors.Join((&mirror{Rules: &g.Rules, top: b.top}).fill(), os.Mkdir(filepath.Join(b.top, privateTemporary), 0o700)); err != nil {
		return 0, err
	}
	if err := b.addFolders(); err != nil {
		return 0, err
	}
	pid, o, err := b.enterWith(c, p, func(*syscall.SysProcAttr) {})
	if err != nil {
		return 0, err
	}
	if private := b.levels[0].baselines[0]; o.HasListener {
		private.IsTold = true
		private.Forget()
	} else if !o.HasLandlock {
		g.tell(unguardedWrites, "this machine can make only the working folder and TMPDIR private, so a write to any other path is real: allow seccomp, Landlock or user namespaces")
	}
	return pid, nil
}

// addFolders records the private folder first, and then the shared ones.
func (b *Box) addFolders() error {
	for i, path := range append([]string{b.top}, b.guard.sharedFolders()...) {
		folder, err := b.openFolder(unix.AT_FDCWD, path)
		if err == nil {
			_, err = b.add(baseline.Tree{Path: path, Live: folder, Own: folder, IsShared: i > 0})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mirror makes a folder in which the working folder lies at its own path, so that ".." leads where it should.
type mirror struct {
	*Rules
	top     string
	entries int
	bytes   int64
	// folders wait to be filled, and made are all that have been made.
	folders, made []string
}

func (m *mirror) fill() error {
	if err := os.MkdirAll(m.top+m.Folder, 0o755); err != nil {
		return err
	}
	for folder := m.Folder; folder != "/"; {
		folder = filepath.Dir(folder)
		entries, _ := os.ReadDir(folder) // what we cannot list, the program hardly names
		for _, entry := range entries[:min(len(entries), copiedEntries)] {
			if path := filepath.Join(folder, entry.Name()); !isWithin(m.Folder, path) {
				_ = os.Symlink(path, m.top+path) // as above
			}
		}
	}
	for m.folders = []string{m.Folder}; len(m.folders) > 0; m.folders = m.folders[1:] {
		entries, _ := os.ReadDir(m.folders[0])
		for _, entry := range entries {
			if path := filepath.Join(m.folders[0], entry.Name()); path != m.Input {
				if err := m.copyOrLink(path); err != nil {
					return err
				}
			}
		}
		m.made = append(m.made, m.folders[0])
	}
	if m.Input != "" && slices.Contains(m.made, filepath.Dir(m.Input)) {
		if err := os.Symlink(m.Input, m.top+m.Input); err != nil {
			return err
		}
	}
	for _, folder := range m.made {
		if info, err := os.Stat(folder); err == nil {
			if err := copyStatus(info, m.top+folder, 0o500); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *mirror) copyOrLink(path string) error {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil //nolint:nilerr // it has just been removed
	case m.isReal(path) || m.isOutput(path) || isOfTheSystem(path) || filepath.Dir(path) == filepath.Dir(m.top) && scratch.IsOne(path):
	case info.Mode()&os.ModeSymlink != 0:
		if target, err := os.Readlink(path); err == nil {
			return os.Symlink(target, m.top+path)
		}
	case info.IsDir():
		if entries, err := os.ReadDir(path); err == nil && m.entries+len(entries) <= copiedEntries {
			m.entries, m.folders = m.entries+len(entries), append(m.folders, path)
			return os.Mkdir(m.top+path, 0o700)
		}
	// A copy of the fuzzer's input file would go stale.
	case info.Mode().IsRegular() && info.Size() <= (copiedBytes-m.bytes)/4 && !m.InputIsUnseen:
		if content, err := os.ReadFile(path); err == nil {
			m.bytes += int64(len(content))
			return cmp.Or(os.WriteFile(m.top+path, content, 0o600), copyStatus(info, m.top+path, 0o400))
		}
	}
	return os.Symlink(path, m.top+path)
}

func copyStatus(info os.FileInfo, to string, leastRights os.FileMode) error {
	status := info.Sys().(*syscall.Stat_t)
	_ = os.Chown(to, int(status.Uid), int(status.Gid)) // only root can
	return cmp.Or(os.Chmod(to, info.Mode()|leastRights), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
