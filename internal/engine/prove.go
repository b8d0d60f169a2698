package engine

import (
	"bytes"
	"slices"

	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/profiler"
)

// proveRewind holds the rewound run against a fresh fork. A program may be
// random, so rewinding is blamed only if forks agree and it differs every time.
func (e *Engine) proveRewind(rewound Result) error {
	key := e.firstLane()
	// A harness's own loop is meant to keep its state.
	if e.block.Run.Looped != 0 || isStock(key.variant) {
		return nil
	}
	fresh := key
	fresh.reuse = false
	var reference []byte
	differs := false
	for round := range 4 {
		a, err := e.attempt(fresh, ours, control.GateOff)
		if err != nil || a.lost || a.timedOut || a.verdict > control.CauseFinding {
			return err
		}
		if round == 0 {
			if a.status == rewound.Status && bytes.Equal(e.Coverage, e.savedMap) {
				return nil
			}
			reference, rewound.Status = slices.Clone(e.Coverage), a.status
		} else if a.status != rewound.Status || !bytes.Equal(e.Coverage, reference) {
			return nil
		}
		if a, err = e.attempt(key, ours, control.GateOff); err != nil {
			return err
		}
		if differs = !a.lost && (a.status != rewound.Status || !bytes.Equal(e.Coverage, reference)); !differs {
			return nil
		}
	}
	// An unchecked overflow reads whatever earlier inputs left, which is no fault of rewinding.
	if e.gated() {
		a, err := e.secondRun(e.with(string(profiler.MinShadow), false))
		if err != nil || !a.clean() {
			if a.verdict == control.CauseFinding {
				e.saveApart("has a bug that the gate let through")
			}
			return err
		}
	}
	const reason = "a rewound run differed from a fresh fork"
	e.Warn(reason + ", so every input now gets a fork: the program keeps state that sanshift cannot restore")
	e.options.Resets, e.Settings.Reset, e.choice.Reset, e.try = []profiler.Reset{profiler.Fork}, profiler.Fork, profiler.Fork, nil
	e.writeTrace(reason)
	return nil
}
