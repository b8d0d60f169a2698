// Package variants lists every store, oracle and internal variant.
package variants

import (
	"slices"

	"github.com/sanshift/sanshift/internal/bundle/traits"

	// The stores of our own, one line each.
	_ "github.com/sanshift/sanshift/minshadow"
	_ "github.com/sanshift/sanshift/rbtree"
	_ "github.com/sanshift/sanshift/token"
)

// Default is the store that is used unless another is chosen. It confirms what
// others only suspect, and takes the inputs that are too heavy for them.
var Default = Where(func(v *traits.Variant) bool { return v.Default })[0]

// Reference is the store that has all of ASan's options, and takes the inputs that fill our largest heap.
var Reference = traits.Register(&traits.Variant{
	Name: "asan", Role: traits.Store, Rank: 90, Complete: true, Lifetimes: true,
	Stock:    &traits.Sanitizer{Flag: "address", Variable: "ASAN_OPTIONS"},
	Pipeline: traits.StockChecks, Sources: []string{"child/stock/asan/*.c"}, Defines: []string{"-DINLINE_SHADOW"},
})

// A module that was compiled without an oracle joins it unchecked.
var (
	// Undefined is the one sanitizer whose checks can also lie in the code of every variant.
	Undefined = traits.Register(&traits.Variant{
		Name: "undefined", Role: traits.Oracle, Rank: 100, Unchecked: true, Pipeline: traits.NoChecks, Sources: []string{"child/stock/undefined/*.c"},
		Stock: &traits.Sanitizer{Flag: "undefined", Variable: "UBSAN_OPTIONS", Sign: ": runtime error: "},
	})
	_ = traits.Register(&traits.Variant{
		Name: "memory", Role: traits.Oracle, Rank: 101, Unchecked: true, Pipeline: traits.NoChecks, Sources: []string{"child/stock/memory/*.c"},
		Stock: &traits.Sanitizer{
			Flag: "memory", Variable: "MSAN_OPTIONS", Sign: "use-of-uninitialized-value",
			Fills: true, Wraps: []string{"__msan_test_shadow"},
		},
	})
)

// The internal variants.
var (
	// Plain has no checks. With a gate it runs every input, and only those that the gate picks are checked.
	Plain = traits.Register(&traits.Variant{
		Name: "plain", Unchecked: true, HeapClasses: Default.HeapClasses,
		Pipeline: traits.NoChecks, Sources: []string{"child/unchecked/no_store.c"},
	})
	// Inspector records lines and comparisons. It has the default store's checks, so that no line counts which comes after a bug.
	Inspector = traits.Register(&traits.Variant{
		Name: "inspect", HeapClasses: Default.HeapClasses,
		Pipeline: Default.Pipeline.ForInspection(), LibraryPipeline: traits.LibraryChecks.ForInspection(),
		Sources: slices.Concat(Default.Sources, []string{"child/comparisons/*.c", "child/inspect/*.c"}), Defines: slices.Concat(Default.Defines, []string{"-DINSPECTING"}),
	})
	// Counter is the default store, counting its use, so that no other variant has to.
	Counter = traits.Register(&traits.Variant{
		Name: "counter", Complete: true, HeapClasses: Default.HeapClasses,
		Pipeline: traits.CallChecks, Sources: Default.Sources, Defines: []string{"-DCOUNTING"},
	})
	// LibFuzzer is the default store with LLVM's libFuzzer in the same process. Only a harness has it.
	LibFuzzer = traits.Register(&traits.Variant{
		Name: "libfuzzer", Complete: true, Lifetimes: true, HeapClasses: Default.HeapClasses,
		Pipeline: Default.Pipeline.ForLibFuzzer(), LibraryPipeline: traits.LibraryChecks.ForLibFuzzer(),
		Sources: slices.Concat(Default.Sources, []string{"child/libfuzzer/*.c"}), Defines: slices.Concat(Default.Defines, []string{"-DLIBFUZZER"}),
	})
)

// Where lists the variants that pass a test.
func Where(test func(*traits.Variant) bool) []*traits.Variant {
	return slices.DeleteFunc(traits.Registered(), func(v *traits.Variant) bool { return !test(v) })
}

// Stores lists the stores.
func Stores() []*traits.Variant {
	return Where(func(v *traits.Variant) bool { return v.Role == traits.Store })
}

// Oracles lists the oracles.
func Oracles() []*traits.Variant {
	return Where(func(v *traits.Variant) bool { return v.Role == traits.Oracle })
}

// Named finds a variant, or gives nil.
func Named[Name ~string](name Name) *traits.Variant {
	for _, v := range traits.Registered() {
		if v.Name == string(name) {
			return v
		}
	}
	return nil
}

// Names gives the variants' names.
func Names(list []*traits.Variant) (names []string) {
	for _, v := range list {
		names = append(names, v.Name)
	}
	return names
}
