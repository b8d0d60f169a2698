package judge

import (
	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
)

// Suspicion says that an input is expected to stall: to hang, or to run out of memory.
type Suspicion struct {
	// Setup is where to watch it. A stock sanitizer cannot be watched.
	Setup Setup
	// LargestRequest is set if one large allocation counts as running out of memory, as it does under
	// libFuzzer. It is the size beyond which a request fails without libFuzzer's noticing.
	LargestRequest uint64
}

// decideStall gives a timeout or an out-of-memory the stacks that explain it. If the watched run does not stall, the
// input is judged like any other.
func (h *evaluation) decideStall() {
	watched, stacks := h.watch()
	heapIsFull := watched.Cause == abi.CauseHeapFull // the reference store may have more room
	if end := watched.ending(); h.Err == nil && !heapIsFull && (end == timedOut || end == outOfMemory) {
		h.conclude(watched)
		h.Stall = stacks
		return
	}
	h.Err = nil // an ordinary run may succeed where a watched one could not be made
	h.decideInput()
	switch {
	case h.Outcome != Timeout && h.Outcome != OutOfMemory:
	case heapIsFull:
		h.Outcome, h.Stall = OutOfMemory, stacks
	default:
		h.Stall = &explain.Stall{}
	}
}

func (h *evaluation) watch() (r *Run, stacks *explain.Stall) {
	step := Step{Purpose: Watch, Setup: h.Suspicion.Setup}
	if step.Variant.Stock != nil {
		return &notRun, nil
	}
	if r = h.run(step); h.isOurRefusal(r) {
		step.AnyRequest = true
		r = h.run(step)
	}
	// It was over the limit too briefly to be sampled.
	if (r.TooBig || r.Cause == abi.CauseOutOfMemory) && len(r.Stall.Samples) == 0 && !h.over() {
		step.LessMemory = true
		sooner := h.run(step)
		h.Err = nil
		if sooner.TooBig {
			return r, sooner.Stall
		}
	}
	return r, r.Stall
}

// isOurRefusal is true of a run that ended only because the limit on one allocation makes every failed request fatal.
// Under libFuzzer, a malformed request and one that the kernel would refuse both just return null.
func (h *evaluation) isOurRefusal(r *Run) bool {
	if r.Purpose != Watch || r.AnyRequest || h.Suspicion.LargestRequest == 0 {
		return false
	}
	bug := r.Stall.Bug
	return (abi.BugAlignment <= bug && bug <= abi.BugSizeOverflow) || (bug == abi.BugTooBig && r.Stall.Request > h.Suspicion.LargestRequest)
}
