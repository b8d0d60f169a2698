// Package judge decides what the runs of one input mean, and which run is needed next. It starts no process, and is the only
// code that reads an outcome.
//
// Its invariant: a crash seen in any run is the verdict, or is kept with the reason why it is not. README.md has the rules.
package judge

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/metadata"
)

// maxLosses is how often a run may be killed by someone else before we take
// SIGKILL for the program's own doing.
const maxLosses = 3

// Case is what is known of an input before it runs.
type Case struct {
	// Store is the variant, heap class and reuse that the sampler has chosen for checked runs.
	Store Setup
	// Gated has the input run unchecked first, and in the store only if its coverage is new to the gate.
	Gated bool
	// Oracles run the input if its pattern is new. Those that are also in Always run it in any case.
	Oracles, Always []*traits.Variant
	// OraclesAfterLeak is set if a leak is not to keep the oracles from running.
	OraclesAfterLeak bool
	// HasReference is set if the bundle has the store that takes what fills our largest heap.
	HasReference bool
	// LacksCounter is set while the variant that counts is still being built.
	LacksCounter bool
	// Final forbids repeating the first run, since the program has already read and written the user's own streams.
	Final bool
	// RunsOnce forbids a sparse run too, since the input cannot be read again.
	RunsOnce bool
	// After are inputs to run before it in one harness's loop. With them, the first run is final too.
	After [][]byte
	// Suspicion is set if the input is said to hang or to run out of memory.
	Suspicion *Suspicion

	// These ask for auxiliary runs, which are made only if the input ends well. Prove compares the rewound run with forks, and for
	// that repeats the Recent inputs. Count counts its accesses, and also times it under a Challenger if there is one.
	Prove, Count bool
	Recent       [][]byte
	Challenger   *Setup
	// EdgeHistory is the latest that a verdict has given. With IgnoresEdges, a program with threads is proved by its status alone.
	EdgeHistory  EdgeHistory
	IgnoresEdges bool

	// Explained has the signatures of the crashes whose sequences have been saved already.
	Explained map[string]bool
}

// First is where the input runs first.
func (c *Case) First() Setup {
	if c.Gated {
		return SetupOf(variants.Plain, c.Store.HeapGiB, c.Store.Reuse)
	}
	return c.Store
}

// Outcome is what became of an input.
type Outcome int

// The outcomes.
const (
	OK Outcome = iota
	Crash
	Timeout
	OutOfMemory
)

// Verdict is all that the runs of an input have shown.
type Verdict struct {
	// Err is sanshift's own failure. With it, only Kept and NewLeak are meaningful.
	Err     error
	Outcome Outcome
	// Status is the program's wait status. A finding is a death by SIGABRT.
	Status unix.WaitStatus
	// Evidence is the run that shows a Crash.
	Evidence *Run
	// Kept are the crashes that the outcome does not tell of.
	Kept []Keep
	// NewLeak is set if the input is the first with a leak that counts only once. It has to be saved, even with Err.
	NewLeak bool
	// Stall explains the Timeout or OutOfMemory of a case with a Suspicion. It may hold no stack.
	Stall *explain.Stall

	// Confirmed is the reused child's crash, if a fresh process has repeated it.
	Confirmed *Run
	// Refuted are the strays in which a sparse run has shown no overrun. One that did not finish counts too, or each input
	// that strays there would wait for the same timeout.
	Refuted *abi.Strays

	// Unchecked is set if a gate spared the input its checked run. Audited is set if the gate knew its pattern, and it was checked
	// all the same as a spot test.
	Unchecked, Audited bool
	Checking           Checking
	// Cleared is set if the gate may let the input's Pattern through from now on.
	Cleared bool
	Pattern uint64

	// OverBudget counts the runs that were too heavy for their store, and HeapGiB is the largest class that had to be tried.
	OverBudget, HeapGiB int
	Proof               Proof
	EdgeHistory         *EdgeHistory // or nil, if there is nothing new
	Counters            metadata.Counters
	// Incumbent and Challenger are the times of a trial, and TrialCost is what it took.
	Incumbent, Challenger, TrialCost time.Duration
}

// Checking is the time of the runs that a gate has asked for.
type Checking struct {
	// Cost includes a confirmation. Clean is the store's run, if that has ended well.
	Cost, Clean time.Duration
}

// Next gives the step that is to follow the runs so far or, if done, the verdict.
func Next(c *Case, runs []Run) (next Step, v Verdict, done bool) {
	h := evaluation{Case: c, runs: runs}
	h.decide()
	if h.waiting {
		return h.next, Verdict{}, false
	}
	h.keepTheRest()
	return Step{}, h.Verdict, true
}

// evaluation lets the rules be written as straight-line code that seems to run the input. Each call of Next follows them from
// the start, and answers each run that they ask for from the runs so far. The first one that is missing becomes the next step.
type evaluation struct {
	*Case
	Verdict
	runs []Run
	used int
	// waiting is set once a run is missing. From then on, as after an error, the rules get notRun and their conclusions are
	// dropped.
	waiting bool
	next    Step
}

// notRun is what the rules are told once the evaluation is over.
var notRun = Run{Step: Step{Setup: Setup{Variant: variants.Default}}, Cause: abi.CauseFailure}

func (h *evaluation) over() bool { return h.waiting || h.Err != nil }

