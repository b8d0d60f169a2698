package triage

import (
	"context"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// Replayer is all that triage needs of a running bundle. A run is never cut short, so that none passes for one that ended well.
type Replayer interface {
	// Read gives a file's input. An error wraps corpus.ErrBadFile.
	Read(corpus.File) ([]byte, error)
	// Run runs the evidence's inputs. The timeout is for each.
	Run(e bugs.Evidence, timeout time.Duration) (Observation, error)
	// Stall runs an input that is said to hang or to run out of memory. If it does, that is its bug.
	Stall(input []byte, limit time.Duration) (Observation, error)
	// Reported reads what another process has said of a crash.
	Reported(text string) Observation
	// Command repeats a bug by hand, given the paths of a bundle and of its input.
	Command(r *bugs.Bug, bundle, input string, isSequence bool) string
}

// Observation is what one run has shown.
type Observation struct {
	Outcome judge.Outcome
	Took    time.Duration
	// IsUnsteady is set if it crashed, but not again in a fresh process.
	IsUnsteady bool
	// Bugs have their ids, types and frames. The first are the Shallow ones, which the program has got past. Then comes
	// the one that has ended it, if any, or else each leak that is no consequence of another.
	Bugs    []bugs.Bug
	Shallow int
	// Report gives the text of one, which is slow.
	Report func(id string) string
	// FormerIDs, if set, gives today's id for each that an earlier release may have given the same bug.
	FormerIDs func() map[string]string
}

// bug is nil unless the run has shown the one with this id.
func (o Observation) bug(id string) *bugs.Bug {
	for i := range o.Bugs {
		if o.Bugs[i].ID == id {
			return &o.Bugs[i]
		}
	}
	return nil
}

// survives reports whether the program has got to its end. Leaks are only looked for then.
func (o Observation) survives() bool {
	return !o.IsUnsteady && (o.Outcome == judge.OK || (o.Outcome == judge.Crash && len(o.Bugs) > 0 && (o.last() == nil || o.last().Type == bugs.Leak)))
}

// last is the bug that has ended the run, or nil.
func (o Observation) last() *bugs.Bug {
	if len(o.Bugs) == o.Shallow {
		return nil
	}
	return &o.Bugs[o.Shallow]
}

// isOver keeps the end of a context, which is no failure, from looking like a swallowed error.
func isOver(ctx context.Context) bool { return ctx.Err() != nil }
