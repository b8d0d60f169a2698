package builder

import (
	"cmp"
	"debug/elf"
	"encoding/json"
	"slices"

	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/notes"
)

// functionCounts counts the checked and unchecked functions of each source file and object in a program or library,
// which must have been linked for the inspecting variant.
func functionCounts(path string, file *elf.File, modules []notes.FunctionCount) (parts []bundle.Part, err error) {
	for _, m := range modules {
		parts = append(parts, bundle.Part{Name: m.Source, Checked: m.Checked, Unchecked: m.Unchecked, Cause: bundle.OptedOut})
	}
	embedded, err := link.ReadEmbedded(path, file)
	for _, text := range embedded.Unchecked {
		parts = append(parts, bundle.Part{})
		if err := json.Unmarshal(text, &parts[len(parts)-1]); err != nil {
			return nil, err
		}
	}
	return parts, err
}

// markUnchecked adds a record to an object without checks, from which functionCounts later learns that it was linked.
func markUnchecked(path string, o *link.LinkedObject) error {
	object, err := elf.Open(path)
	if err != nil {
		Warnf("%s gets no checks, being another compiler's bitcode: compile it with sanshift-cc", o.Title())
		return nil //nolint:nilerr // only a linker can read it
	}
	defer object.Close()
	symbols, _ := object.Symbols()
	source := ""
	if i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return elf.ST_TYPE(s.Info) == elf.STT_FILE }); i >= 0 {
		source = symbols[i].Name
	}
	if isHarnessSupport(source, symbols) {
		return nil
	}
	cause := bundle.ForeignObject
	if o.Changed != "" {
		cause = bundle.ChangedObject
	}
	// An object has no name if another compiler has linked the program.
	part, err := json.Marshal(bundle.Part{Name: cmp.Or(o.Title(), source, "an object"), Unchecked: countFunctions(object), Cause: cause})
	if err != nil {
		return err
	}
	return link.AddUnchecked(path, part)
}

// countFunctions counts the distinct addresses of a file's function symbols. Code without symbols counts as one
// function.
func countFunctions(file *elf.File) int {
	symbols, _ := file.Symbols()
	if file.Type == elf.ET_DYN { // its own table would add the start files' functions
		symbols, _ = file.DynamicSymbols()
	}
	isCode := func(s *elf.Section) bool { return s.Flags&elf.SHF_EXECINSTR != 0 && s.Size > 0 }
	starts := map[[2]uint64]bool{}
	for _, s := range symbols {
		// Assembly often leaves out a function's type.
		named := elf.ST_TYPE(s.Info) == elf.STT_FUNC || elf.ST_BIND(s.Info) != elf.STB_LOCAL
		if named && int(s.Section) < len(file.Sections) && isCode(file.Sections[s.Section]) {
			starts[[2]uint64{uint64(s.Section), s.Value}] = true
		}
	}
	if len(starts) == 0 && slices.ContainsFunc(file.Sections, isCode) {
		return 1
	}
	return len(starts)
}

// libraryWithoutBitcode counts a library that sanshift-cc linked but whose records were stripped. All its exported
// functions are taken to be checked.
func (p *linkedProgram) libraryWithoutBitcode(name string) bundle.Part {
	part := bundle.Part{Name: name}
	if file, err := elf.Open(p.libraries[name]); err == nil {
		defer file.Close()
		part.Checked = countFunctions(file)
	}
	return part
}
