package clangplug

import (
	"context"
	"fmt"
	"slices"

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

// worthHurrying is how much bitcode takes several seconds to compile. To link it takes a tenth of that.
const worthHurrying = 4 << 20

// hurry splits the variants into those with which fuzzing can begin, and the rest. It leaves no rest that would be quick.
func (b builder) hurry(ctx context.Context, p *program, chosen []*traits.Variant) (first, rest []*traits.Variant, err error) {
	plugin, err := b.plugin(ctx)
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
		for _, m := range p.modules {
			if work += len(m.bitcode) / 10; !b.Holds(objectName(generation(plugin, v.Pipeline), m)) {
				work += len(m.bitcode)
			}
		}
	}
	if work < worthHurrying {
		return chosen, nil, nil
	}
	return first, rest, nil
}

// runtimeParts lists what a variant is linked with, before the program's objects.
func runtimeParts(v *traits.Variant) []part {
	sources, defines := variants.Runtime(v)
	sources = append(sources, "child/gate/*.c", "child/program/*.c")
	if v.Stock == nil {
		sources = append(sources, "child/compiled/*.c")
	}
	return []part{
		childPart("edges_begin"),
		{name: v.Name, sources: sources, flags: append([]string{"-fPIE", "-fvisibility=hidden"}, defines...), private: true},
		childPart("hooks", defines...),
	}
}

// runtimeExports are what shared libraries reach a runtime by, besides the functions that it replaces.
var runtimeExports = []string{"__sanshift_hooks", "__sanshift_log_*", "__sanshift_for_*", "__afl_*", "__ubsan_*", "__sanitizer_cov_*", "__sancov_*", "LLVMFuzzerMutate", "__interceptor_*", "__libc_stack_end"}

// linkerFlags end every variant's link, and so override the program's.
var linkerFlags = []string{"--allow-shlib-undefined", "-z", "now", "--enable-new-dtags"}

// driverFlags are those with which clang would link a variant.
func driverFlags(v *traits.Variant) []string {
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
