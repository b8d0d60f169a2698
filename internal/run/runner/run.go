package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/diagnose/leaks"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/metadata"
	"github.com/sanshift/sanshift/profiler"
)

const (
	// SecondRunDeadline is the least time that a run gets which the caller did not ask for.
	SecondRunDeadline = 10 * time.Second
	// rssAfter is how long a run may go before its memory is watched.
	rssAfter = 10 * time.Millisecond
)

// Clock says when a run has had its time.
type Clock interface {
	Expired(running time.Duration) bool
	// Pause is how long to wait before asking again.
	Pause() time.Duration
	// Stop says that the time from here to the verdict is not the input's own.
	Stop()
}

// Deadline is the clock of a fixed timeout.
type Deadline time.Duration

// Expired is true past the timeout.
func (d *Deadline) Expired(running time.Duration) bool { return running > time.Duration(*d) }

// Pause is a tick.
func (d *Deadline) Pause() time.Duration { return Tick }

// Stop has nothing to do, since each run is timed from its start.
func (d *Deadline) Stop() {}

// Run takes a step with the current input. The coverage map is then that run's.
func (p *Pool) Run(ctx context.Context, step judge.Step, clock Clock) (r judge.Run) {
	started := time.Now()
	p.underWay.second.Store(step.Purpose != judge.First)
	defer p.underWay.second.Store(false)
	if step.Purpose == judge.Consult {
		p.Host.beginFillRun(step.Fill)
	}
	p.block.Request.Suspects = step.Suspects
	if step.WithNewRules {
		p.LearnRules(step.Variant)
	}
	if t := p.templates[step.Setup]; t != nil && step.Reuse == judge.Replaying {
		t.retireChild()
	} else if step.Restart {
		p.Restart(step.Setup)
	}
	r = p.unlessStale(func() judge.Run {
		r := judge.Run{Step: step}
		if len(step.After) == 0 || p.runEarlier(ctx, &r, clock) {
			p.runOnce(ctx, &r, clock)
		}
		return r
	})
	r.Cost = time.Since(started)
	return p.unlessSuppressed(ctx, r, clock)
}

// unlessStale repeats a run that was cut off because its template needs a new sandbox.
func (p *Pool) unlessStale(run func() judge.Run) (r judge.Run) {
	for range maxStarts {
		p.wasStale = false
		r = run()
		if !p.wasStale {
			break
		}
	}
	return r
}

// runEarlier reports whether all inputs of After have ended well.
func (p *Pool) runEarlier(ctx context.Context, r *judge.Run, clock Clock) bool {
	current := slices.Clone(p.Input())
	defer func() { r.Err = errors.Join(r.Err, p.SetInput(current)) }()
	for _, input := range r.After {
		if r.Err = p.SetInput(input); r.Err != nil {
			return false
		}
		p.runOnce(ctx, r, clock)
		if !r.Clean() {
			return false
		}
		r.Survived++
	}
	return true
}

func (p *Pool) runOnce(ctx context.Context, r *judge.Run, clock Clock) {
	for range maxStarts {
		t, err := p.template(ctx, r.Setup)
		r.Err = err
		if err != nil || p.runIn(ctx, t, r, clock) {
			return
		}
	}
	r.Err = takesNoInput(r.Variant)
}

// runIn reports whether the template took the input. One that does not, as when it is stopped, is ended.
func (p *Pool) runIn(ctx context.Context, t *template, r *judge.Run, clock Clock) (taken bool) {
	run, before, gate := &p.block.Run, p.totals(), abi.GateOff
	if r.Purpose == judge.First {
		gate = p.gate
		p.underWay.pid.Store(int32(t.pid))
		p.underWay.first.Store(t)
	}
	// Starting the template has counted too.
	run.Accesses, run.Inserts, run.Deletes = 0, 0, 0
	heap, rss, spent, spentBy := run.HeapPeak, run.PeakRSS, run.GiveUp, run.GiveUpCall
	if p.wasRead != nil {
		defer p.watchReading(t)()
	}
	clear(p.Coverage)
	started := time.Now()
	p.open(t, 0, gate)
	t.yield()
	if !p.awaitTaking(ctx, t, started) {
		t.stop()
		return false
	}
	p.watch(ctx, t, r, clock, started)
	if r.Purpose == judge.First {
		p.usage.add(p.totals(), before)
	} else if r.Purpose.IsAuxiliary() {
		run.HeapPeak, run.PeakRSS, run.GiveUp, run.GiveUpCall = heap, rss, spent, spentBy
	}
	return true
}

// awaitTaking keeps the clock from starting on an input that has not begun to run.
func (p *Pool) awaitTaking(ctx context.Context, t *template, asked time.Time) bool {
	for p.phase() == abi.PhaseWaiting && ctx.Err() == nil {
		if time.Since(asked) > grace {
			return false
		}
		if done, err := t.await(time.Millisecond); done || err != nil {
			break
		}
	}
	return true
}

func (p *Pool) phase() abi.Phase {
	return abi.Phase(atomic.LoadUint32((*uint32)(&p.block.Phase)))
}

// open asks a template to run the current input or, with a lease, to take so many from the fuzzer.
func (p *Pool) open(t *template, lease uint32, gate abi.Gate) {
	b := p.block
	p.Host.clearCause()
	b.Lease.Left, b.Lease.Recall, b.Lease.Word, b.Phase, b.Request.Gate = lease, 0, abi.NoWord, abi.PhaseWaiting, gate
	t.ask()
}

