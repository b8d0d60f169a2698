package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/run/sandbox/baseline"
)

// Box holds the files of one process and its descendants. A nil one stands for real files.
type Box struct {
	guard    *Guard
	method   Method
	listener listener
	// levels are the states of the files at the first snapshot, and at a late one if there is one.
	levels     []level
	isSpoilt   bool
	isEnforced bool
	cleanup    []func() error

	// layers is the file system with the private layers of an overlay.
	layers int
	// top is the private folder, and written are the paths that the input has made or opened in it.
	top          string
	written      []string
	writtenBytes int64
}

type level struct {
	baselines []*baseline.Baseline
	held      []baseline.Held
	pinned    []string
}

func (l level) close() (err error) {
	for _, h := range l.held {
		err = errors.Join(err, h.Close())
	}
	return err
}

func (b *Box) current() *level { return &b.levels[len(b.levels)-1] }

// IsPrivate reports whether the box has changes to undo after each input.
func (b *Box) IsPrivate() bool { return b != nil && b.method != Watch }

// IsStale reports whether its processes have to end before another input can run.
func (b *Box) IsStale() bool {
	return b != nil && (b.isSpoilt || (b.method == Watch && b.guard.method != Watch))
}

// OpensFreely reports whether we need not hear of an open, unless its name is that of a profile.
func (b *Box) OpensFreely() bool {
	return b != nil && b.method == Overlay && b.guard.Rules.Outputs == nil
}

// ChangesUnseen reports whether its files can change without a call that names them.
func (b *Box) ChangesUnseen() bool {
	return b.IsPrivate() && (b.current().held != nil || b.guard.Rules.InputIsUnseen)
}

// InputPath is where this process finds the box's input file, or else empty.
func (b *Box) InputPath() string {
	path := ""
	if b.IsPrivate() && b.method == Overlay {
		for _, layer := range b.current().baselines { // inner ones come later
			if name, err := filepath.Rel(layer.Path, layer.Input); err == nil && isWithin(layer.Input, layer.Path) {
				path = fmt.Sprintf("/proc/self/fd/%d/%s", layer.Live, name)
			}
		}
		if b.guard.Rules.isReal(b.guard.Rules.Input) {
			return ""
		}
	}
	return path
}

// Save has all later inputs begin with the files as they stand, under a process that is stopped at its snapshot.
// A late one lasts until UndoChild.
func (b *Box) Save(pid int, isLate bool) (err error) {
	var next level
	for _, before := range b.current().baselines {
		now, takeErr := before.Retake()
		next.baselines, err = append(next.baselines, now), errors.Join(err, takeErr)
	}
	b.noteOpenFiles(&next, pid)
	b.written = nil
	if err != nil {
		return errors.Join(err, next.close())
	}
	if !isLate {
		b.levels = nil
	}
	b.levels = append(b.levels, next)
	return nil
}

var sharedMapping = regexp.MustCompile(`(?m)^(\w+)-(\w+) rw.s \S+ \S+ \S+ +(/.*)$`)

// noteOpenFiles finds none in a process that has made itself private to us, whose files are then restored only by their names.
func (b *Box) noteOpenFiles(l *level, pid int) {
	process, rules := fmt.Sprint("/proc/", pid), &b.guard.Rules
	isPrivate := func(path string) bool {
		return filepath.IsAbs(path) && (isWithin(path, b.top) && b.top != "" || !rules.isReal(path) && !isOfTheSystem(path)) &&
			!strings.HasPrefix(path, "/SYSV") && strings.TrimSuffix(path, " (deleted)") != rules.Input && !rules.isOutput(path)
	}
	links, _ := filepath.Glob(process + "/fd/*")
	for _, link := range append(links, process+"/cwd") {
		path, _ := os.Readlink(link)
		info, err := os.Stat(link)
		access, accessErr := os.Lstat(link) // its mode says how the file is open
		if err != nil || accessErr != nil || !isPrivate(path) {
			continue
		}
		if info.Mode().IsRegular() && access.Mode()&0o200 != 0 {
			if file, err := os.OpenFile(link, os.O_RDWR, 0); err == nil {
				held, _ := baseline.HoldFile(file) // restoring it will tell
				l.held = append(l.held, held)
			}
		} else if !info.IsDir() {
			continue
		}
		l.pinned = append(l.pinned, path)
	}
	maps, _ := os.ReadFile(process + "/maps")
	for _, m := range sharedMapping.FindAllStringSubmatch(string(maps), -1) {
		begin, _ := strconv.ParseInt(m[1], 16, 64)
		end, _ := strconv.ParseInt(m[2], 16, 64)
		if !isPrivate(m[3]) {
			continue
		}
		if memory, err := os.OpenFile(process+"/mem", os.O_RDWR, 0); err == nil {
			l.held, l.pinned = append(l.held, baseline.HoldMapping(memory, begin, min(end, begin+rules.Limit))), append(l.pinned, m[3])
		}
	}
}

