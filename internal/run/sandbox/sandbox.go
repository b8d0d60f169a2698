// Package sandbox keeps what an input does to files from the user, and from the next input. README.md has the design.
//
// A [Guard] starts the processes of one program, and gives each a [Box] that holds its files.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Method is how a program's files are kept private.
type Method int

// The methods, in the order in which they are tried.
const (
	// Watch leaves the files alone, and stops the program before its first write.
	Watch Method = iota
	// Overlay lays a private layer over every file system, in a mount namespace.
	Overlay
	// Folder gives the program a copy of its working folder, and refuses most other writes.
	Folder
)

// Command is a process to start.
type Command struct {
	Path      string
	Argv, Env []string
	// Files are its descriptors, by number. They must leave abi.FDSandbox free.
	Files    []uintptr
	OwnGroup bool
	// Started, if set, gets its pid before it begins, if it will be unable to look into this process through /proc.
	Started func(pid int)
}

// Guard is not safe for concurrent use.
type Guard struct {
	Rules Rules
	Warn  func(message string)

	method Method
	// whyFolder is why there can be no overlay.
	whyFolder error
	// firstWrite is the path whose change has ended the watch.
	firstWrite string
	// A process inherits the filter of the thread that starts it, and only watched has one.
	plain, watched Thread
	watch          listener
	boxes          map[*Box]bool
	janitor        *janitor
	told           map[topic]bool
}

// New gives a guard that begins by watching. Its boxes go stale at the first write.
func New(rules Rules, warn func(message string)) *Guard {
	g := &Guard{Rules: rules, Warn: warn, method: Overlay, plain: NewThread(), watched: NewThread(), boxes: map[*Box]bool{}, told: map[topic]bool{}}
	g.watched.Do(func() { g.watch, _ = listen(allChanges) }) // without one, the files are private from the start
	if g.watch != noListener {
		g.method = Watch
	}
	return g
}

// Close must follow the end of all processes.
func (g *Guard) Close() (err error) {
	for b := range g.boxes {
		err = errors.Join(err, b.Close())
	}
	if g.janitor != nil {
		err = errors.Join(err, g.janitor.close())
	}
	close(g.plain)
	close(g.watched)
	if g.watch != noListener {
		err = errors.Join(err, unix.Close(int(g.watch)))
	}
	return err
}

// MayHaveWritten is false only if it is certain that the program has changed no file so far.
func (g *Guard) MayHaveWritten() bool { return g != nil && g.method != Watch }

func (g *Guard) outgrow(path string) { g.method, g.firstWrite = Overlay, path }

// topic is what the user is told of only once.
type topic int

const (
	refusedWrite topic = iota
	fullDisk
	unseenInput
	unguardedWrites
)

func (g *Guard) tell(about topic, message string) {
	if !g.told[about] {
		g.told[about] = true
		g.Warn(message)
	}
}

// StopWatching has all later processes start with private files.
func (g *Guard) StopWatching() { g.method = max(g.method, Overlay) }

// Start starts a process, which dies with this one.
func (g *Guard) Start(c Command) (pid int, b *Box, err error) {
	b = &Box{guard: g, method: g.method, listener: noListener}
	switch g.method {
	case Watch:
		b.listener = g.watch
		g.watched.Do(func() { pid, err = syscall.ForkExec(c.Path, c.Argv, g.attributes(c)) })
		return pid, b, err
	case Overlay:
		if pid, g.whyFolder = b.startInOverlay(c); g.whyFolder != nil {
			g.method = Folder
			pid, next, err := g.Start(c)
			return pid, next, errors.Join(err, b.Close())
		}
	case Folder:
		if pid, err = b.startInFolder(c); err != nil {
			return 0, nil, errors.Join(fmt.Errorf("cannot give the program a private folder: %w: set TMPDIR to a folder with room, or SANSHIFT_FILES=real", err), b.Close())
		}
	}
	g.boxes[b] = true
	g.tellJanitor()
	return pid, b, nil
}

func (g *Guard) attributes(c Command) *syscall.ProcAttr {
	return &syscall.ProcAttr{Dir: g.Rules.Folder, Env: c.Env, Files: c.Files, Sys: &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL, Setpgid: c.OwnGroup}}
}

// sharedFolders are those outside a private folder in which a program may make files of its own.
func (g *Guard) sharedFolders() (folders []string) {
	for _, folder := range append(slices.Clone(temporaryFolders), filepath.Dir(g.Rules.Input)) {
		if filepath.IsAbs(folder) && unix.Access(folder, unix.R_OK|unix.W_OK) == nil {
			folders = append(folders, resolve("/", folder))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(folders)))
}

// Survey is what this machine gives.
type Survey struct {
	Method Method
	// WhyFolder is why there can be no overlay. IsEnforced is false if writes outside a private folder cannot be refused.
	WhyFolder  error
	IsEnforced bool
}

// Try makes a sandbox, and runs nothing in it.
func Try() (Survey, error) {
	rules, err := NewRules("/", "", nil, 1<<20, os.Getenv)
	if err != nil {
		return Survey{}, err
	}
	rules.Folder = "/proc" // nothing of it is copied
	g := New(rules, func(string) {})
	g.StopWatching()
	pid, b, err := g.Start(Command{})
	if err != nil {
		return Survey{}, errors.Join(err, g.Close())
	}
	Reap(pid)
	return Survey{g.method, g.whyFolder, b.isEnforced}, g.Close()
}

// Reap waits for a child.
func Reap(pid int) (status unix.WaitStatus) {
	for {
		if _, err := unix.Wait4(pid, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			return status
		}
	}
}
