package engine

import (
	"context"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/text/shell"
)

var leaked = Label{"leak", "has a leak, which counts only once"}

// pastSparedLeaks takes a step again for as long as its leaks give new rules.
func (e *Engine) pastSparedLeaks(ctx context.Context, r judge.Run, clock runner.Clock) judge.Run {
	for r.Leak && r.Report != "" && e.MaySpare() {
		clock.Stop()
		added, all := e.Suppress(&r)
		// A leak that takes several inputs is the judge's to shorten first.
		once := e.Settings.LeaksOnce && len(r.After) == 0
		if stock := r.Variant.Stock != nil; once && (!added || stock) && e.SpareListed(&r) {
			e.Save(e.Folders.Leaks, leaked, e.Input())
			added = true
		}
		switch {
		case r.Variant.Stock != nil && (all || once): // it knows no rules
			r.Cause, r.Status, r.Report, r.Leak, r.Spared = abi.CauseNone, 0, "", false, true
		case r.Variant.Stock != nil || !added:
			return r
		default:
			e.LearnRules(r.Variant)
			r = e.Pool.Run(ctx, r.Step, &e.secondRuns)
			r.Spared = true
		}
	}
	return r
}

// LeakOptions are the words that give a command this engine's LSAN_OPTIONS, where those matter.
func (e *Engine) LeakOptions() []string {
	if options := e.Getenv("LSAN_OPTIONS"); options != "" && e.LSan.On {
		return []string{"LSAN_OPTIONS=" + shell.Word(options)}
	}
	return nil
}
