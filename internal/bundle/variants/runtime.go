package variants

import (
	"slices"

	"github.com/sanshift/sanshift/internal/bundle/traits"

	// It registers the sources that are named here.
	_ "github.com/sanshift/sanshift/child"
)

// Base are the sources that all code inside a target needs.
var Base = []string{"child/arch/*.c", "child/base/*.c"}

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
	sources = append(sources, "child/stacks/*.c", "child/heap/*.c", "child/libc/*.c", "child/rewind/*.c", "child/leaks/*.c", "child/start/*.c")
	if !v.Unchecked {
		sources = append(sources, "child/libc/stdio/*.c")
	}
	return sources, defines
}
