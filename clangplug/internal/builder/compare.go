package builder

import (
	"debug/elf"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/internal/bundle/traits"
)

type nameSet map[string]bool

// linkage is what an executable defines and imports.
type linkage struct {
	// defined are its global functions and variables, and exported the symbols that libraries can use.
	defined, exported nameSet
	// imported are its undefined dynamic symbols that are not weak.
	imported nameSet
	// known are all names in its symbol tables.
	known nameSet
	// libraries are those that must still be loaded: the project's own. A system library may fall away, if the
	// runtime replaces all that the program uses of it.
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
			// Symbols without a type, such as _end, are the linker's own, and differ between linkers.
			if kind != elf.STT_NOTYPE {
				l.defined[name] = true
			}
		}
	}
	return l
}

// objectSymbols are the undefined and the defined symbols of a variant's objects, not counting the runtime's.
type objectSymbols struct{ needed, provided nameSet }

// add reads an object. A lazy one may never be linked, so what it needs does not count.
func (r objectSymbols) add(symbols []elf.Symbol, lazy bool) {
	for _, s := range symbols {
		switch bind := elf.ST_BIND(s.Info); {
		case s.Section != elf.SHN_UNDEF && bind != elf.STB_LOCAL:
			r.provided[s.Name] = true
		case s.Section == elf.SHN_UNDEF && bind == elf.STB_GLOBAL && !lazy:
			r.needed[s.Name] = true
		}
	}
}

// expectedDifferences say which differences from the program are no cause for a warning.
type expectedDifferences struct {
	// gcSections is set if the linker drops unused code, so that a variant may lack some.
	gcSections bool
	// wrapped are the names given to --wrap.
	wrapped []string
	// libraries are the project's. The runtime may stand in for all that is used of a system's.
	libraries []string
}

// differences lists how a variant's symbols differ from the program's. Each entry continues "the variant ...".
func differences(ordinary, variant linkage, objects objectSymbols, a expectedDifferences) (found []string) {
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
	if !a.gcSections {
		add("lacks %s, which the program defines", ordinary.defined, func(name string) bool { return !variant.known[name] })
		add("does not use %s, which the program imports", ordinary.imported, func(name string) bool { return !variant.known[name] })
	}
	add("does not export %s", ordinary.exported, func(name string) bool {
		return ordinary.defined[name] && variant.known[name] && !variant.exported[name]
	})
	add("calls %s, which the program does not", objects.needed, func(name string) bool {
		if objects.provided[name] || ordinary.imported[name] || slices.Contains(a.wrapped, name) {
			return false
		}
		// The runtime exports the functions of libc that it replaces.
		replaced := variant.exported[name] && !a.gcSections
		return (variant.imported[name] && ordinary.defined[name]) || ((variant.imported[name] || replaced) && !ordinary.known[name])
	})
	loaded := nameSet{}
	for _, name := range ordinary.libraries {
		loaded[name[strings.LastIndexByte(name, '/')+1:]] = true
	}
	add("does not load %s", loaded, func(name string) bool {
		return slices.Contains(a.libraries, name) && !slices.Contains(variant.libraries, name)
	})
	return found
}

// toolchainNames come and go with PIE, a static unwinder and the back end's choices, and so mean nothing.
var toolchainNames = strings.Fields(`__tls_get_addr __gcc_personality_v0 __stack_chk_fail _DYNAMIC __TMC_END__ __dso_handle
	memcpy memmove memset memcmp bcmp`)

func isToolchainName(name string) bool {
	return link.IsRuntimeName(name) || strings.HasPrefix(name, "_Unwind_") || strings.HasPrefix(name, "DW.ref.") || slices.Contains(toolchainNames, name)
}

func someOf(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// compareVariant is the safety net of the recorded link: whatever was recorded or repeated wrongly is likely to show
// as a difference in symbols.
func compareVariant(p *linkedProgram, path string, objects objectSymbols) ([]string, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	given := link.ParseCommandLine(p.Link.Args)
	return differences(p.symbols, readLinkage(file), objects, expectedDifferences{given.Has("gc-sections"), given.Values("wrap"), p.libraryNames()}), nil
}

// listDifferences turns the differences of all variants into warnings. Each is given once, for the first variant that
// has it.
func listDifferences(p *linkedProgram, chosen []*traits.Variant, found [][]string) (lines []string) {
	if p.patched {
		lines = append(lines, "no variant has the change that was made to the program's code or data after its link, as by objcopy")
	}
	seen := nameSet{}
	for i, v := range chosen {
		for _, difference := range found[i] {
			if !seen[difference] {
				lines, seen[difference] = append(lines, "the "+v.Name+" variant "+difference), true
			}
		}
	}
	return lines
}

// undefined lists what an object needs of others.
func undefined(symbols []elf.Symbol) (names []string) {
	for _, symbol := range symbols {
		if symbol.Section == elf.SHN_UNDEF {
			names = append(names, symbol.Name)
		}
	}
	return names
}
