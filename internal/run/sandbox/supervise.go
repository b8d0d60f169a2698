package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/text/shell"
)

// ruling is what becomes of a change. They are listed from mildest to strictest, and a call with two changes gets the stricter.
type ruling int

const (
	allow       ruling = iota
	openForReal        // we open the file, outside the sandbox
	outgrow            // the program has to start again, with private files
	refuse
)

// rule decides on a change to a path as the user knows it. IsPrivate says that the sandbox can undo it.
func (r *Rules) rule(m Method, c change, isPrivate bool) ruling {
	switch {
	case r.isReal(c.path) && (m != Folder || !isPrivate):
		return allow
	case c.openFlags != 0 && r.isOutput(c.path):
		return openForReal
	case isOfTheSystem(c.path) && (m != Folder || !isPrivate):
		return refuse
	case m == Watch:
		return outgrow
	case isPrivate || c.path == r.Input || (c.isNew && !exists(filepath.Dir(c.path))):
		return allow
	default:
		return refuse
	}
}

// Listener is a descriptor to poll, or -1. When it can be read, Serve has to be called.
func (b *Box) Listener() int {
	if b == nil || b.IsStale() {
		return -1
	}
	return int(b.listener)
}

// Serve answers a call that is about to change a file. The box may be stale afterwards.
func (b *Box) Serve() {
	n, isTaken := b.listener.take()
	if !isTaken {
		return
	}
	changes, isSure := changesOf(&n)
	if !isSure && b.method == Watch {
		b.guard.outgrow("")
		return
	} else if !isSure && b.method == Folder { // Landlock still holds
		b.touch(b.top)
	}
	worst, about := allow, change{}
	for _, c := range changes {
		seen, isPrivate := b.asTheUserSees(c)
		if r := b.guard.Rules.rule(b.method, seen, isPrivate); r >= worst {
			worst, about = r, seen
		}
	}
	switch worst {
	case allow:
		if err := b.admit(changes); err != nil {
			b.listener.fail(&n, err)
		} else {
			b.listener.allow(&n)
		}
	case openForReal:
		b.openForReal(&n, about)
	case outgrow: // the call stays unanswered, so the program never sees it fail
		b.guard.outgrow(about.path)
	case refuse:
		b.guard.TellRefusal(about.path, unix.EROFS)
		b.listener.fail(&n, cmp.Or(mayWrite(about.path), error(unix.EROFS)))
	}
}

func (b *Box) asTheUserSees(c change) (seen change, isPrivate bool) {
	if b.method != Folder {
		return c, b.method == Overlay
	}
	if isWithin(c.path, b.top) {
		c.path = filepath.Join("/", strings.TrimPrefix(c.path, b.top))
		return c, true
	}
	if c.openFlags&unix.O_TMPFILE == unix.O_TMPFILE { // such a file has no name, and goes with its descriptor
		return c, slices.Contains(b.guard.sharedFolders(), c.path)
	}
	shared, name := b.sharedWith(c.path)
	if shared < 0 {
		return c, false
	}
	// Another template's start-up may have made it.
	for other := range b.guard.boxes {
		if other.method == Folder && other.current().baselines[shared].Owns(name) {
			return c, true
		}
	}
	return c, c.isNew && filepath.Dir(c.path) == b.current().baselines[shared].Path
}

// sharedWith finds the innermost shared folder that a path lies in, among the baselines, and the name there that leads to it.
func (b *Box) sharedWith(path string) (index int, name string) {
	index, longest := -1, 0
	for i, s := range b.current().baselines {
		if rest, isBelow := strings.CutPrefix(path, s.Path+"/"); s.IsShared && isBelow && len(s.Path) > longest {
			index, longest = i, len(s.Path)
			name, _, _ = strings.Cut(rest, "/")
		}
	}
	return index, name
}

// admit notes the changes that have to be undone in a private folder, and holds them to the limit.
func (b *Box) admit(changes []change) error {
	for _, c := range changes {
		if b.method != Folder || c.path == b.guard.Rules.Input || b.guard.Rules.isReal(c.path) && !isWithin(c.path, b.top) {
			continue
		}
		if c.isNew && b.isFull() {
			b.guard.TellRefusal("", unix.ENOSPC)
			return unix.ENOSPC
		}
		if c.isNew || c.openFlags != 0 {
			b.written = append(b.written, c.path)
		}
		if isWithin(c.path, b.top) {
			b.touch(c.path)
		} else if shared, name := b.sharedWith(c.path); c.isNew && shared >= 0 && filepath.Dir(c.path) == b.current().baselines[shared].Path {
			b.current().baselines[shared].Claim(name)
			b.guard.tellJanitor()
		}
	}
	return nil
}

func (b *Box) touch(path string) {
	name, _ := filepath.Rel(b.top, path) // it lies below
	for _, l := range b.levels {
		l.baselines[0].Touch(name)
	}
}

// isFull adds up what the input has written so far, less often once there are many files.
func (b *Box) isFull() bool {
	if count := len(b.written); count < 64 || count%(count/16) == 0 {
		b.writtenBytes = 0
		for _, path := range slices.Compact(slices.Sorted(slices.Values(b.written))) {
			if info, err := os.Lstat(path); err == nil {
				b.writtenBytes += info.Size()
			}
		}
	}
	return len(b.written) >= maxEntries || b.writtenBytes >= b.guard.Rules.Limit
}

func (b *Box) openForReal(n *notification, c change) {
	if c.openFlags&unix.O_CREAT != 0 {
		_ = os.MkdirAll(filepath.Dir(c.path), 0o777) // opening will tell
	}
	fd, err := unix.Open(c.path, c.openFlags|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0o666)
	if err != nil {
		b.listener.fail(n, err)
		return
	}
	b.listener.answerWith(n, fd, c.openFlags)
	_ = unix.Close(fd) // nothing has been written through it
}

// mayWrite gives the error that a write would meet outside the sandbox.
func mayWrite(path string) error {
	if !exists(path) {
		path = filepath.Dir(path)
	}
	return unix.Access(path, unix.W_OK)
}

// TellRefusal says that a write has failed, if it would have worked outside the sandbox.
func (g *Guard) TellRefusal(path string, cause unix.Errno) {
	if cause == unix.ENOSPC {
		g.tell(fullDisk, fmt.Sprintf("an input has reached the limit of %d MiB or %d files, and found the disk full: raise SANSHIFT_WRITE_LIMIT_MB if it is meant to write more", g.Rules.Limit>>20, maxEntries))
	} else if !g.told[refusedWrite] && mayWrite(resolve(g.Rules.Folder, path)) == nil {
		cure := "name it in SANSHIFT_REAL_PATHS to have it written for real"
		if g.method == Folder {
			cure += ", or have the program use a relative path (`sanshift doctor` says what this machine can make private)"
		}
		g.tell(refusedWrite, fmt.Sprintf("a write to %s was refused, since it cannot be made private: %s", shell.Printable(path), cure))
	}
}
