package runner

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/profiler"
)

// The other half of this file is child/heap/stall.c.

const (
	// Samples are spread over a quarter of the time limit, within these bounds. On a busy machine that is exceeded to get
	// leastSamples.
	shortestWindow, longestWindow = 200 * time.Millisecond, 2 * time.Second
	leastSamples, mostSamples     = 16, 512
	// profileDeadline is for a walk over the whole heap.
	profileDeadline = 20 * time.Second
	roomToAnswer    = 512 << 20
)

// Limits are those of a run that is expected to pass one.
type Limits struct {
	Time time.Duration
	// Request, if not 0, is the size from which one allocation is too big.
	Request uint64
}

// LimitMemory takes the place of the settings' limit, until restore is called.
func (p *Pool) LimitMemory(mib int) (restore func()) {
	before := p.spec.Settings.RSSLimitMB
	p.spec.Settings.RSSLimitMB = mib
	p.block.Options.RSSLimit = p.spec.RSSLimit()
	return func() { p.LimitMemory(before) }
}

// Watch runs the current input in a fresh child, undisturbed until it passes a limit. Only then is it
// asked where it is, since a signal cuts a sleep short. The step's runtime has to be ours.
func (p *Pool) Watch(ctx context.Context, step judge.Step, l Limits) judge.Run {
	return p.unlessStale(func() judge.Run { return p.watchOnce(ctx, step, l) })
}

func (p *Pool) watchOnce(ctx context.Context, step judge.Step, l Limits) (r judge.Run) {
	setup, resident, s := step.Setup, p.spec.RSSLimit(), &explain.Stall{Program: p.spec.Bundle.Program}
	if step.LessMemory {
		resident -= resident / 3
	}
	options, request, explains := p.block.Options, p.block.Request, p.wiring.Explain
	p.Restart(setup)
	defer func() {
		p.Restart(setup)
		o := &p.block.Options
		o.MaxAllocation, o.Asan.AllocatorMayReturnNull, p.wiring.Explain, p.block.Request = options.MaxAllocation, options.Asan.AllocatorMayReturnNull, explains, request
	}()
	p.wiring.Explain, p.block.Request.WatchesStalls, p.block.Request.CPU = true, 1, 0
	r.Step, r.Stall = step, s
	t, err := p.template(ctx, setup)
	r.Err = err
	if err != nil {
		return r
	}
	if l.Request != 0 && !step.AnyRequest && l.Request <= options.MaxAllocation {
		p.block.Options.MaxAllocation, p.block.Options.Asan.AllocatorMayReturnNull = l.Request-1, 0
	}
	started := time.Now()
	p.open(t, 0, abi.GateOff)
	if !p.awaitTaking(ctx, t, started) {
		r.Err = takesNoInput(setup.Variant)
		return r
	}
	_, signal := p.Host.launcher.signals()
	w := watched{p.block, t, signal, ctx, resident}
	var tooBig, timedOut bool
	for !tooBig && !timedOut && w.runs(Tick) {
		s.Resident = w.resident()
		tooBig, timedOut = s.Resident > w.room, p.ownTime(time.Since(started)) > l.Time
	}
	// The program runs on while it is sampled, so cap what more it may allocate.
	w.room = max(w.room, s.Resident) + roomToAnswer
	if tooBig {
		// If the memory is not in heap blocks, the running code's stack is the best clue.
		if thread, _ := culprit(observeThreads(w.child(), signal, 1)); w.ask(thread, abi.AskProfile, profileDeadline, s) && !s.LiesInHeap() {
			w.sample(s, thread, shortestWindow/4)
		}
	} else if timedOut {
		var thread int
		thread, s.Asleep = culprit(observeThreads(w.child(), signal, looksAtHang))
		w.sample(s, thread, min(max(l.Time/4, shortestWindow), longestWindow))
	}
	p.watch(ctx, t, &r, new(Deadline), started)
	if tooBig || timedOut { // how it has ended since may be our doing
		r = judge.Run{Step: step, Stall: s, Err: r.Err, Took: r.Took, Status: unix.WaitStatus(unix.SIGKILL), TooBig: tooBig, TimedOut: !tooBig}
	} else if p.block.Reports.Findings[0].Complete != 0 {
		s.Add(&p.block.Reports.Findings[0], &p.block.Reports.LeakLists[0])
	}
	return r
}

// watched is a template whose child can be sampled.
type watched struct {
	block    *abi.Block
	template *template
	signal   unix.Signal
	ctx      context.Context
	room     uint64
}

// runs waits so long for the child to end.
func (w *watched) runs(wait time.Duration) bool {
	done, err := w.template.await(wait)
	return !done && err == nil && w.ctx.Err() == nil
}

func (w *watched) child() int { return w.template.child(w.template.pid) }

func (w *watched) resident() uint64 {
	return profiler.RSS(int(atomic.LoadInt32(&w.template.mailbox.Child)))
}

// ask has one thread answer.
func (w *watched) ask(thread int, q abi.Question, patience time.Duration, s *explain.Stall) (answered bool) {
	slot := atomic.LoadUint32(&w.block.Reports.Recorded) % abi.MaxFindings
	answer := &w.block.Reports.Findings[slot]
	answer.Complete, w.block.Request.StallQuestion = 0, q
	if child := w.child(); child == 0 || unix.Tgkill(child, thread, w.signal) != nil {
		return false
	}
	for deadline := time.Now().Add(patience); atomic.LoadUint32(&answer.Complete) == 0; time.Sleep(100 * time.Microsecond) {
		if !w.runs(0) || time.Now().After(deadline) || w.resident() > w.room {
			return false
		}
	}
	if q == abi.AskProfile {
		s.Add(answer, &w.block.Reports.LeakLists[slot])
	} else {
		s.Add(answer, nil)
	}
	return answer.Bug == abi.BugQuestion
}

// sample spends half of the window on samples, and half on waiting for the calls of the last one to return.
func (w *watched) sample(s *explain.Stall, thread int, window time.Duration) {
	most := mostSamples
	if s.Asleep { // each ends a sleep
		most = leastSamples
	}
	for started := time.Now(); len(s.Samples) < most; time.Sleep(window / 2 / time.Duration(most)) {
		if !w.ask(thread, abi.AskStack, grace, s) {
			return
		}
		if spent := time.Since(started); spent > window+grace || (spent > window/2 && len(s.Samples) >= leastSamples) {
			break
		}
	}
	if !w.ask(thread, abi.AskReturns, grace, s) {
		return
	}
	for started := time.Now(); time.Since(started) < window/2 && w.runs(Tick) && w.resident() <= w.room; {
	}
	// The last is the outermost. The one after it may be half written.
	for newest, back := atomic.LoadUint32(&w.block.Reports.Recorded), uint32(1); back <= 2; back++ {
		if answer := &w.block.Reports.Findings[(newest-back)%abi.MaxFindings]; atomic.LoadUint32(&answer.Complete) != 0 && answer.Bug == abi.BugQuestion {
			s.Add(answer, nil)
		}
	}
}
