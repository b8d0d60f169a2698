package triage

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

const (
	// maxHashes bounds what is remembered of a bug's crashes.
	maxHashes = 5000
	// MaxReport is how many bytes are kept of what libFuzzer's process said of a crash.
	MaxReport = 1 << 20
)

type crashFile struct{ path, hash string }

// hashOf knows a crash by its content. The folder of a sequence is named by that.
func hashOf(path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return filepath.Base(path)
	}
	return saved.Hash(content)
}

func single(input []byte) bugs.Evidence { return bugs.Evidence{Inputs: [][]byte{input}} }

// Add runs a file that was saved as being of a kind, and returns its bugs. One that cannot be read is named and left out.
// The error wraps os.ErrNotExist if it has been moved since it was listed.
func (t *Triage) Add(file corpus.File, kind workdir.Failure) (found []*Listed, err error) {
	if kind == workdir.Crash {
		found, err = t.addCrash(workdir.Artifact{File: file})
	} else {
		found, err = t.addStall(file, kind == workdir.OutOfMemory)
	}
	if errors.Is(err, corpus.ErrBadFile) && !errors.Is(err, os.ErrNotExist) {
		t.LeftOut++
		t.warn(err.Error())
		return nil, nil
	}
	return found, err
}

func (t *Triage) addCrash(crash workdir.Artifact) (found []*Listed, err error) {
	if info, statErr := os.Stat(crash.Path); statErr == nil && info.IsDir() {
		found, err = t.addSequence(crash.File)
	} else {
		var seen Observation
		if found, seen, err = t.Try(crash.File, t.Patience); err == nil && (seen.Outcome == judge.Timeout || seen.Outcome == judge.OutOfMemory) {
			found, err = t.addStall(crash.File, seen.Outcome == judge.OutOfMemory)
		}
	}
	if found == nil && err == nil {
		found, err = t.addReported(crash)
	}
	if found == nil && err == nil {
		t.unrepeated = append(t.unrepeated, crashFile{crash.Path, hashOf(crash.Path)})
	}
	return found, err
}

// Try runs an input, and returns its bugs if it crashes.
func (t *Triage) Try(file corpus.File, timeout time.Duration) (found []*Listed, seen Observation, err error) {
	input, err := t.program.Read(file)
	if err != nil {
		return nil, seen, err
	}
	started := time.Now()
	if seen, err = t.program.Run(single(input), timeout); err != nil || seen.Outcome != judge.Crash {
		return nil, seen, err
	}
	seen.Took = time.Since(started) // an oracle's run may be the one that shows it
	found, err = t.take(seen, file, single(input))
	return found, seen, err
}

// addStall runs an input that is said to hang, or to run out of memory. It may crash instead, or do neither.
func (t *Triage) addStall(file corpus.File, isOutOfMemory bool) ([]*Listed, error) {
	input, err := t.program.Read(file)
	if err != nil {
		return nil, err
	}
	seen, err := t.program.Stall(input, t.limitFor(isOutOfMemory))
	if err != nil {
		return nil, err
	}
	return t.take(seen, file, single(input))
}

// limitFor leaves time to fill the memory.
func (t *Triage) limitFor(isOutOfMemory bool) time.Duration {
	if isOutOfMemory {
		return max(t.Checks.HangsAfter, t.Patience)
	}
	return t.Checks.HangsAfter
}

// addSequence replays a crash that takes several inputs. The bundle has shortened it already.
func (t *Triage) addSequence(folder corpus.File) ([]*Listed, error) {
	inputs, err := corpus.Sequence(folder.Path)
	if err != nil {
		return nil, err
	}
	e := bugs.Evidence{Inputs: inputs, IsSequence: true}
	seen, err := t.program.Run(e, t.Patience)
	if errors.Is(err, errTooLarge) {
		return nil, corpus.BadFile(folder.Path, err)
	} else if err != nil {
		return nil, err
	}
	return t.take(seen, folder, e)
}

