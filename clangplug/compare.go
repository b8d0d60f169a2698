package clangplug

import (
	"context"
	"debug/elf"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/traits"
)

type nameSet map[string]bool

// linkage is what a program defines, and what it takes from others.
type linkage struct {
	// defined are its global functions and variables, and exported the symbols that libraries can use.
	defined, exported nameSet
	// imported are those that it cannot do without.
	imported nameSet
	// known are all names in its tables.
	known     nameSet
	libraries []string
}

func readLinkage(file *elf.File) linkage {
	l := linkage{nameSet{}, nameSet{}, nameSet{}, nameSet{}, nil}
	l.libraries, _ = file.ImportedLibraries()
	all, _ := file.Symbols()
	dynamic, _ := file.DynamicSymbols()
	for i, s := range slices.Concat(dynamic, all) {
		name, _, _ := strings.Cut(s.Name, "@")
		l.known[name] = true
		switch bind, kind := elf.ST_BIND(s.Info), elf.ST_TYPE(s.Info); {
		case s.Section == elf.SHN_UNDEF:
			if i < len(dynamic) && bind != elf.STB_WEAK {
				l.imported[name] = true
			}
		case bind == elf.STB_LOCAL || s.Section == elf.SHN_ABS || s.Library != "":
		default:
			if i < len(dynamic) {
				l.exported[name] = true
			}
			// Each linker makes marks of its own, which have no type.
			if kind != elf.STT_NOTYPE {
				l.defined[name] = true
			}
		}
	}
	return l
}

// allowances are the differences that a variant is meant to have.
type allowances struct {
	// collected is set if the linker drops what is unused, of which a variant may have more.
	collected bool
	// runtime are the imports of our runtime. A stock one has too many to tell apart, and leaves this nil.
	runtime nameSet
	// libraries are the project's. The runtime may stand in for all that is used of a system's.
	libraries []string
}

// differences lists, as predicates of the variant, how it is not the ordinary program.
func differences(ordinary, variant linkage, a allowances) (found []string) {
	add := func(text string, names nameSet, differs func(name string) bool) {
		list := slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return isToolchainName(name) || !differs(name) })
		if len(list) > 0 {
			found = append(found, fmt.Sprintf(text, someOf(list)))
		}
	}
	// A static C or C++ library is shared in a variant, which moves any number of symbols.
	needs := func(l linkage, library string) bool {
		return slices.ContainsFunc(l.libraries, func(name string) bool { return strings.HasPrefix(name, library) })
	}
	if !needs(ordinary, "libc.so") || (needs(variant, "libstdc++.so") && !needs(ordinary, "libstdc++.so")) {
		return nil
	}
	if !a.collected {
		add("lacks %s, which the program defines", ordinary.defined, func(name string) bool { return !variant.known[name] })
		add("does not use %s, which the program imports", ordinary.imported, func(name string) bool { return !variant.known[name] })
	}
	add("does not export %s", ordinary.exported, func(name string) bool {
		return ordinary.defined[name] && variant.known[name] && !variant.exported[name]
	})
	if a.runtime != nil {
		add("imports %s, which the program does not", variant.imported, func(name string) bool {
			return !a.runtime[name] && !ordinary.imported[name] && (ordinary.defined[name] || !ordinary.known[name])
		})
	}
	loaded := nameSet{}
	for _, name := range ordinary.libraries {
		loaded[name[strings.LastIndexByte(name, '/')+1:]] = true
	}
	add("does not load %s", loaded, func(name string) bool {
		return slices.Contains(a.libraries, name) && !slices.Contains(variant.libraries, name)
	})
	return found
}

// toolchainNames come and go with the code's model and the unwinder's form, or stand behind the few functions of libc that are always static.
var toolchainNames = strings.Fields(`__tls_get_addr __gcc_personality_v0 __stack_chk_fail _DYNAMIC __TMC_END__ __dso_handle
	__register_atfork __cxa_atexit __cxa_at_quick_exit`)

func isToolchainName(name string) bool {
	return isRuntimeName(name) || strings.HasPrefix(name, "_Unwind_") || strings.HasPrefix(name, "DW.ref.") || slices.Contains(toolchainNames, name)
}

func someOf(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// compareVariants is the net under all that makes a variant. It lists each difference from the ordinary program once.
func (b builder) compareVariants(ctx context.Context, p *program, chosen []*traits.Variant, linked map[string]string) (lines []string, err error) {
	seen := map[string]bool{}
	for _, v := range chosen {
		// An oracle's objects come from another compile, with other inlining.
		if v.Role == traits.Oracle {
			continue
		}
		a := allowances{collected: parseOptions(p.plan.Steps).has("gc-sections"), libraries: p.libraryNames()}
		if v.Stock == nil {
			if a.runtime, err = b.runtimeImports(ctx, v); err != nil {
				return nil, err
			}
		}
		file, err := elf.Open(linked[v.Name])
		if err != nil {
			return nil, err
		}
		for _, difference := range differences(p.symbols, readLinkage(file), a) {
			if !seen[difference] {
				lines, seen[difference] = append(lines, "the "+v.Name+" variant "+difference), true
			}
		}
		if err := file.Close(); err != nil {
			return nil, err
		}
	}
	return lines, nil
}

func (b builder) runtimeImports(ctx context.Context, v *traits.Variant) (nameSet, error) {
	paths, err := b.objects(ctx, runtimeParts(v)...)
	names := nameSet{}
	for _, path := range paths {
		for _, name := range undefinedSymbols(path) {
			names[name] = true
		}
	}
	return names, err
}
