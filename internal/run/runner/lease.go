package runner

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/run/judge"
)

// FuzzerPipes is the fuzzer's end of the pipes that a lease hands to a child.
type FuzzerPipes interface {
	// AsksWithin reports whether it sends a request, or hangs up, in time. The request stays unread.
	AsksWithin(timeout time.Duration) bool
	// HasUnread reports whether a reply is waiting for it.
	HasUnread() bool
}

// Lease lets a child take inputs straight from the fuzzer and answer the ordinary ones, so that the parent sleeps through them.
// Its other half is child/server/lease.c.
type Lease struct {
	pool     *Pool
	template *template
	setup    judge.Setup
	before   Usage
	// answered is the count at the moment moved, when the child last showed life.
	answered uint64
	moved    time.Time
}

// LeaseStatus is how a lease stands.
type LeaseStatus int

// The states. All but Held end the lease.
const (
	// Held says that the child goes on.
	Held LeaseStatus = iota
	// Over says that no request is open.
	Over
	// FuzzerGone says that the fuzzer has hung up.
	FuzzerGone
	// HandedBack says that the parent has to answer the open request. Its first run has begun, and Finish waits for it.
	HandedBack
	// Dropped says that the parent has to answer the open request, which has yet to run.
	Dropped

	overdue // the child is not to answer for its run
	failed  // the runtime gave up
	broken  // the child is dead or stopped
)

// leaseSigns are all that can be seen of a lease.
type leaseSigns struct {
	done, dead, stuck, slow bool
	stop                    abi.Stop
	phase                   abi.Phase
	cause                   abi.Cause
}

func (s leaseSigns) state() LeaseStatus {
	switch {
	case s.done && s.stop == abi.StopFuzzerGone:
		return FuzzerGone
	case s.done && s.stop != abi.StopRan:
		return Over
	case s.done && s.phase == abi.PhaseRunning:
		return HandedBack
	case s.done && s.cause == abi.CauseFailure:
		return failed
	// A run that the template has not lived to answer for may still have made a finding.
	case s.dead && s.phase == abi.PhaseRunning:
		return overdue
	case s.done || s.dead || s.stuck:
		return broken
	case s.slow && s.phase == abi.PhaseRunning:
		return overdue
	default:
		return Held
	}
}

// UseAFLFutex has leases go by AFL's futex, at an offset of the coverage segment, and not by the pipes.
// The caller must have answered a request by that futex before each.
func (p *Pool) UseAFLFutex(offset uint32) { p.byFutex, p.block.Lease.FutexOffset = true, offset }

// Lend gives out a lease for so many inputs. The child tells the fuzzer the decoy's pid as that of each run, since the fuzzer
// kills that pid on a timeout.
func (p *Pool) Lend(ctx context.Context, s judge.Setup, inputs uint32, decoy int) (Lease, error) {
	t, err := p.template(ctx, s)
	if err != nil {
		return Lease{}, err
	}
	l := Lease{pool: p, template: t, setup: s, before: p.totals(), answered: p.block.Run.Answered, moved: time.Now()}
	p.block.Lease.Decoy = int32(decoy)
	p.open(t, inputs, p.gate)
	return l, nil
}

// Wait waits for a tick at most. It takes back a run that has lasted longer than patience.
func (l *Lease) Wait(ctx context.Context, patience time.Duration) (state LeaseStatus, err error) {
	p, run := l.pool, &l.pool.block.Run
	done, death := l.template.await(Tick)
	p.answerSource(l.setup.Variant)
	state = leaseSigns{
		done: done, dead: death != nil, stuck: !done && (l.stuck() || ctx.Err() != nil), slow: sinceMonotonic(run.StartedAt) > patience,
		stop: l.template.mailbox.Stop, phase: p.phase(), cause: run.Cause,
	}.state()
	switch state {
	case overdue: // whoever leaves PhaseRunning first is the one who writes to the fuzzer
		state = Held
		if atomic.CompareAndSwapUint32((*uint32)(&p.block.Phase), uint32(abi.PhaseRunning), uint32(abi.PhaseAnnounced)) {
			state = HandedBack
		}
	case failed:
		r := judge.Run{Step: judge.Step{Setup: l.setup}}
		p.Host.readCause(&r)
		state, err = Over, r.Failure
	case broken:
		if !done {
			l.template.stop()
		}
		if state, err = Over, ctx.Err(); err == nil && l.requestSurvives() {
			state = Dropped
		}
	default:
	}
	if state != Held {
		l.settle()
	}
	return state, err
}

func (l *Lease) settle() {
	l.pool.Host.tellRefusal()
	now := l.pool.totals()
	l.pool.usage.add(now, l.before)
	l.before = now
}

// Finish watches the run that was handed back.
func (l *Lease) Finish(ctx context.Context, clock Clock) judge.Run {
	r := judge.Run{Step: judge.Step{Purpose: judge.First, Setup: l.setup}}
	l.pool.watch(ctx, l.template, &r, clock, time.Now().Add(-sinceMonotonic(l.pool.block.Run.StartedAt)))
	l.settle()
	return l.pool.unlessSuppressed(ctx, r, clock)
}

// SoFar is what the child has answered.
func (l *Lease) SoFar() (u Usage) {
	u.add(l.pool.totals(), l.before)
	return u
}

// Recall ends the lease after the next answer.
func (l *Lease) Recall() { atomic.StoreUint32(&l.pool.block.Lease.Recall, 1) }

// TakeTimeout reports whether a request that a child has read since the last call told of a timeout.
func (p *Pool) TakeTimeout() bool { return atomic.SwapUint32(&p.block.Lease.TimedOut, 0) != 0 }

// stuck notices a child that holds the lease but takes no request, as a stopped one does.
func (l *Lease) stuck() bool {
	b := l.pool.block
	idle := b.Phase == abi.PhaseWaiting && b.Lease.Word == abi.NoWord
	if b.Run.Answered != l.answered || b.Phase == abi.PhaseRunning || (idle && !l.pool.wiring.Fuzzer.AsksWithin(0)) {
		l.answered, l.moved = b.Run.Answered, time.Now()
	}
	return time.Since(l.moved) > grace
}

// requestSurvives tells whether a child that died under a lease left a request unanswered.
func (l *Lease) requestSurvives() bool {
	if l.pool.byFutex { // it shows a request until that is answered
		return l.pool.wiring.Fuzzer.AsksWithin(0)
	}
	if b := l.pool.block; b.Phase != abi.PhaseReplying {
		return b.Lease.Word != abi.NoWord
	}
	// It died at its write. If that got through, the fuzzer will soon ask again.
	return !l.pool.wiring.Fuzzer.HasUnread() && !l.pool.wiring.Fuzzer.AsksWithin(grace)
}

func sinceMonotonic(ns uint64) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // that clock always exists
	return time.Duration(now.Nano() - int64(ns))
}
