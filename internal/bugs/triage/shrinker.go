package triage

import (
	"bytes"
	"math/bits"
	"slices"
)

// A sweep tries one change on every block of an input, from the end, in ever smaller blocks.
type sweep int

const (
	removing sweep = iota
	// blanking makes bytes '0', which shows a reader those that matter.
	blanking
	removingAgain
	finished
)

// followedBy gives the next sweep.
func (s sweep) followedBy(hasChanged bool) sweep {
	switch {
	case hasChanged && s == blanking:
		return removingAgain
	case hasChanged:
		return removing
	case s == removing:
		return blanking
	default:
		return finished
	}
}

// shrinker makes an input smaller for as long as it still shows its bug. It goes a step at a time, so other work need not wait for it.
type shrinker struct {
	input      []byte
	sweep      sweep
	hasChanged bool
	// from and size are those of the next block.
	from, size int
}

func newShrinker(input []byte, first sweep) shrinker {
	return shrinker{input: input, sweep: first, size: 1 << bits.Len(uint(len(input)))}
}

// step tries at most one other input.
func (s *shrinker) step(shows func([]byte) bool) {
	to := min(s.from+s.size, len(s.input))
	var filling []byte
	if s.sweep == blanking {
		filling = bytes.Repeat([]byte("0"), to-s.from)
	}
	if block := s.input[s.from:to]; !bytes.Equal(block, filling) {
		if candidate := slices.Concat(s.input[:s.from], filling, s.input[to:]); shows(candidate) {
			s.input, s.hasChanged = candidate, true
		}
	}
	switch {
	case s.from > 0:
		s.from -= s.size
	case s.size > 1:
		s.size /= 2
		s.from = max(len(s.input)-1, 0) / s.size * s.size
	default:
		*s = newShrinker(s.input, s.sweep.followedBy(s.hasChanged))
	}
}
