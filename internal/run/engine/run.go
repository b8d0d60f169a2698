package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/reporter"
	"github.com/sanshift/sanshift/internal/run/runner"
)

// Run runs one input. An error is sanshift's own, or the context's.
func (e *Engine) Run(ctx context.Context, input []byte, timeout time.Duration) (Result, error) {
	if err := e.begin(ctx, input, timeout); err != nil {
		return Result{}, err
	}
	return e.Decide(ctx, &e.timeout, nil)
}

// Replay runs inputs one after the other in one child, as a harness's loop does. The timeout is for each.
func (e *Engine) Replay(ctx context.Context, inputs [][]byte, timeout time.Duration) (Result, error) {
	last := len(inputs) - 1
	if err := e.begin(ctx, inputs[last], timeout); err != nil {
		return Result{}, err
	}
	e.Sampler.Schedule(&e.next)
	v, shallow := e.runPastShallow(ctx, &judge.Case{Store: e.next.Store, After: inputs[:last]}, &e.timeout, nil)
	return e.resultOf(&v, shallow), v.Err
}

func (e *Engine) begin(ctx context.Context, input []byte, timeout time.Duration) error {
	if err := e.runner.SetInput(input); err != nil {
		return fmt.Errorf("%w: raise the limit", err)
	}
	e.timeout, e.secondRuns = runner.Deadline(timeout), runner.Deadline(max(runner.SecondRunDeadline, 10*timeout))
	return ctx.Err()
}

// Decide takes the current input from its first run, which may have happened already, to its result.
func (e *Engine) Decide(ctx context.Context, clock runner.Clock, first *judge.Run) (Result, error) {
	e.CollectUsage()
	e.prepare()
	if first != nil { // the gate may have moved since
		e.next.Gated = first.Variant == variants.Plain
	}
	v, shallow := e.runPastShallow(ctx, &e.next, clock, first)
	e.config.Seeds.Count(e.runner.Input())
	for _, k := range v.Kept {
		e.keep(k)
	}
	if v.Err != nil {
		return Result{}, v.Err
	}
	if v.Cleared {
		e.runner.MarkSeen(v.Pattern)
	}
	if v.Refuted != nil {
		e.runner.Refute(v.Refuted)
	}
	if v.Confirmed != nil && v.Outcome == judge.Crash {
		e.runner.LearnCrash(v.Confirmed)
	}
	result := e.resultOf(&v, shallow)
	if v.Outcome == judge.Crash && !v.Evidence.Duplicate {
		e.keepReport(v.Evidence)
		if e.config.Crashed != nil {
			e.config.Crashed(result)
		}
	}
	if e.firstRun().Purpose == judge.Watch { // it says nothing of the usual workload
		return result, nil
	}
	return result, e.account(&v)
}

// runSteps makes the runs that the judge asks for. Auxiliary runs overwrite the coverage map, so it is saved before them and
// restored.
func (e *Engine) runSteps(ctx context.Context, c *judge.Case, clock runner.Clock, first *judge.Run) judge.Verdict {
	clear(e.runs)
	e.runs = e.runs[:0]
	if first != nil {
		e.record(c, *first, clock)
	}
	for mapIsSaved := false; ; {
		step, v, done := judge.Next(c, e.runs)
		if done {
			if v.Outcome == judge.Crash { // symbolizing it is not the input's time
				clock.Stop()
			}
			if v.NewLeak {
				e.Save(e.Folders.Leaks, leaked, e.runner.Input())
			}
			if mapIsSaved {
				copy(e.Coverage, e.savedMap)
			}
			return v
		}
		if !mapIsSaved && step.Purpose.IsAuxiliary() {
			mapIsSaved = true
			copy(e.savedMap, e.Coverage)
		}
		if step.Purpose == judge.Watch {
			e.record(c, e.runner.Watch(ctx, step, e.limits), clock)
			continue
		}
		if step.Purpose != judge.First || step.WithNewRules {
			clock.Stop()
			clock = &e.secondRuns
		}
		e.record(c, e.runner.Run(ctx, step, clock), clock)
	}
}

// record adds to a run the facts that the runner does not gather, and hands it to the judge.
func (e *Engine) record(c *judge.Case, r judge.Run, clock runner.Clock) {
	if r.Leak && r.Report != "" && e.Reporter.MayIgnoreLeaks() {
		clock.Stop() // matching takes the frames' names, which is slow
		r.Match = e.Reporter.MatchLeaks(&r)
	}
	if c.Prove {
		r.Map, r.Edges, r.Threaded = xxh3.Hash(e.Coverage), judge.EdgesOf(e.Coverage), e.runner.TakeThreaded()
	}
	e.runs = append(e.runs, r)
}

// firstRun is the one that the caller asked for, or else the watched one that made it needless.
func (e *Engine) firstRun() *judge.Run {
	for i := range e.runs {
		if e.runs[i].Purpose == judge.First {
			return &e.runs[i]
		}
	}
	return &e.runs[0]
}

func (e *Engine) resultOf(v *judge.Verdict, shallow []*reporter.RawReport) Result {
	result := Result{Outcome: v.Outcome, Status: v.Status, Report: e.Reporter.OfRun(v.Evidence), Shallow: shallow, Took: e.firstRun().Took}
	if v.Stall != nil {
		result.Report = e.reportOfStall(v)
	}
	for _, k := range v.Kept {
		result.Flaky = result.Flaky || k.Reason == judge.Unrepeated || k.Reason == judge.NeedsEarlier
		result.HasFlakyReport = result.HasFlakyReport || (k.Reason == judge.Unrepeated && k.Run.Report != "")
	}
	if !e.config.Log {
		return result
	}
	for _, passed := range shallow {
		e.Reporter.LogPassed(passed)
	}
	if result.Report != nil {
		e.Reporter.Log(result.Report)
	}
	return result
}