// addReported lists a crash that does not repeat by the report of the run that saw it. That holds only for the same bundle.
func (t *Triage) addReported(crash workdir.Artifact) ([]*Listed, error) {
	bundle, bundleErr := os.Stat(t.Command.Bundle)
	input, err := t.program.Read(crash.File)
	if errors.Join(bundleErr, err) != nil {
		return nil, nil //nolint:nilerr // it is a sequence, or has been moved
	}
	for _, path := range crash.Reports(input, t.folder) {
		if written, err := os.Stat(path); err != nil || written.Size() == 0 || written.Size() > 2*MaxReport || written.ModTime().Before(bundle.ModTime()) {
			continue
		}
		text, err := corpus.File{Path: path}.Read(2 * MaxReport)
		if err != nil {
			return nil, err
		}
		return t.take(t.program.Reported(string(text)), crash.File, bugs.Evidence{Inputs: [][]byte{input}, IsUnrepeated: true})
	}
	return nil, nil
}

// take adds a run to its bugs, which may be new. The file is none for the replay of an input that is saved already.
func (t *Triage) take(seen Observation, file corpus.File, e bugs.Evidence) (found []*Listed, err error) {
	for _, r := range seen.Bugs {
		b := t.byID[r.ID]
		if b == nil {
			b = t.remember(&Listed{Bug: r})
		}
		if file.Path != "" {
			b.addCrash(file)
		} else if b.FirstSeen.IsZero() {
			b.Seen(time.Now())
		}
		if !b.isLive || b.isBetteredBy(&e) {
			err = errors.Join(err, t.keep(b, seen, e))
		}
		found = append(found, b)
	}
	return found, err
}

func (b *Listed) addCrash(file corpus.File) {
	// libFuzzer writes one file again whenever it meets that input.
	if !slices.Contains(b.Crashes, file.Path) {
		b.Crashes = append(b.Crashes, file.Path)
	}
	if hash := hashOf(file.Path); !slices.Contains(b.Hashes, hash) {
		b.Hashes = append(b.Hashes[max(0, len(b.Hashes)+1-maxHashes):], hash)
	}
	b.Seen(time.Unix(0, file.Modified))
}

func (b *Listed) isBetteredBy(e *bugs.Evidence) bool {
	switch {
	case b.IsUnrepeated != e.IsUnrepeated:
		return b.IsUnrepeated
	case b.isSequence() != e.IsSequence:
		return b.isSequence()
	case b.minimising != nil:
		return e.Bytes() < len(b.minimising.input)
	default:
		return !e.IsUnrepeated && e.Bytes() < b.InputBytes
	}
}

// keep saves what shows a bug at once, and leaves the minimising for later. An earlier input that is as good and still works stays.
func (t *Triage) keep(b *Listed, seen Observation, e bugs.Evidence) error {
	b.minimising = nil
	earlier, readErr := t.evidence(b)
	hasWorked := readErr == nil && !b.isLive && !earlier.IsUnrepeated
	// Running a hang again takes as long as finding it did.
	if hasWorked && !earlier.Equal(&e) && (e.IsUnrepeated || (!b.IsStall() && !b.isBetteredBy(&e))) {
		again, err := t.replay(&b.Bug, earlier)
		switch {
		case err != nil && !errors.Is(err, errTooLarge):
			return err
		case again.bug(b.ID) != nil:
			seen, e = again, earlier
		case e.IsUnrepeated: // the report is all that is new, and the old input has at least worked once
			e.Inputs, e.IsSequence = earlier.Inputs, earlier.IsSequence
		}
	}
	if hasWorked && earlier.Equal(&e) {
		e.IsMinimised = earlier.IsMinimised
	}
	if !e.IsMinimised && !e.IsSequence && !e.IsUnrepeated && !b.IsStall() {
		b.minimising = newMinimising(e.Inputs[0], seen)
	}
	return t.save(b, seen, e)
}
