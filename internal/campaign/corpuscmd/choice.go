package corpuscmd

import (
	"math/bits"
	"slices"

	"github.com/sanshift/sanshift/internal/abi"
)

// feature is an edge, with one of AFL's eight classes of hit counts.
type feature uint32

const classes = 8

// selection picks few inputs that have all the features of many. The inputs that are preferred have to be offered first.
// It keeps only those that add a feature, so its memory does not grow with the corpus.
type selection[T any] struct {
	// seen has the bits of each edge's classes.
	seen       []byte
	candidates []candidate[T]
}

type candidate[T any] struct {
	input    T
	features []feature
	fixed    bool
}

// offer takes an input's coverage. One that is fixed stays in any case, and so is never among the chosen.
func (c *selection[T]) offer(input T, coverage []byte, fixed bool) {
	c.seen = append(c.seen, make([]byte, max(0, len(coverage)-len(c.seen)))...)
	adds := false
	for edge, class := range abi.Hits(coverage) {
		adds = adds || c.seen[edge]&class == 0
		c.seen[edge] |= class
	}
	if !adds {
		return
	}
	var features []feature
	for edge, class := range abi.Hits(coverage) {
		features = append(features, feature(edge*classes+bits.TrailingZeros8(class)))
	}
	c.candidates = append(c.candidates, candidate[T]{input, features, fixed})
}

// chosen drops the candidates that later ones have made needless, the least preferred first.
func (c *selection[T]) chosen() (inputs []T) {
	holders := make([]int32, len(c.seen)*classes)
	for _, one := range c.candidates {
		for _, f := range one.features {
			holders[f]++
		}
	}
	for _, one := range slices.Backward(c.candidates) {
		if one.fixed {
			continue
		}
		if slices.ContainsFunc(one.features, func(f feature) bool { return holders[f] == 1 }) {
			inputs = append(inputs, one.input)
			continue
		}
		for _, f := range one.features {
			holders[f]--
		}
	}
	return inputs
}
