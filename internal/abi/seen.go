package abi

import (
	"encoding/binary"
	"iter"
	"math/bits"
)

// MarkSeen tells the gate that an input with this pattern and coverage was
// checked and found clean. The set is bounded: a full bucket forgets its oldest
// pattern, which then merely gets checked again.
func (b *Block) MarkSeen(gate Gate, pattern uint64, coverage []byte) {
	if gate != GateCoverage {
		ways := b.SeenPatterns[pattern%(SeenSlots/SeenWays)*SeenWays:][:SeenWays]
		copy(ways[1:], ways)
		ways[0] = pattern
		return
	}
	for edge, class := range Hits(coverage) {
		b.SeenHits[edge] |= class
	}
}

// Hits gives each edge that was taken, with the bit of its count's class.
func Hits(coverage []byte) iter.Seq2[int, byte] {
	return func(yield func(int, byte) bool) {
		for edge := 0; edge < len(coverage); edge++ {
			if edge%8 == 0 && edge+8 <= len(coverage) && binary.NativeEndian.Uint64(coverage[edge:]) == 0 {
				edge += 7
			} else if coverage[edge] != 0 && !yield(edge, bucket(coverage[edge])) {
				return
			}
		}
	}
}

// bucket is the bit of AFL's class for a hit count that is not 0.
func bucket(count byte) byte {
	switch {
	case count < 4:
		return 1 << (count - 1)
	case count < 32:
		return 1 << bits.Len8(count)
	case count < 128:
		return 64
	default:
		return 128
	}
}