// watch waits for a run to end, and ends one that takes too much time or memory.
func (p *Pool) watch(ctx context.Context, t *template, r *judge.Run, clock Clock, started time.Time) {
	var cancelled time.Time
	r.TimedOut, r.TooBig = false, false
	for {
		done, err := t.await(clock.Pause())
		if done {
			break
		}
		p.answerSource(r.Variant)
		if err != nil || (!cancelled.IsZero() && time.Since(cancelled) > grace) {
			p.wasStale = errors.Is(err, errStale)
			t.stop()
			t.mailbox.Status = int32(unix.SIGKILL)
			break
		}
		if running := time.Since(started); cancelled.IsZero() {
			r.TooBig = running > rssAfter && p.spec.RSSLimit() > 0 && profiler.RSS(int(t.mailbox.Child)) > p.spec.RSSLimit()
			r.TimedOut = !r.TooBig && clock.Expired(p.ownTime(running))
			if r.TimedOut {
				p.lookForListeners(int(t.mailbox.Child))
			}
		}
		if r.TimedOut || r.TooBig || ctx.Err() != nil {
			t.cancel()
			if cancelled.IsZero() {
				cancelled = time.Now()
			}
		}
	}
	run := &p.block.Run
	r.Took, r.Status, r.Err = time.Since(started), unix.WaitStatus(t.mailbox.Status), ctx.Err()
	r.Answer, r.Pattern, r.Looped = run.Answer, run.Pattern, run.Looped != 0
	r.CrashSite, r.Duplicate = p.block.Run.CrashSite, p.block.Run.Duplicate != 0
	r.Counters = metadata.Counters{Accesses: run.Accesses, Inserts: run.Inserts, Deletes: run.Deletes}
	p.Host.tellRefusal()
	if p.block.LibraryEdges.Crowded != 0 {
		p.spec.WarnOnce("a library found no room in the coverage map, and shares edges: build the bundle with a larger --plugin-edges")
	}
	p.Host.readCause(r)
	if r.Reuse == judge.Reused && !r.Clean() {
		r.Earlier = t.loop.inputs()
	}
}

// ownTime is how long a run has gone on since its late snapshot, or without the emulator
// having to translate code for it. Counting those would make a hang of every new child's first input.
func (p *Pool) ownTime(running time.Duration) time.Duration {
	if running > SecondRunDeadline {
		return running
	}
	return min(running, sinceMonotonic(max(p.block.Run.TranslatedAt, p.block.Run.SnapshotDoneAt)))
}

// AskOfEachInput says whether libFuzzer's variant is to hand the oracles inputs whose pattern they have seen.
func (h *Host) AskOfEachInput(on bool) { h.block.Request.AsksOfEachInput = flag(on) }

func (h *Host) clearCause() {
	h.block.Run.Cause, h.block.Run.Answer = abi.CauseNone, abi.AnswerSeen
	h.block.Reports.Recorded, h.block.Reports.Taken, h.block.Reports.TextSize, h.block.Reports.Findings[0].Complete = 0, 0, 0, 0
	h.block.Run.Leaked, h.block.Run.CrashSite, h.block.Run.Duplicate, h.block.Run.ShallowKey = 0, 0, 0, 0
}

// readCause notes why the runtime ended a run, and what it has to say.
func (h *Host) readCause(r *judge.Run) {
	r.Cause = h.block.Run.Cause
	switch {
	case r.Cause == abi.CauseNone:
	case r.Cause == abi.CauseFailure:
		r.Failure = fmt.Errorf("the %s variant %s", r.Variant.Name, unix.ByteSliceToString(h.block.Reports.Message[:]))
	case r.Variant.Stock != nil:
		printed := h.block.Reports.Text[:min(int(h.block.Reports.TextSize), len(h.block.Reports.Text))]
		r.Report, r.Pid = h.Reporter.Symbolizer(r.Variant).Rename(string(printed)), os.Getpid()
	case h.block.Reports.Recorded > 0 && (r.Report == "" || h.block.Options.Serve != 0): // by hand they have been read as they came
		h.readRecorded(r, 0)
	}
	// clearCause leaves these alone, so that those of a template's start go with its first input.
	r.Strays, h.block.Run.Strays = h.block.Run.Strays, abi.Strays{}
	r.ShallowKey = h.block.Run.ShallowKey
	r.Leak = r.Cause == abi.CauseFinding && (leaks.AreIn(r.Report) || (r.Report == "" && h.block.Run.Leaked != 0))
	if h.block.Run.LeakSearchSkipped != 0 {
		h.Spec.WarnOnce("a search for leaks was left out, because a thread would not stop: have the program end its threads, or unblock their signals")
	}
}

// readRecorded explains what one of our own runtimes recorded.
func (h *Host) readRecorded(r *judge.Run, ticket uint32) {
	recorded := h.block.Reports.Findings[ticket%abi.MaxFindings]
	if recorded.Bug == abi.BugQuestion && h.block.Questions.Question == abi.AskUndefined {
		r.Pid, r.Report = int(recorded.Pid), h.Reporter.ExplainUndefined(&h.block.Questions, &recorded)
		return
	}
	r.Overran = recorded.Overrun.Site.Kind == abi.ArrayBlock
	r.Pid, r.Report = int(recorded.Pid), h.Reporter.Explain(&recorded, &h.block.Reports.LeakLists[ticket%abi.MaxFindings])
}

func takesNoInput(v *traits.Variant) error {
	return fmt.Errorf("the %s variant takes no input within %v: check that nothing stops its processes", v.Name, grace)
}
