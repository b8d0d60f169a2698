package runner

import (
	"context"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/run/judge"
)

// Programs and libFuzzer expect a sanitizer to print stacks and name functions. Our runtime cannot, so it asks the parent, and
// waits. The other half of this file is child/compiled/questions.c.

// SharedInputLimit is the size of the largest input that libFuzzer's variant can show us.
const SharedInputLimit = 128 << 20

const (
	futexWait = iota
	futexWake
)

func futex(word *uint32, operation int, value uint32) {
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), uintptr(operation), uintptr(value), 0, 0, 0) // the caller looks again
}

// listenForBell sends on the channel whenever the futex Reports.Bell changes. A standalone child waits for each finding or
// question to be taken, so polling would slow it.
func (h *Host) listenForBell() (rung <-chan struct{}, stop func()) {
	bell, rings, stopping, stopped := &h.block.Reports.Bell, make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			before := atomic.LoadUint32(bell)
			select {
			case rings <- struct{}{}:
				futex(bell, futexWait, before)
			case <-stopping:
				return
			}
		}
	}()
	return rings, func() {
		close(stopping)
		atomic.AddUint32(bell, 1)
		futex(bell, futexWake, 1)
		<-stopped
	}
}

// shareInput has the child show us each input, if anyone wants to see one.
func (h *Host) shareInput(a *Standalone) (err error) {
	if a.Oracles != nil || a.Leaked != nil || a.Passed != nil {
		h.block.Options.InputLimit, h.block.Options.AskOracles = SharedInputLimit, flag(a.Oracles != nil)
		a.input, h.block.Options.InputID, err = h.attach(NoSegment, 4+SharedInputLimit)
	}
	return err
}

// answer takes the question that is next in the ring.
func (h *Host) answer(v *traits.Variant, a *Standalone) error {
	q, slot := &h.block.Questions, h.block.Reports.Taken%abi.MaxFindings
	if !a.Live && slices.Contains([]abi.Question{abi.AskStack, abi.AskProfile, abi.AskAddress, abi.AskStatistics}, q.Question) {
		return nil // nobody sees what this run prints
	}
	if q.Question != abi.AskOracles {
		h.Reporter.Answer(v, q, &h.block.Reports.Findings[slot], &h.block.Reports.LeakLists[slot])
		return nil
	}
	if a.Oracles == nil { // the target has scribbled on the block
		return nil
	}
	found, err := a.Oracles(InputIn(a.input))
	q.OraclesFound = flag(found)
	if err == nil {
		h.block.MarkSeen(abi.GatePattern, h.block.Run.Pattern, nil)
	}
	return err
}

// unlessSuppressed repeats a run that has just ended, if a suppression matches its finding. A child of a template cannot ask,
// so it is told afterwards, and all children pass over that stack from then on.
func (p *Pool) unlessSuppressed(ctx context.Context, r judge.Run, clock Clock) judge.Run {
	reports := &p.block.Reports
	if f := &reports.Findings[0]; r.Cause == abi.CauseFinding && reports.Recorded > 0 && f.Key != 0 &&
		p.Host.Reporter.IsSuppressed(r.Variant, f.Bug, f) && reports.Suppressed.Add(f.Key) {
		return p.Run(ctx, r.Step, clock)
	}
	return r
}
