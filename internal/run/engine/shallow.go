package engine

import (
	"context"

	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/reporter"
	"github.com/sanshift/sanshift/internal/run/runner"
)

// A finding is shallow if the program can get past it: a report of UBSan's or of an oracle, or a read past an array that touches no redzone.
// Under SANSHIFT_SHALLOW=once such a finding still ends its run, and is judged like any other. Then the runtime is told to
// pass over it, and the input is judged anew, so that it hides nothing behind it.

var shallowLabel = Label{"shallow", "has a finding that the program gets past, which counts only once"}

// runPastShallow gives the verdict of the first round without a new shallow finding, and the reports of the rounds before.
func (e *Engine) runPastShallow(ctx context.Context, c *judge.Case, clock runner.Clock, first *judge.Run) (v judge.Verdict, passed []*reporter.RawReport) {
	if e.config.ListsShallow {
		e.runner.ForgetShallow()
	}
	for ; ; clock, first = &e.secondRuns, nil {
		v = e.runSteps(ctx, c, clock, first)
		if v.Err != nil || v.Outcome != judge.Crash || !e.runner.PassOver(v.Evidence.ShallowKey) {
			return v, passed
		}
		// A crash is confirmed in another variant if the first only suspects, and a key is that of one variant's code.
		e.runner.PassOver(e.firstRun().ShallowKey)
		passed = append(passed, e.Reporter.OfRun(v.Evidence))
		if !e.config.ListsShallow && !e.Spec.Inspecting() {
			e.Save(e.Folders.Shallow, shallowLabel, e.runner.Input())
			e.saveRawReport(v.Evidence, e.runner.Input())
		}
		for _, k := range v.Kept {
			e.keep(k)
		}
	}
}
