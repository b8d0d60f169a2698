package variants

import (
	"slices"

	"github.com/sanshift/sanshift/internal/bundle/traits"

	// It registers the sources that are named here.
	_ "github.com/sanshift/sanshift/child"
)

// Base are the sources that all code inside a target needs.
var Base = []string{"child/arch/*.c", "child/base/*.c"}

// RuntimeAlone gives the same for a checked program, which has no parent, and so serves no inputs.
func RuntimeAlone(v *traits.Variant) (sources, defines []string) {
	return slices.Concat(Base, []string{"child/replace/*.c"}, v.Sources, checking, []string{"child/libc/stdio/*.c", "child/gate/*.c", "child/compiled/*.c", "child/undefined/*.c", "child/alone/*.c"}),
		append(slices.Clone(v.Defines), "-DALONE")
}

// checking are the modules that every runtime of our own has.
var checking = []string{"child/stacks/*.c", "child/heap/*.c", "child/libc/*.c", "child/leaks/*.c", "child/start/*.c"}

// Runtime gives the sources and the defines of a variant's runtime, but for those
// that differ between programs with source and without.
func Runtime(v *traits.Variant) (sources, defines []string) {
	sources, defines = slices.Concat(Base, []string{"child/replace/*.c", "child/identity/*.c", "child/server/*.c", "child/network/*.c"}, v.Sources), slices.Clone(v.Defines)
	if v.Unchecked {
		defines = append(defines, "-DUNCHECKED")
	}
	if v.Stock != nil {
		return append(sources, "child/stock/*.c"), append(defines, "-DSTOCK")
	}
	sources = slices.Concat(sources, checking, []string{"child/rewind/*.c"})
	if !v.Unchecked {
		sources = append(sources, "child/libc/stdio/*.c")
	}
	return sources, defines
}
