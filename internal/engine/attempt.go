package engine

import (
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/profiler"
)

// clock says whose deadline a run is under.
type clock int

const (
	// theirs is the caller's or the fuzzer's timeout: for an input's first run.
	theirs clock = iota
	// ours is for second runs, which must not make a hang of an input.
	ours
)

const (
	secondRunDeadline = 10 * time.Second
	// rssAfter is how long a run may go before its memory is watched.
	rssAfter = 10 * time.Millisecond
)

// attempt is one run of an input in one template.
type attempt struct {
	lane    *lane
	status  unix.WaitStatus
	verdict control.Cause
	passed  control.Answer
	pattern uint64
	took    time.Duration
	// timedOut and lost both end in SIGKILL: ours for time, or somebody else's.
	timedOut, lost bool
}

func (a *attempt) clean() bool { return a.verdict == control.CauseNone && a.status.Exited() }

func (e *Engine) clearVerdict() {
	e.block.Run.Cause, e.block.Run.Answer = control.CauseNone, control.AnswerSeen
	e.block.Recorded, e.block.TextSize, e.block.Findings[0].Complete = 0, 0, 0
}

// open asks a template to run the current input or, with a lease, to take so many from the fuzzer.
func (e *Engine) open(l *lane, lease uint32, gate control.Gate) {
	run := &e.block.Run
	e.clearVerdict()
	run.Lease, run.Recall, run.Word, run.Phase, run.Gate = lease, 0, control.NoWord, control.PhaseWaiting, gate
	l.ask()
}

// attempt runs the current input once. The coverage map is then that run's.
func (e *Engine) attempt(key laneKey, c clock, gate control.Gate) (attempt, error) {
	l, err := e.lane(key)
	if err != nil {
		return attempt{}, err
	}
	clear(e.Coverage)
	started := time.Now()
	e.open(l, 0, gate)
	l.yield()
	return e.watch(l, c, started)
}

// watch waits for a run to end, and ends one that takes too much time or memory.
func (e *Engine) watch(l *lane, c clock, started time.Time) (attempt, error) {
	a := attempt{lane: l}
	var cancelled time.Time
	var outOfMemory bool
	for {
		done, err := l.await(e.pause(c))
		if done {
			break
		}
		if err != nil || (!cancelled.IsZero() && time.Since(cancelled) > grace) {
			l.stop()
			l.mailbox.Status = int32(unix.SIGKILL)
			break
		}
		running := time.Since(started)
		if cancelled.IsZero() {
			outOfMemory = running > rssAfter && e.rssLimit() > 0 && profiler.RSS(int(l.mailbox.Worker)) > e.rssLimit()
			a.timedOut = !outOfMemory && e.expired(c, e.ownTime(running))
		}
		if a.timedOut || outOfMemory || e.ctx.Err() != nil {
			if l.cancel(); cancelled.IsZero() {
				cancelled = time.Now()
			}
		}
	}
	a.took = time.Since(started)
	e.collect(&a)
	if outOfMemory {
		a.verdict = control.CauseOutOfMemory
	}
	// What the program did in time stands, even if the deadline came at the same moment.
	killed := a.status.Signal() == unix.SIGKILL && a.verdict == control.CauseNone
	a.lost, a.timedOut = killed && !a.timedOut, killed && a.timedOut
	return a, e.ctx.Err()
}

func (e *Engine) collect(a *attempt) {
	run := &e.block.Run
	a.status, a.verdict, a.passed, a.pattern = unix.WaitStatus(a.lane.mailbox.Status), run.Cause, run.Answer, run.Pattern
	if a.verdict == control.CauseFinding && isStock(a.lane.variant) {
		text := e.printedText()
		for _, sign := range []string{"out-of-memory", "allocation-size-too-big", "calloc-overflow", "failed to allocate"} {
			if strings.Contains(text, sign) {
				a.verdict = control.CauseOutOfMemory
			}
		}
	}
}

// pause is how long to wait before the next look at a run.
func (e *Engine) pause(c clock) time.Duration {
	if c == theirs && e.fuzzer != nil && e.fuzzer.announced {
		return time.Millisecond
	}
	return tick
}

// patience is how long a run may take before the fuzzer's clock starts. A usual
// input thus keeps the time for its second runs.
func (e *Engine) patience() time.Duration {
	if e.Bundle.Emulated() {
		return max(emulatedPatience, 3*e.usual)
	}
	return max(time.Millisecond, 3*e.usual)
}

func (e *Engine) expired(c clock, running time.Duration) bool {
	switch {
	case c == ours:
		return running > max(secondRunDeadline, 10*e.timeout)
	case e.fuzzer != nil:
		return (e.fuzzer.announced || running > e.patience()) && e.fuzzer.expired()
	default:
		return running > e.timeout
	}
}

// finding is the report of the run that just ended in the lane, if there is one.
func (e *Engine) finding(l *lane) *Finding {
	switch {
	case isStock(l.variant) && e.block.TextSize > 0:
		return e.printedFinding(l.variant)
	case e.block.Recorded > 0:
		return e.recordedFinding(l.variant, 0)
	default:
		return nil
	}
}

func (f *Finding) text() string {
	if f == nil {
		return ""
	}
	return f.Text
}
