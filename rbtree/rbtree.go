// Package rbtree keeps poisoned ranges as intervals in a red-black tree. It
// carries the tree that runs inside the target, and offers the same in Go, for
// integrators and for the tests of the first.
package rbtree

import (
	"embed"

	"github.com/emirpasic/gods/trees/redblacktree"
	"github.com/emirpasic/gods/utils"

	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/toolchain"
	"github.com/sanshift/sanshift/metadata"
	"github.com/sanshift/sanshift/minshadow"
)

//go:embed child
var child embed.FS

func init() {
	toolchain.Register("rbtree", child)
	traits.Register(&traits.Variant{
		Name: "rbtree", Role: traits.Store, Rank: 10, Complete: true, Lifetimes: true, HeapClasses: minshadow.HeapClasses(),
		Lookups:  100_000, // about a millisecond's worth
		Pipeline: traits.CallChecks, Sources: []string{"rbtree/child/*.c"},
	})
}

// Interval is a longest run [Begin, End) of bytes of one poison kind.
type Interval struct {
	Begin, End uint64
	Kind       metadata.Kind
}

// Store records poisoned ranges, exact to the byte. It is not safe for concurrent use.
type Store struct {
	byEnd *redblacktree.Tree
}

// New returns a store in which every byte is addressable.
func New() *Store { return &Store{redblacktree.NewWith(utils.UInt64Comparator)} }

// Len is the number of intervals.
func (s *Store) Len() int { return s.byEnd.Size() }

// reaching finds the first interval whose end is at or after the address.
func (s *Store) reaching(address uint64) (Interval, bool) {
	node, found := s.byEnd.Ceiling(address)
	if !found {
		return Interval{}, false
	}
	return node.Value.(Interval), true
}

// Find returns the interval that holds the address.
func (s *Store) Find(address uint64) (Interval, bool) {
	if in, found := s.reaching(address + 1); found && in.Begin <= address && address < in.End {
		return in, true
	}
	return Interval{}, false
}

// Check finds the first poisoned byte of [begin, end).
func (s *Store) Check(begin, end uint64) (address uint64, poisoned bool) {
	if in, found := s.reaching(begin + 1); found && begin < end && in.Begin < end {
		return max(begin, in.Begin), true
	}
	return 0, false
}

// Paint gives every byte of [begin, end) the kind.
func (s *Store) Paint(begin, end uint64, kind metadata.Kind) {
	if begin >= end {
		return
	}
	painted := Interval{begin, end, kind}
	var remains []Interval
	for old, found := s.reaching(begin); found && old.Begin <= end; old, found = s.reaching(begin) {
		s.byEnd.Remove(old.End)
		if old.Kind == kind {
			painted.Begin, painted.End = min(painted.Begin, old.Begin), max(painted.End, old.End)
		} else {
			remains = append(remains, Interval{old.Begin, begin, old.Kind}, Interval{end, old.End, old.Kind})
		}
	}
	for _, in := range append(remains, painted) {
		if in.Begin < in.End && in.Kind != metadata.Addressable {
			s.byEnd.Put(in.End, in)
		}
	}
}
