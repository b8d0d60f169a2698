package judge

import "slices"

// Edges is a set of places in the coverage map, one bit each. The zero value is empty. No function here changes its arguments.
type Edges []uint64

// EdgesOf gives the edges that a run has taken, however often.
func EdgesOf(coverage []byte) Edges {
	e := make(Edges, (len(coverage)+63)/64)
	for i, count := range coverage {
		if count != 0 {
			e[i/64] |= 1 << (i % 64)
		}
	}
	return e
}

func (e Edges) combine(other Edges, word func(a, b uint64) uint64) Edges {
	result := make(Edges, max(len(e), len(other)))
	copy(result, other)
	for i := range result {
		var own uint64
		if i < len(e) {
			own = e[i]
		}
		result[i] = word(own, result[i])
	}
	return result
}

func (e Edges) and(other Edges) Edges {
	return e.combine(other, func(a, b uint64) uint64 { return a & b })
}
func (e Edges) or(other Edges) Edges {
	return e.combine(other, func(a, b uint64) uint64 { return a | b })
}
func (e Edges) xor(other Edges) Edges {
	return e.combine(other, func(a, b uint64) uint64 { return a ^ b })
}
func (e Edges) without(other Edges) Edges {
	return e.combine(other, func(a, b uint64) uint64 { return a &^ b })
}
func (e Edges) isEmpty() bool {
	return !slices.ContainsFunc(e, func(word uint64) bool { return word != 0 })
}

// EdgeHistory is what the proofs of a program with threads pass on to the next.
type EdgeHistory struct {
	// Unsteady are the edges in which two forks of one input have ever differed, or in which rewound runs have come to agree with forks.
	Unsteady Edges
	// Suspects are those that told all forks from all rewound runs in the last proof.
	Suspects Edges
}

// compareEdges is the proof of a program with threads, whose fork has exited as its rewound run did. The scheduler decides how
// often some edges are taken, and whether others are. So only an edge counts that tells all forks from all rewound runs, in two
// proofs in a row.
func (h *evaluation) compareEdges(rewound, alone *Run) Proof {
	unsteady, suspects := h.Case.EdgeHistory.Unsteady, h.Case.EdgeHistory.Suspects
	differing := rewound.Edges.xor(alone.Edges)
	proof := Agreed
	for round := 0; round < proofRounds && !differing.without(unsteady).isEmpty(); round++ {
		fork := h.forkAfterRecent(rewound, round)
		if !fork.Clean() || !alike(fork, alone, true) {
			return Unproved
		}
		again := h.rewindAfterRecent(rewound)
		if !again.Clean() || !alike(again, rewound, true) {
			return Unproved
		}
		// An edge that only now begins to differ is not written off, since that is how a snapshot goes stale.
		unsteady = unsteady.or(fork.Edges.xor(alone.Edges)).or(again.Edges.xor(rewound.Edges).and(differing))
	}
	telling := differing.without(unsteady)
	if !telling.and(suspects).isEmpty() {
		proof, telling = Strayed, nil
	} else if !telling.isEmpty() {
		proof = Unproved
	}
	h.Verdict.EdgeHistory = &EdgeHistory{unsteady, telling}
	return proof
}
