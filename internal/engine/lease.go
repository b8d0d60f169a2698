package engine

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/profiler"
)

// lend lets a child talk to the fuzzer. It returns when the lease is over, or
// with a request that is open and is ours to answer: with its first run, if it has had one.
func (e *Engine) lend(lease uint32) (first *attempt, open bool, err error) {
	l, err := e.lane(e.firstLane())
	if err != nil {
		return nil, false, err
	}
	run := &e.block.Run
	e.beginFirstRuns()
	e.open(l, lease, e.gate)
	defer e.countLeased()
	for progress := (progress{run.Answered, time.Now()}); ; {
		done, err := l.await(tick)
		switch {
		case done && l.mailbox.Stop != control.StopRan:
			e.fuzzer.gone = l.mailbox.Stop == control.StopFuzzerGone
			return nil, false, nil
		case done && run.Phase == control.PhaseRunning, !done && err == nil && e.overdue():
			e.renewSentinel()
			a, err := e.watch(l, theirs, time.Now().Add(-sinceMonotonic(run.StartedAt)))
			return &a, true, err
		case done && run.Cause == control.CauseFailure:
			return nil, false, e.failure(l.variant)
		case done, err != nil, progress.stalled(run), e.ctx.Err() != nil:
			if !done {
				l.stop()
			}
			return nil, e.ctx.Err() == nil && e.requestSurvives(), e.ctx.Err()
		}
		e.tellCount()
		if done := run.Answered - e.seen.answered; e.Settings.Policy == "measured" && e.drifted(done, run.BusyNs-e.seen.busyNs) {
			e.Resample()
			atomic.StoreUint32(&run.Recall, 1)
		}
	}
}

// drifted reports whether a lease's inputs are unlike those of the last sample, and have been so for a while.
func (e *Engine) drifted(inputs, ns uint64) bool {
	return len(e.samples) > 0 && inputs >= 16 && time.Duration(ns) > time.Second/2 && profiler.Drifted(ns/inputs, uint64(e.usual))
}

// overdue takes over a leased run that has lasted long. The child then will not answer it.
func (e *Engine) overdue() bool {
	phase := (*uint32)(&e.block.Run.Phase)
	return atomic.LoadUint32(phase) == uint32(control.PhaseRunning) &&
		sinceMonotonic(e.block.Run.StartedAt) > e.patience() &&
		atomic.CompareAndSwapUint32(phase, uint32(control.PhaseRunning), uint32(control.PhaseAnnounced))
}

func sinceMonotonic(ns uint64) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // that clock always exists
	return time.Duration(now.Nano() - int64(ns))
}

// progress notices a child that holds the lease but takes no request, as a stopped one does.
type progress struct {
	answered uint64
	at       time.Time
}

func (p *progress) stalled(run *control.Run) bool {
	waiting := run.Phase == control.PhaseWaiting && run.Word == control.NoWord
	if run.Answered != p.answered || run.Phase == control.PhaseRunning || (waiting && !requestWithin(0)) {
		*p = progress{run.Answered, time.Now()}
	}
	return time.Since(p.at) > grace
}

// requestSurvives tells whether a child that died under a lease left a request unanswered.
func (e *Engine) requestSurvives() bool {
	run := &e.block.Run
	if run.Phase != control.PhaseReplying {
		return run.Word != control.NoWord
	}
	// It died at its write. If that got through, the fuzzer will soon ask again.
	unread, _ := unix.IoctlGetInt(control.FDFuzzerOut, unix.TIOCINQ)
	return unread == 0 && !requestWithin(grace)
}