func (h *evaluation) runOnce(s Step) *Run {
	if h.over() {
		return &notRun
	}
	if h.used == len(h.runs) {
		h.waiting, h.next = true, s
		return &notRun
	}
	r := &h.runs[h.used]
	h.used, h.Err = h.used+1, r.Err
	return r
}

func (h *evaluation) decide() {
	switch {
	case h.After != nil:
		h.decideSequence()
	case h.Suspicion != nil:
		h.decideStall()
	default:
		h.decideInput()
	}
}

func (h *evaluation) decideInput() {
	first := h.complete(First, h.First())
	h.Pattern, h.Audited = first.Pattern, first.Answer == abi.AnswerAudit
	h.conclude(h.confirmed(h.checked(first)))
	h.judgeStrays()
	// The gate is asked only after a run that has ended well, so any other may have had a new pattern.
	isSeen := first.ending() == exited && first.Cause == abi.CauseNone && first.Answer == abi.AnswerSeen
	afterLeak := h.OraclesAfterLeak && h.Outcome == Crash && h.Evidence.Leak
	if afterLeak || (h.Outcome == OK && !isSeen) {
		h.consult(h.Oracles)
	} else if h.Outcome == OK {
		h.consult(h.Always)
	}
	if h.Outcome == OK {
		h.explainByEarlierInputs()
		h.runAuxiliary(first)
	}
	h.Cleared = h.Outcome == OK && first.Answer == abi.AnswerNew && !h.sawCrash()
}

// complete runs the input again for as long as a run ends for a reason that is
// not the program's: too small a heap, too slow a store, or a kill from outside.
//
// A first run stays one, under the caller's clock: an input that fills a gigabyte
// is often a hang, and must cost no more than any other.
func (h *evaluation) complete(p Purpose, s Setup) *Run {
	for losses := 0; ; {
		r := h.run(Step{Purpose: p, Setup: s})
		end := r.ending()
		switch {
		case h.over():
			return &notRun
		case end == failed:
			h.Err = r.Failure
			return &notRun
		case h.Final:
			return r
		case end == overBudget && s.Variant.Lookups != 0:
			h.OverBudget++
			s = SetupOf(variants.Default, s.HeapGiB, s.Reuse)
		case end == heapFull && s.Variant.LargerHeap(s.HeapGiB) != 0:
			s.HeapGiB = s.Variant.LargerHeap(s.HeapGiB)
			h.HeapGiB = max(h.HeapGiB, s.HeapGiB)
		case end == heapFull && h.HasReference && s.Variant.Stock == nil:
			s = Setup{Variant: variants.Reference}
		case end == lost && losses < maxLosses:
			losses++
		default:
			return r
		}
	}
}

// checked gives a store's run of the input, unless a gate lets it through.
func (h *evaluation) checked(first *Run) *Run {
	if !h.Gated || !first.Variant.Unchecked {
		return first
	}
	store := h.Store
	switch first.ending() {
	case timedOut:
		h.Unchecked = true
	case exited:
		h.Unchecked = first.Answer == abi.AnswerSeen
	case crashed, lost: // it would end a rewinding child, and need a fresh fork after all
		store.Reuse = Fresh
	default:
	}
	if h.Unchecked {
		return first
	}
	r := h.complete(Check, store)
	h.Checking.Cost += r.Took
	if r.Clean() {
		h.Checking.Clean = r.Took
	}
	return r
}

// confirmed repeats a crash in a fresh process, and gives the run that counts. State left by earlier inputs, or a token matched
// by chance, must not make a finding.
func (h *evaluation) confirmed(r *Run) *Run {
	if end := r.ending(); h.Final || end == exited || end == timedOut || (end == crashed && r.Duplicate) || (r.Reuse == Fresh && !r.Variant.OnlySuspects) {
		return r
	}
	again := h.complete(Confirm, h.confirmer(r.Setup))
	// The default store may have no room for a program that another can run.
	if again == &notRun && !h.waiting && r.Variant.OnlySuspects && h.runs[h.used-1].Err == nil {
		h.Err = nil
		return h.complete(Confirm, r.with(Fresh))
	}
	if h.Gated {
		h.Checking.Cost += again.Took
	}
	if r.Purpose == First && r.ending() == crashed && again.ending() == crashed && again.Variant == r.Variant {
		h.Confirmed = r
	}
	return again
}

// confirmer is the setup in which a crash under the given one is confirmed.
func (h *evaluation) confirmer(s Setup) Setup {
	if s.Variant.Unchecked {
		s.Variant = h.Store.Variant
	}
	if s.Variant.OnlySuspects || (s.Variant.Role != traits.Store && s.Variant != h.Store.Variant) {
		s.Variant = variants.Default
	}
	return SetupOf(s.Variant, max(s.HeapGiB, h.Store.HeapGiB), Fresh)
}

func (h *evaluation) conclude(r *Run) {
	h.Status = r.Status
	switch r.ending() {
	case crashed, lost:
		h.Outcome, h.Evidence = Crash, r
		if r.Cause == abi.CauseFinding {
			h.Status = unix.WaitStatus(unix.SIGABRT)
		}
	case timedOut:
		h.Outcome = Timeout
	case outOfMemory, heapFull, overBudget:
		h.Outcome, h.Status = OutOfMemory, 1<<8
	case exited:
		if r.Leak { // the status is the sanitizer's, for leaks that do not count
			h.Status = 0
		}
	case failed:
	}
}
