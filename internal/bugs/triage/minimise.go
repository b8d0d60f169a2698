package triage

import (
	"bytes"
	"math/bits"
	"slices"
)

// minimise shrinks an input for as long as it still shows its bug, and then makes
// the bytes that do not matter '0'. It ends early once more says no.
func minimise(input []byte, shows func([]byte) bool, more func() bool) []byte {
	// sweep tries a change of every block, from the end, in ever smaller blocks.
	sweep := func(change func(from, to int) []byte) (changed bool) {
		for size := 1 << bits.Len(uint(len(input))); size > 0; size /= 2 {
			for from := (len(input) - 1) / size * size; from >= 0 && more(); from -= size {
				if candidate := change(from, min(from+size, len(input))); !bytes.Equal(candidate, input) && shows(candidate) {
					input, changed = candidate, true
				}
			}
		}
		return changed
	}
	remove := func(from, to int) []byte { return slices.Concat(input[:from], input[to:]) }
	blank := func(from, to int) []byte {
		return slices.Concat(input[:from], bytes.Repeat([]byte("0"), to-from), input[to:])
	}
	for again := true; again; again = sweep(blank) && sweep(remove) {
		for sweep(remove) {
		}
	}
	return input
}
