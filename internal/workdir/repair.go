package workdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// Repair leaves the home as afl-fuzz would after a clean end, whatever a kill or a full disk has left. Unrepaired, afl-fuzz
//
//   - deletes the queue if it finds _resume, though that may hold only a part of it;
//   - deletes the queue and the crashes if it finds no fuzzer_stats, and refuses one that is cut off;
//   - deletes the crashes if it has resumed in the same second before;
//   - deletes an input after it has failed to copy it to a full disk;
//   - refuses a queue with anything but its own files in it, or with no input that ends well.
//
// The seed is an input that does, or nil. Each step is a rename or a link, so Repair itself may be interrupted anywhere.
func (h Home) Repair(seed []byte) error {
	if !h.exists() && !exists(h.Queue()) && !exists(h.Folder(Crash)) {
		return nil
	}
	for _, step := range []func() error{h.dateArtifacts, h.forgetState, h.rejoinQueue, h.renumber, func() error { return h.makeResumable(seed) }, h.keepSpare} {
		if err := step(); err != nil {
			return fmt.Errorf("cannot repair %s: %w: check the space that is left there", h, err)
		}
	}
	return nil
}

// unusedName adds a number to a path that is taken.
func unusedName(path string) string {
	free := path
	for i := 2; exists(free); i++ {
		free = fmt.Sprint(path, "-", i)
	}
	return free
}

// dateArtifacts renames the crashes and hangs of the last run, as afl-fuzz does when it resumes.
func (h Home) dateArtifacts() (err error) {
	for _, folder := range []string{h.Folder(Crash), h.Folder(Hang)} {
		if entries, _ := os.ReadDir(folder); len(entries) > 0 {
			err = errors.Join(err, os.Rename(folder, unusedName(folder+time.Now().Format(".2006-01-02-15:04:05"))))
		}
	}
	return err
}

// rejoinQueue puts each input of _resume, of the spare and of the queue into the queue, under a name that afl-fuzz takes.
// Anything else goes to "set-aside".
func (h Home) rejoinQueue() error {
	resuming := h.path(resumingName)
	// Until afl-fuzz has linked an input back, _resume is the whole queue, with its names and its state.
	if exists(resuming) && len(filesIn(h.Queue())) == 0 {
		if err := errors.Join(h.clearOut(h.Queue()), os.Rename(resuming, h.Queue())); err != nil {
			return err
		}
	}
	for _, entry := range foreignEntries(h.Queue()) {
		if err := move(entry, unusedName(filepath.Join(resuming, filepath.Base(entry)))); err != nil {
			return err
		}
	}
	if _, err := h.openQueue().takeBack(append(filesIn(resuming), filesIn(h.path(spareName))...)); err != nil {
		return err
	}
	return errors.Join(h.clearOut(resuming), h.DropSpare())
}

// keepSpare links or copies the queue to where afl-fuzz does not look.
func (h Home) keepSpare() error {
	err := saved.Folder(h.path(spareName))
	for _, file := range filesIn(h.Queue()) {
		if spare := h.path(spareName, filepath.Base(file.Path)); err == nil && os.Link(file.Path, spare) != nil {
			var content []byte
			if content, err = os.ReadFile(file.Path); err == nil {
				err = saved.Whole(spare, content)
			}
		}
	}
	return err
}

// DropSpare is for when the queue is known to be whole, as once afl-fuzz has run it.
func (h Home) DropSpare() error { return os.RemoveAll(h.path(spareName)) }

// foreignEntries are those of a queue that afl-fuzz could not read, or could not delete when it resumes.
func foreignEntries(folder string) (paths []string) {
	entries, _ := os.ReadDir(folder) // there may be none
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		isInput := entry.Type().IsRegular() && numberOf(path) >= 0 && unix.Access(path, unix.R_OK) == nil
		if !isInput && entry.Name() != ".state" {
			paths = append(paths, path)
		}
	}
	return paths
}

// clearOut removes a queue that has no inputs left. Only afl-fuzz's marks are deleted.
func (h Home) clearOut(folder string) error {
	if err := os.RemoveAll(filepath.Join(folder, ".state")); err != nil {
		return err
	}
	if entries, _ := os.ReadDir(folder); len(entries) > 0 {
		return os.Rename(folder, unusedName(h.path("set-aside")))
	}
	return unlessMissing(os.Remove(folder))
}

// wholeStats matches from the two lines that afl-fuzz insists on to the one that it writes last.
var wholeStats = regexp.MustCompile(`(?s)^start_time *: \d+\nlast_update *: \d+\n.*command_line *: .*\n$`)

func (h Home) makeResumable(seed []byte) error {
	if q := h.openQueue(); seed != nil && !q.has(seed) {
		if err := saved.Whole(q.place(seed), seed); err != nil {
			return err
		}
	}
	path := h.path(statsName)
	if text, _ := os.ReadFile(path); wholeStats.Match(text) {
		return nil
	}
	// It is dated back, so as not to pass for a sign that afl-fuzz has begun.
	then := time.Now().Add(-time.Minute)
	text := fmt.Appendf(nil, "start_time        : %d\nlast_update       : %[1]d\ncommand_line      : unknown\n", then.Unix())
	if err := saved.Whole(path, text); err != nil {
		return err
	}
	return os.Chtimes(path, then, then)
}
