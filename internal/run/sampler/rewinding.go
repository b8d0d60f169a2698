package sampler

import (
	"fmt"
	"time"

	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/profiler"
)

// Below this share of rewound inputs, forks are most of a short program's time.
const enoughRewound = 0.9

// Rewinding is how far inputs are spared a new process.
type Rewinding struct {
	// Inputs are those that could have been, since they ended well.
	Inputs, Rewound uint64
	// Cause says why the others were not. IsUnexpected is set if that is the program's doing, and not a setting's or the policy's.
	Cause        string
	IsUnexpected bool
	// Fork is the least cost of a new process, or 0 if it is not known. Input is the time of a whole input.
	Fork, Input time.Duration
}

// Rewinding takes why a child last had to end, if any had, and the cost of a fork.
func (s *Sampler) Rewinding(spent string, fork time.Duration) Rewinding {
	t := &s.totals
	r := Rewinding{Inputs: t.Executions - t.Crashes - t.Timeouts - t.OutOfMemory, Rewound: t.Rewound, Fork: fork, Input: s.usual}
	switch store := variants.Named(s.choice.Store); {
	case s.proofs.failed:
		r.Cause = "a rewound run differed from a fresh fork"
	case s.config.Settings.Reset == profiler.Fork:
		r.Cause = "the reset is set to fork"
	case store.Stock != nil:
		r.Cause = "the " + store.Name + " store cannot be rewound"
	case spent != "":
		r.Cause, r.IsUnexpected = spent, true
	case !s.rewinds():
		r.Cause = "the policy chose to fork"
	}
	return r
}

// IsPoor reports whether so many inputs get a new process that the user should know.
func (r Rewinding) IsPoor() bool {
	return r.Cause != "" && float64(r.Rewound) < enoughRewound*float64(r.Inputs)
}

func (r Rewinding) String() string {
	text := fmt.Sprintf("%d%% rewound", min(100, 100*r.Rewound/max(r.Inputs, 1)))
	if r.IsPoor() {
		text += ", because " + r.Cause
	}
	if r.IsPoor() && r.Fork > 0 {
		text += fmt.Sprintf(": a new process costs at least %d µs, and a whole input takes %d µs", r.Fork.Microseconds(), r.Input.Microseconds())
	}
	return text
}
