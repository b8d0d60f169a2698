package judge

import (
	"time"

	"github.com/sanshift/sanshift/internal/bundle/variants"
)

// Proof is the result of comparing a rewound run with forks of the same input.
type Proof int

// The results.
const (
	// Unproved is the result if there was nothing to compare.
	Unproved Proof = iota
	// Agreed says that a fork did the same.
	Agreed
	// Random says that forks differ among themselves.
	Random
	// Doubtful says that the rewound run differed from forks that agree, but not again.
	Doubtful
	// Differed says that it did so every time.
	Differed
	// Strayed says that a program with threads exits as its forks do, but takes other edges. The cause may be a start-up that a
	// late snapshot has frozen, or only that a rewound run is quicker.
	Strayed
)

const (
	proofRounds = 4
	// The best of three runs is free of a cold start and of most noise.
	trialRuns = 3
)

// runAuxiliary makes the runs that test rewinding and feed the policy. They can crash like any other.
func (h *evaluation) runAuxiliary(first *Run) {
	from := h.used
	if h.Prove {
		h.Proof = h.prove(first)
	}
	if h.Count && !h.LacksCounter {
		h.count(first)
	}
	if h.Count && h.Case.Challenger != nil {
		h.Incumbent, h.Verdict.Challenger = h.time(h.Store), h.time(*h.Case.Challenger)
	}
	// Behind a gate or beyond the store, the input would not crash when the fuzzer repeats it, so there it is only kept.
	for i, end := from, h.used; i < end && !h.Unchecked; i++ {
		if r := &h.runs[i]; r.ending() == crashed && r.ofThisInput() && !h.beyondStore(r) {
			if again := h.run(Step{Purpose: Confirm, Setup: h.confirmer(r.Setup)}); again.ending() == crashed {
				h.conclude(again)
			}
			return
		}
	}
}

// beyondStore is true of a run that sees more than the chosen store can.
func (h *evaluation) beyondStore(r *Run) bool { return r.Variant.Complete && !h.Store.Variant.Complete }

func alike(a, b *Run, threaded bool) bool {
	return a.ending() == b.ending() && a.Status == b.Status && (a.Map == b.Map || threaded) && a.ofThisInput() && b.ofThisInput()
}

func (h *evaluation) prove(rewound *Run) Proof {
	// A harness's own loop is meant to keep its state.
	if rewound.Reuse != Reused || rewound.Variant.Stock != nil || rewound.Looped || !rewound.Clean() {
		return Unproved
	}
	proof := h.compare(rewound)
	// An unchecked overflow reads whatever earlier inputs left, which is no fault of rewinding.
	if proof >= Doubtful && h.Gated && !h.run(Step{Purpose: Prove, Setup: SetupOf(variants.Default, rewound.HeapGiB, Fresh)}).Clean() {
		return Unproved
	}
	return proof
}

// compare blames rewinding only if forks agree, and it differs from them. What a
// rewind fails to undo comes from earlier inputs, so each round repeats those: under
// fork too, since what they do to files is no fault of rewinding.
func (h *evaluation) compare(rewound *Run) Proof {
	alone := h.run(Step{Purpose: Prove, Setup: rewound.with(Fresh)})
	if !alone.Clean() {
		return Unproved
	}
	threaded := rewound.Threaded
	if alike(alone, rewound, threaded) {
		if threaded && !h.IgnoresEdges {
			return h.compareEdges(rewound, alone)
		}
		return Agreed
	}
	for round := range proofRounds {
		fork := h.forkAfterRecent(rewound, round)
		if !fork.Clean() {
			return Unproved
		}
		if !alike(fork, alone, threaded) {
			return Random
		}
		again := h.rewindAfterRecent(rewound)
		if end := again.ending(); end != exited && end != crashed {
			return Unproved
		}
		if alike(again, fork, threaded || again.Threaded) {
			return Doubtful
		}
	}
	return Differed
}

// forkAfterRecent changes the template from round to round, since a program that hashes addresses takes other paths in another.
func (h *evaluation) forkAfterRecent(rewound *Run, round int) *Run {
	return h.run(Step{Purpose: Prove, Setup: rewound.with(Fresh), After: h.Recent, Restart: round > 0})
}

func (h *evaluation) rewindAfterRecent(rewound *Run) *Run {
	return h.run(Step{Purpose: Prove, Setup: rewound.Setup, After: h.Recent})
}

// count runs the input in the one variant that counts, so that the others need not.
func (h *evaluation) count(first *Run) {
	reuse := h.Store.Reuse
	if first.Looped {
		reuse = Fresh
	}
	h.Counters = h.run(Step{Purpose: Count, Setup: SetupOf(variants.Counter, h.Store.HeapGiB, reuse)}).Counters
}

func (h *evaluation) time(s Setup) time.Duration {
	best := time.Hour
	for range trialRuns {
		r := h.run(Step{Purpose: Trial, Setup: s})
		h.TrialCost += r.Cost
		if !r.Clean() {
			break
		}
		best = min(best, r.Took)
	}
	return best
}
