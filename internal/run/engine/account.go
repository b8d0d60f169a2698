package engine

import (
	"cmp"
	"slices"

	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/sampler"
)

// inputsBeforeWarning keeps a few unusual seeds from causing a warning that rewinding fails.
const inputsBeforeWarning = 500

// maxRestarts is how often a template is started again before a failed proof counts against rewinding.
const maxRestarts = 2

// CollectUsage tells the sampler of the first runs so far, also of those under a lease.
func (e *Engine) CollectUsage() {
	u := e.runner.TakeUsage()
	if u.Answered > 0 {
		e.next.Recent = nil
	}
	e.Sampler.CountAnswered(u.Answered, u.Crashes, u.Busy)
	e.Sampler.CountWork(u.Rewound, u.Faults)
}

// account tells the sampler of a verdict, and acts on what that decides.
func (e *Engine) account(v *judge.Verdict) error {
	e.CollectUsage()
	e.Sampler.Count(v, e.firstRun().Took)
	if e.next.Prove && v.Outcome == judge.OK && e.Sampler.Proved(v.Proof, e.retreat) {
		const reason = "a rewound run differed from a fresh fork"
		e.Spec.Warn(reason + ", so every input now gets a fork: the program keeps state that sanshift cannot restore")
		e.writeTrace(reason)
	}
	e.rememberInput()
	if !e.Sampler.SampleDue(v) {
		return nil
	}
	peaks := e.runner.TakePeaks(e.next.First())
	e.notRewound, e.lastNotRewound = peaks.NotRewound, cmp.Or(peaks.NotRewound, e.lastNotRewound)
	reason, err := e.Sampler.Sample(v, peaks.HeapBytes, peaks.RSSBytes)
	if err == nil {
		e.writeTrace(reason)
	}
	if r := e.Rewinding(); r.IsPoor() && r.IsUnexpected && r.Inputs >= inputsBeforeWarning && !e.warnedOfForks && !e.Spec.Inspecting() {
		e.warnedOfForks = true
		e.Spec.Warn("inputs are only " + r.String())
	}
	return err
}

// retreat tries a milder cure than giving up rewinding, and reports whether it had one left.
func (e *Engine) retreat() bool {
	// If paths depend on addresses, a template may just have had unusual ones.
	if e.restarts < maxRestarts {
		e.restarts++
		e.runner.Restart(e.next.First())
		return true
	}
	dropped := e.runner.DropLateSnapshots()
	if dropped {
		e.Spec.Warn("a rewound run differed from a fresh fork, so every input now runs the program's start-up, which may depend on something that changes")
	}
	return dropped
}

// Rewinding tells what share of the inputs so far was rewound, and why not all.
func (e *Engine) Rewinding() sampler.Rewinding {
	peaks := e.runner.Peaks()
	return e.Sampler.Rewinding(cmp.Or(peaks.NotRewound, e.lastNotRewound), peaks.ForkCost)
}

// rememberInput keeps the last few inputs before a proof, which repeats them. An input that has ended its child starts the list
// afresh, since it leaves no state to the next.
func (e *Engine) rememberInput() {
	recent := e.next.Recent
	e.next.Recent = nil
	if e.Sampler.NearProof() && e.firstRun().Clean() && e.runner.Input() != nil {
		e.next.Recent = append(recent[max(0, len(recent)+1-sampler.Recent):], slices.Clone(e.runner.Input()))
	}
}
