package sampler

import (
	"github.com/sanshift/sanshift/gate"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/profiler"
)

// offer is what the policy may choose from, the best guess first.
func (t Config) offer() profiler.Options {
	o := profiler.Options{Stores: []profiler.Store{t.Settings.Store}, Resets: []profiler.Reset{t.Settings.Reset}}
	if t.Settings.Store == config.Auto {
		o.Stores = []profiler.Store{profiler.Store(variants.Default.Name)}
		for _, v := range variants.Stores() {
			if v.Automatic() && v != variants.Default && t.Has(v) {
				o.Stores = append(o.Stores, profiler.Store(v.Name))
			}
		}
	}
	automatic := t.Settings.Reset == config.Auto
	if automatic {
		o.Resets = []profiler.Reset{profiler.Rewind, profiler.Fork}
	}
	// Leaks are looked for at exit, and a stock runtime can reuse a child only in a harness's loop.
	if variants.Named(o.Stores[0]).Stock != nil && (t.FindsLeaks || (automatic && !t.Loops && t.Settings.Gate == gate.Off)) {
		o.Resets = []profiler.Reset{profiler.Fork}
	}
	return o
}
