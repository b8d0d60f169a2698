package sampler

import (
	"time"

	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/profiler"
)

// Recent is how many inputs before its own a proof repeats.
const Recent = 4

const (
	firstProof = 2
	// Distances are odd, and this one is prime, so that inputs which come in a cycle all get their turn.
	maxProofDistance = 8191
	// A doubt is a difference that did not repeat. After one, the next doubtWindow inputs are all proved. maxDoubts of them, each
	// within the window of the last, count as a difference.
	doubtWindow = 64
	maxDoubts   = 8
)

// The first proofs would double the cost of long inputs. So those have a least distance, and a short window.
const (
	longInput         = 8 * time.Millisecond
	longInputDistance = 127
	longInputWindow   = 8
)

func spacing(quickest time.Duration) (leastDistance, window uint64) {
	if quickest >= longInput {
		return longInputDistance, longInputWindow
	}
	return 1, doubtWindow
}

// proofs schedules the comparisons of a rewound run with a fork, at growing distances.
type proofs struct {
	at, doubtsUntil uint64 // executions
	doubts          int
	// random is set once forks have disagreed. A single odd run then says nothing.
	random bool
	failed bool
	// These are for a program with threads.
	edges        judge.EdgeHistory
	ignoresEdges bool
}

// note takes the proof at execution n, and reports whether rewinding is still to be trusted.
func (p *proofs) note(n uint64, proof judge.Proof, quickest time.Duration) (trusted bool) {
	least, window := spacing(quickest)
	if p.random = p.random || proof == judge.Random; p.random || n > p.doubtsUntil {
		p.doubts, p.doubtsUntil = 0, 0
	}
	if proof == judge.Doubtful && !p.random {
		p.doubts, p.doubtsUntil = p.doubts+1, n+window
	}
	p.at = n + min(max(n/2, least)|1, maxProofDistance)
	if n < p.doubtsUntil {
		p.at = n + 1
	}
	return proof != judge.Differed && proof != judge.Strayed && p.doubts < maxDoubts
}

// Proved takes the proof of the input that has just been counted. It reports whether that has turned rewinding off.
// Before it comes to that, retreat is asked for a milder cure, and reports whether it had one.
func (s *Sampler) Proved(proof judge.Proof, retreat func() bool) (stopped bool) {
	n := s.totals.Executions
	if s.proofs.note(n, proof, s.quickest) {
		return false
	}
	if retreat() {
		_, window := spacing(s.quickest)
		s.proofs.at, s.proofs.doubtsUntil, s.proofs.doubts = n+1, n+window, 0
		return false
	}
	// No late snapshot is left to blame. Threads that only get further in a slow fork are no reason to make every input slow.
	if proof == judge.Strayed {
		s.proofs.ignoresEdges = true
		return false
	}
	s.config.Settings.Reset, s.proofs.failed = profiler.Fork, true
	s.options = s.config.offer()
	s.choose(profiler.Choice{Store: s.choice.Store, Reset: profiler.Fork, HeapGiB: s.choice.HeapGiB}, nil)
	return true
}
