package campaign

import (
	"slices"

	"github.com/sanshift/sanshift/internal/abi"
)

// feature is an edge, with the bit of the class of its count. The classes are those of both fuzzers.
type feature struct {
	edge  int
	class byte
}

// features is a set of them, by edge.
type features struct {
	classes []byte
	edges   int
}

// add takes in a coverage map, and gives what was not in the set before.
func (f *features) add(coverage []byte) (added []feature) {
	if f.classes == nil {
		f.classes = make([]byte, len(coverage))
	}
	for edge, class := range abi.Hits(coverage) {
		if f.classes[edge] == 0 {
			f.edges++
		}
		if f.classes[edge]&class == 0 {
			f.classes[edge] |= class
			added = append(added, feature{edge, class})
		}
	}
	return added
}

func (f *features) hasAll(some []feature) bool {
	return !slices.ContainsFunc(some, func(one feature) bool { return f.classes == nil || f.classes[one.edge]&one.class == 0 })
}
