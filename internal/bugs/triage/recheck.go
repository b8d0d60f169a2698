package triage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// tries is how often a bug's input has to end well for the bug to count as fixed.
const tries = 3

// Recheck runs the inputs of the earlier bugs that no crash has shown, to see which are fixed.
func (t *Triage) Recheck(ctx context.Context) error {
	if err := t.recoverUnlisted(ctx); err != nil {
		return err
	}
	for _, b := range t.all {
		if b.isLive || b.isRechecked || isOver(ctx) {
			continue
		}
		own, err := t.evidence(b)
		if err != nil {
			b.Doubt, err = "its input is gone", t.refile(b)
		} else {
			err = t.recheck(b, own)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recoverUnlisted runs the inputs in the folders of bugs that the list lacks, as when it was damaged, or a kill came before it was written.
func (t *Triage) recoverUnlisted(ctx context.Context) error {
	for _, id := range t.folder.BugIDs() {
		if t.byID[id] != nil || isOver(ctx) {
			continue
		}
		e, err := t.evidence(&Listed{folder: t.folder.Bug(id)})
		if err != nil || e.Report == "" {
			continue
		}
		seen, err := t.replay(&bugs.Bug{}, e)
		if err == nil {
			_, err = t.take(seen, corpus.File{}, e)
		}
		if err != nil && !errors.Is(err, errTooLarge) {
			return err
		}
	}
	return nil
}

// recheck runs the inputs that have shown a bug before. It counts as fixed only if the program survives all of them, every time.
func (t *Triage) recheck(b *Listed, all ...bugs.Evidence) error {
	b.isRechecked = true
	var observed []Observation
	for _, e := range all {
		for range tries {
			seen, err := t.replay(&b.Bug, e)
			if errors.Is(err, errTooLarge) {
				b.Doubt = err.Error()
				return t.refile(b)
			}
			if err == nil {
				_, err = t.take(seen, corpus.File{}, bugs.Evidence{Inputs: e.Inputs, IsSequence: e.IsSequence})
			}
			if err != nil || b.isLive || t.passOn(b, seen) {
				return err
			}
			observed = append(observed, seen)
			if seen.Outcome == judge.Timeout {
				break // that is slow to see again
			}
		}
	}
	result, doubt := verdict(&b.Bug, &t.Checks, observed)
	switch {
	// A bug that has never repeated tells nothing by not repeating, and stands for as long as its build does.
	case b.IsUnrepeated:
		b.isLive = slices.ContainsFunc(b.Results, func(earlier bugs.BuildResult) bool { return earlier.ID == t.Build.ID })
		b.Doubt = "it has never repeated alone"
	case doubt != "":
		b.Doubt = doubt
	default:
		result.Build, b.isUnshared = t.Build, true
		b.AddResults(result)
		b.Doubt = "this build has shown it before" // unless it is fixed now
	}
	return t.refile(b)
}

// verdict reads the runs of a bug's inputs, none of which has shown it. With no doubt, the result says that this build does not have it.
func verdict(r *bugs.Bug, checks *bugs.ChecksInUse, observed []Observation) (result bugs.BuildResult, doubt string) {
	var longest time.Duration
	for _, seen := range observed {
		switch {
		case !seen.survives() && seen.last() != nil:
			return result, "its input now shows " + seen.last().ID + ", which may hide it"
		case !seen.survives():
			return result, "its input does not always end well"
		case r.Type == bugs.Uninitialised && slices.ContainsFunc(seen.Bugs, func(other bugs.Bug) bool { return other.Type == r.Type }):
			return result, "its input now shows another uninitialised value, which may hide it"
		case seen.last() != nil:
			result.Became = seen.last().ID
		}
		longest = max(longest, seen.Took)
	}
	return result, checks.Doubt(r, longest)
}

// replay runs a bug's inputs in the way that shows a bug of its type.
func (t *Triage) replay(r *bugs.Bug, e bugs.Evidence) (seen Observation, err error) {
	if !r.IsStall() {
		if seen, err = t.program.Run(e, t.Patience); err != nil || e.IsSequence || seen.Outcome == judge.OK || seen.Outcome == judge.Crash {
			return seen, err
		}
	}
	return t.program.Stall(e.Inputs[0], t.limitFor(r.Type == bugs.OutOfMemory || seen.Outcome == judge.OutOfMemory))
}

// Adopt takes in a bug from another machine, and sees whether this build has it. It returns the bug if that is news.
// An input of our own is replaced only if it no longer shows the bug, and theirs does.
func (t *Triage) Adopt(f bugs.SharedBug) (*Listed, error) {
	b := t.byID[f.ID]
	if b == nil {
		b = t.remember(&Listed{Bug: f.Bug, isEarlier: time.Since(f.FirstSeen) > bugs.NewFor})
	}
	b.Merge(f.History)
	if b.isLive {
		return nil, nil
	}
	all := []bugs.Evidence{f.Evidence}
	switch own, err := t.evidence(b); {
	case err != nil:
		b.Description = f.Description
		if err := t.writeFolder(b, f.Evidence); err != nil {
			return nil, err
		}
	case own.Equal(&f.Evidence) && b.isRechecked:
		return nil, t.refile(b)
	case !own.Equal(&f.Evidence):
		all = []bugs.Evidence{own, f.Evidence}
	}
	if err := t.recheck(b, all...); err != nil || !b.isLive {
		return nil, err
	}
	return b, nil
}

// TakeChanges gives the bugs of which something may have been learned since it was last called.
func (t *Triage) TakeChanges() (changed []bugs.SharedBug) {
	for _, b := range t.all {
		if !b.isUnshared {
			continue
		}
		if e, err := t.evidence(b); err == nil { // the user may have deleted it
			changed = append(changed, bugs.SharedBug{Bug: b.Bug, Evidence: e})
		}
		b.isUnshared = false
	}
	return changed
}
