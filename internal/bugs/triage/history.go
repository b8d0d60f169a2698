package triage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// tries is how often a bug's input has to end well for the bug to count as fixed.
const tries = 3

// recall takes in the bugs of the folder's earlier list.
func (t *Triage) recall() error {
	list, err := ReadList(t.Output)
	if errors.Is(err, errDamaged) {
		path := filepath.Join(t.Output, listName)
		t.Warn(fmt.Sprintf("%v: it is kept as %s.damaged, and the bugs' histories begin anew", err, path))
		return os.Rename(path, path+".damaged")
	} else if err != nil {
		return err
	}
	// Whoever goes back to an older build has made it the newest.
	if list.ID == t.Build.ID {
		t.Build = list.Build
	} else if !t.Build.Made.After(list.Made) {
		t.Build.Made = later(time.Now().UTC(), list.Made.Add(time.Second))
	}
	for _, b := range list.All() {
		if b.Trials == nil { // the first release kept no history
			b.Trials = []bugs.Trial{{Shows: true}}
			for _, path := range b.Crashes {
				if info, err := os.Stat(path); err == nil {
					b.Seen(info.ModTime())
					b.Hashes = append(b.Hashes, hashOf(path))
				}
			}
		}
		b.place(t.folderFor(b), filepath.Base(b.Input)) // the folder may have moved
		b.isEarlier, b.isUnshared = true, true
		t.remember(b)
	}
	return nil
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// Recheck runs the inputs of the earlier bugs that no crash has shown, to see which are fixed. Those that still show are listed if wanted.
func (t *Triage) Recheck(ctx context.Context, listed bool) (err error) {
	for _, b := range t.all {
		if !b.isLive && err == nil && ctx.Err() == nil {
			err = t.recheck(ctx, b, listed)
		}
	}
	return err
}

func (t *Triage) recheck(ctx context.Context, b *Bug, listed bool) error {
	e, err := b.evidence()
	if err != nil || !t.canShow(&b.Record) || slices.ContainsFunc(e.Inputs, func(input []byte) bool { return len(input) > t.engine.InputLimit }) {
		return t.refile(b) //nolint:nilerr // nothing can be said of it
	}
	trial := bugs.Trial{Build: t.Build}
	for range tries {
		r, err := t.replay(context.WithoutCancel(ctx), &b.Record, e)
		if err != nil {
			return err
		} else if r.Outcome == judge.OK {
			continue
		}
		found := identify(r)
		if listed {
			_, err = t.take(r, corpus.File{}, bugs.Evidence{Inputs: e.Inputs, IsSequence: e.IsSequence}, r.Took)
		}
		if trial.Shows = withID(found, b.ID) != nil; err != nil || b.isLive {
			return err
		} else if trial.Shows {
			break
		}
		if heir := t.byID[formerIDs(r)[b.ID]]; heir != nil {
			heir.Merge(b.History)
			heir.isEarlier, t.all = true, slices.DeleteFunc(slices.Clone(t.all), func(other *Bug) bool { return other == b })
			delete(t.byID, b.ID)
			return nil
		}
		trial.Became = cmp.Or(trial.Became, found[0].ID)
	}
	// A bug that has never repeated tells nothing by not repeating, and stands for as long as its build does.
	if b.IsUnrepeated && !trial.Shows {
		b.isLive = listed && slices.ContainsFunc(b.Trials, func(earlier bugs.Trial) bool { return earlier.ID == t.Build.ID })
	} else {
		b.Tried(trial)
		b.isUnshared = true
	}
	return t.refile(b)
}

func (t *Triage) replay(ctx context.Context, b *bugs.Record, e bugs.Evidence) (r engine.Result, err error) {
	switch {
	case e.IsSequence:
		if r, err = t.engine.Replay(ctx, e.Inputs, t.Patience()); r.Outcome != judge.Crash {
			r.Outcome = judge.OK
		}
		return r, err
	case !b.IsStall():
		if r, err = t.engine.Run(ctx, e.Inputs[0], t.Patience()); err != nil || r.Outcome == judge.OK || r.Outcome == judge.Crash {
			return r, err
		}
	}
	return t.engine.Stall(ctx, e.Inputs[0], t.limitFor(b.Type == bugs.OutOfMemory || r.Outcome == judge.OutOfMemory))
}

// Adopt takes in a bug from another machine, and sees whether this build has it. It returns the bug if that is news.
func (t *Triage) Adopt(ctx context.Context, f bugs.Finding) (*Bug, error) {
	b := t.byID[f.ID]
	if b == nil {
		b = t.remember(&Bug{Record: f.Record, isEarlier: time.Since(f.FirstSeen) > bugs.NewFor})
	}
	if b.Merge(f.History); b.isLive {
		return nil, nil
	}
	if own, err := b.evidence(); err == nil && slices.EqualFunc(own.Inputs, f.Inputs, slices.Equal) {
		return nil, t.refile(b)
	}
	b.Description = f.Description
	if err := errors.Join(t.writeFolder(b, f.Evidence), t.recheck(ctx, b, true)); err != nil || !b.isLive {
		return nil, err
	}
	return b, nil
}

// TakeChanges gives the bugs of which something may have been learned since it was last called.
func (t *Triage) TakeChanges() (changed []bugs.Finding) {
	for _, b := range t.all {
		if !b.isUnshared {
			continue
		}
		if e, err := b.evidence(); err == nil { // the user may have deleted it
			changed = append(changed, bugs.Finding{Record: b.Record, Evidence: e})
		}
		b.isUnshared = false
	}
	return changed
}
