package builder

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
)

// chooseVariants lists those that a program's bundle is to hold. With no stores named, it holds all.
func chooseVariants(oracles []*traits.Variant, stores []string, withLibFuzzer bool) ([]*traits.Variant, error) {
	wanted := []*traits.Variant{variants.Default, variants.Reference}
	for _, name := range stores {
		store, err := config.ParseStore(name)
		if err != nil {
			return nil, err
		}
		wanted = append(wanted, variants.Named(store))
	}
	return variants.Where(func(v *traits.Variant) bool {
		switch v.Role {
		case traits.Store:
			return stores == nil || slices.Contains(wanted, v)
		case traits.Oracle:
			return slices.Contains(oracles, v)
		default:
			return v != variants.LibFuzzer || withLibFuzzer
		}
	}), nil
}

// slowBitcodeSize is how much bitcode takes several seconds to compile. Linking it takes a tenth as long.
const slowBitcodeSize = 4 << 20

// splitForQuickStart splits the variants into those that fuzzing needs from the start, and the rest. If the rest
// would be quick to build, it puts all of them first.
func (b Builder) splitForQuickStart(ctx context.Context, p *linkedProgram, chosen []*traits.Variant) (first, rest []*traits.Variant, err error) {
	plugin, err := b.Plugin(ctx)
	if err != nil {
		return nil, nil, err
	}
	work := 0
	for _, v := range chosen {
		if v.Default || v.Role == traits.Oracle {
			first = append(first, v)
			continue
		}
		rest = append(rest, v)
		for _, m := range p.Modules {
			work += len(m.Bitcode) / 10
			if !b.Holds(objectName(backendArgs(plugin, v.Pipeline, m), m)) {
				work += len(m.Bitcode)
			}
		}
	}
	if work < slowBitcodeSize {
		return chosen, nil, nil
	}
	return first, rest, nil
}

// runtimeObjects lists what a variant is linked with, before the program's objects.
func runtimeObjects(v *traits.Variant) []cObject {
	sources, defines := variants.Runtime(v)
	sources = append(sources, "child/gate/*.c", "child/program/*.c")
	if v.Stock == nil {
		sources = append(sources, "child/compiled/*.c", "child/compiled/rewound/*.c", "child/undefined/*.c")
	}
	return []cObject{
		childObject("edges_begin"), runtimeObject(v.Name, sources, defines), childObject("hooks", defines...), childObject(coverageCallbacks),
	}
}

func runtimeObject(name string, sources, defines []string) cObject {
	return cObject{name: name, sources: sources, flags: append([]string{"-fPIE", "-fvisibility=hidden"}, defines...), localize: true}
}

// runtimeExports are the symbols through which shared libraries reach the runtime, besides the functions that it
// replaces.
var runtimeExports = strings.Fields(`__sanshift_* __afl_* __asan_* __lsan_* __ubsan_* __sanitizer_* __sancov_* __interceptor_* LLVMFuzzerMutate __libc_stack_end`)

// linkerFlags end every variant's link, and so override the program's.
var linkerFlags = []string{"--allow-shlib-undefined", "-z", "now", "--enable-new-dtags"}

// clangLinkFlags are those with which clang would link a variant.
func clangLinkFlags(v *traits.Variant) []string {
	if v.Stock != nil {
		return []string{"-no-pie", fmt.Sprint("-fsanitize=", v.Stock.Flag)}
	}
	return []string{"-no-pie"}
}

func wrapFlags(v *traits.Variant) (flags []string) {
	if v.Stock != nil {
		for _, name := range v.Stock.Wraps {
			flags = append(flags, "--wrap="+name)
		}
	}
	return flags
}

// debugSectionsOf names the variant whose symbols and line tables the bundle's own ELF file exposes, for tools such
// as ClusterFuzz that symbolize reports later.
func debugSectionsOf(linked map[string]string, fuzzer config.FuzzerName) string {
	switch {
	case linked[variants.LibFuzzer.Name] != "":
		return variants.LibFuzzer.Name
	case fuzzer != "":
		return variants.Default.Name
	default:
		return ""
	}
}
