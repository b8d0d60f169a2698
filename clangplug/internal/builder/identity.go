package builder

import (
	"debug/elf"
	"maps"
	"regexp"
	"slices"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/internal/bundle/target"
)

// addedSymbol matches what the compiler and our pass add to any program, and so says nothing of this one.
var addedSymbol = regexp.MustCompile(`^$|\.|^_[^Z]|^sanshift_|^GCC_`)

// identify tells this program from others by the object that defines its entry function. The objects are one
// variant's.
func identify(p *linkedProgram, objects map[string]string) target.Program {
	entry := "main"
	if p.hasDriver {
		entry = "LLVMFuzzerTestOneInput"
	}
	for _, path := range slices.Sorted(maps.Values(objects)) {
		if source, names, ok := entryObject(path, entry); ok {
			return target.NewProgram(p.path, source, names)
		}
	}
	return target.NewProgram(p.path, "", nil) // another compiler has built the entry
}

// entryObject gives an object's source and symbols, if it defines the entry.
func entryObject(path, entry string) (source string, names []string, ok bool) {
	for _, s := range files.SymbolsOf(path) {
		switch {
		case elf.ST_TYPE(s.Info) == elf.STT_FILE:
			source = s.Name
		case s.Name == entry:
			ok = s.Section != elf.SHN_UNDEF
		case !addedSymbol.MatchString(s.Name):
			names = append(names, s.Name)
		}
	}
	return source, names, ok
}