// Undo puts the files back as the last snapshot had them, and reports whether it could. With isUnknown, a mapping may have
// changed some.
func (b *Box) Undo(isUnknown bool) bool {
	b.tellIfFull()
	// The input file is real there, and the program may have put a folder in its place.
	if b.method == Folder && b.guard.Rules.Input != "" {
		_ = unix.Rmdir(b.guard.Rules.Input)
	}
	// An overlay would go on showing the file of an earlier input.
	if b.guard.Rules.InputIsUnseen {
		b.guard.tell(unseenInput, "the program writes files, and the fuzzer's input file is not known, so every input needs a new sandbox, which is slow: pass the input by @@ or stdin")
		return false
	}
	return b.restore(baseline.Options{DistrustsTimes: isUnknown}) == nil
}

// IsUnchanged reports whether Undo would have nothing to do.
func (b *Box) IsUnchanged(isUnknown bool) bool {
	b.tellIfFull()
	return !b.guard.Rules.InputIsUnseen && b.restore(baseline.Options{DistrustsTimes: isUnknown, OnlyCompares: true}) == nil
}

// UndoChild goes back to the first snapshot. If it cannot, the box is stale.
func (b *Box) UndoChild() {
	err := b.dropLateLevel()
	b.isSpoilt = !b.Undo(true) || err != nil
}

func (b *Box) dropLateLevel() (err error) {
	if len(b.levels) < 2 {
		return nil
	}
	for i, s := range b.current().baselines {
		if s.IsShared { // only this level knows what the last input has claimed
			err = errors.Join(err, s.DiscardAllBut(b.levels[0].baselines[i]))
		}
	}
	err = errors.Join(err, b.current().close())
	b.levels = b.levels[:1]
	return err
}

func (b *Box) restore(o baseline.Options) error {
	defer b.guard.tellJanitor()
	l := b.current()
	o.Pinned = l.pinned
	for _, h := range l.held {
		if err := h.Restore(o); err != nil {
			return err
		}
	}
	for _, tree := range l.baselines {
		if err := tree.Restore(o); err != nil {
			return err
		}
	}
	return nil
}

func (b *Box) tellIfFull() {
	var space unix.Statfs_t
	if b.method == Overlay && unix.Fstatfs(b.layers, &space) == nil && (space.Bavail == 0 || space.Ffree == 0) || b.written != nil && b.isFull() {
		b.guard.TellRefusal("", unix.ENOSPC)
	}
	b.written = nil
}

// Close deletes the files. It must follow the end of the box's processes.
func (b *Box) Close() (err error) {
	if !b.IsPrivate() {
		return nil
	}
	delete(b.guard.boxes, b)
	defer b.guard.tellJanitor()
	for _, l := range b.levels {
		for _, tree := range l.baselines {
			if b.method == Folder {
				err = errors.Join(err, tree.DiscardAllBut(nil))
			}
		}
		err = errors.Join(err, l.close())
	}
	for _, f := range slices.Backward(b.cleanup) {
		err = errors.Join(err, f())
	}
	b.levels, b.cleanup = nil, nil
	return err
}

// keep has Close close a descriptor.
func (b *Box) keep(fd int) int {
	b.cleanup = append(b.cleanup, func() error { return unix.Close(fd) })
	return fd
}

func (b *Box) openFolder(at int, path string) (int, error) {
	fd, err := unix.Openat(at, path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return b.keep(fd), nil
}

// add records a tree as it stands.
func (b *Box) add(tree baseline.Tree) (*baseline.Baseline, error) {
	if b.levels == nil {
		b.levels = make([]level, 1)
	}
	tree.Limit = b.guard.Rules.Limit
	taken, err := tree.Take()
	if err == nil {
		b.levels[0].baselines = append(b.levels[0].baselines, taken)
	}
	return taken, err
}
