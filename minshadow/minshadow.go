// Package minshadow keeps ASan's shadow, for a program that lives in a small
// address window. The window's heap comes in classes.
package minshadow

import (
	"embed"

	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/toolchain"
)

//go:embed child
var child embed.FS

func init() {
	toolchain.Register("minshadow", child)
	traits.Register(&traits.Variant{
		Name: "minshadow", Role: traits.Store, Rank: 20, Default: true, Complete: true, Lifetimes: true, HeapClasses: HeapClasses(),
		Pipeline: "shadow", Sources: []string{"minshadow/child/*.c"}, Defines: []string{"-DINLINE_SHADOW"},
	})
}

// HeapClasses lists the sizes of the heap in GiB, smallest first.
func HeapClasses() []int { return []int{1, 4, 8, 16} }

// ClassFor is the smallest heap class that holds so many bytes, or else the largest.
func ClassFor(bytes uint64) (gib int) {
	for _, gib = range HeapClasses() {
		if bytes <= uint64(gib)<<30 {
			break
		}
	}
	return gib
}
