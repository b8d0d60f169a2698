// Package triage groups crashes into bugs, and saves for each a small input, a
// report, and the command that repeats it. It never changes a crash.
package triage

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/workdir"
)

// Options says where the list lies, and how its bugs count.
type Options struct {
	Folder workdir.ListFolder
	// Known is a file of known bugs, if any.
	Known string
	// FailOn has those of the types bugs.Hang and bugs.OutOfMemory that count as crashes do.
	FailOn []string
	Warn   func(message string)
}

// Subject describes the program that is triaged.
type Subject struct {
	Command target.Command
	Build   bugs.Build
	Checks  bugs.ChecksInUse
	// Patience is how long a crash may take.
	Patience time.Duration
	// InputName is that of the file in a bug's folder.
	InputName string
	// Linked is when the program was linked.
	Linked time.Time
}

// Triage is a list of bugs in the making. It is not safe for concurrent use.
type Triage struct {
	Subject
	// LeftOut counts the files that could not be run.
	LeftOut int

	folder  workdir.ListFolder
	lock    workdir.Lock
	failOn  []string
	warn    func(message string)
	known   map[string]bool
	earlier List

	program      Replayer
	closeProgram func() error
	// all has earlier bugs too, in the order in which they came.
	all  []*Listed
	byID map[string]*Listed
	// unrepeated are the inputs that were given as crashes, and are none now.
	unrepeated []crashFile
	sources    sources
}

// Open locks a list and reads it. Nothing of it changes until Start or Attach has given it a program.
func Open(o Options) (t *Triage, err error) {
	folder, _ := filepath.Abs(string(o.Folder))
	t = &Triage{folder: workdir.ListFolder(folder), failOn: o.FailOn, warn: o.Warn, byID: map[string]*Listed{}, sources: sources{}, closeProgram: func() error { return nil }}
	if t.folder.Rewrites(o.Known) {
		return nil, fmt.Errorf("%s is written anew by this run, so each bug would be known from its second run on: give --known a copy of it", o.Known)
	}
	if t.known, err = readKnown(o.Known); err != nil {
		return nil, err
	}
	if t.lock, err = o.Folder.Own(); err != nil {
		return nil, err
	}
	if t.earlier, err = ReadList(t.folder); errors.Is(err, errDamaged) {
		cause := err
		var kept string
		if kept, err = t.folder.KeepDamaged(); err == nil {
			t.earlier = List{}
			t.warn(fmt.Sprintf("%v: it is kept as %s, and the bugs are listed again from their folders", cause, kept))
		}
	}
	if err != nil {
		t.lock.Release()
		return nil, err
	}
	if len(t.earlier.All()) > 0 {
		t.earlier.Command = t.folder.Command()
	}
	return t, nil
}

// CheckTarget fails if the list has bugs of another target.
func (t *Triage) CheckTarget(now target.Target, place string) error {
	if len(t.earlier.All()) == 0 || t.earlier.Command == nil {
		return nil
	}
	return now.Check(place, &t.earlier.Command.Target)
}

// Attach gives the list its program, and takes in the earlier bugs.
func (t *Triage) Attach(p Replayer, s Subject) {
	t.program, t.Subject = p, s
	// Whoever goes back to an older build has made it the newest.
	if t.earlier.ID == t.Build.ID {
		t.Build = t.earlier.Build
	} else if !t.Build.Made.After(t.earlier.Made) {
		t.Build.Made = slices.MaxFunc([]time.Time{time.Now().UTC(), t.earlier.Made.Add(time.Second)}, time.Time.Compare)
	}
	for _, b := range t.earlier.All() {
		b.upgrade(t.earlier.Command)
		b.isEarlier, b.isUnshared, b.Doubt = true, true, ""
		t.remember(b)
		t.locate(b)
	}
}

// upgrade fills in what the lists of earlier formats did not keep.
func (b *Listed) upgrade(listed *target.Command) {
	if listed != nil {
		b.Target = cmp.Or(b.Target, &listed.Target)
	}
	if b.Results != nil {
		return
	}
	b.Results = []bugs.BuildResult{{Shows: true}}
	for _, path := range b.Crashes {
		if info, err := os.Stat(path); err == nil {
			b.Seen(info.ModTime())
			b.Hashes = append(b.Hashes, hashOf(path))
		}
	}
}

func (t *Triage) remember(b *Listed) *Listed {
	b.Crashes, b.folder = []string{}, t.folder.Bug(b.ID)
	t.all, t.byID[b.ID] = append(t.all, b), b
	return b
}

// Close writes the lists if there has been a program, ends that, and gives up the folder.
func (t *Triage) Close() (err error) {
	defer t.lock.Release()
	if t.program != nil {
		err = t.WriteLists()
	}
	return errors.Join(err, t.closeProgram())
}

// IsKnown reports whether the file of known bugs has its own id.
func (t *Triage) IsKnown(b *Listed) bool { return t.known[b.ID] }

// Moved keeps the lists true of a file that has another path now.
func (t *Triage) Moved(from, to string) {
	for _, b := range t.all {
		if at := slices.Index(b.Crashes, from); at >= 0 {
			b.Crashes[at] = to
		}
	}
	if at := slices.IndexFunc(t.unrepeated, func(c crashFile) bool { return c.path == from }); at >= 0 {
		t.unrepeated[at].path = to
	}
}

// Discard deletes the crash that was added last, where there are enough like it. It reports whether it has.
func (t *Triage) Discard(crash workdir.Artifact, of []*Listed) bool {
	hash := hashOf(crash.Path)
	if !crash.Discard() {
		return false
	}
	t.unrepeated = slices.DeleteFunc(t.unrepeated, func(c crashFile) bool { return c.path == crash.Path })
	for _, b := range of {
		b.Crashes = slices.DeleteFunc(b.Crashes, func(path string) bool { return path == crash.Path })
		b.Hashes = slices.DeleteFunc(b.Hashes, func(h string) bool { return h == hash })
	}
	return true
}
