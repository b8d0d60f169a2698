package link

import (
	"context"
	"debug/elf"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// SymbolEdit is a change to one symbol of an object. Fields that are empty stay as they were.
type SymbolEdit struct {
	Name       string `json:"name"`
	NewName    string `json:"new_name,omitempty"`
	Bind       string `json:"bind,omitempty"`
	Visibility string `json:"visibility,omitempty"`
}

// The values of Bind and Visibility are parts of llvm-objcopy's flags.
var (
	bindWords       = map[elf.SymBind]string{elf.STB_LOCAL: "localize", elf.STB_GLOBAL: "globalize", elf.STB_WEAK: "weaken"}
	visibilityWords = map[elf.SymVis]string{elf.STV_DEFAULT: "default", elf.STV_INTERNAL: "internal", elf.STV_HIDDEN: "hidden", elf.STV_PROTECTED: "protected"}
)

// addEdit appends the edit that turns the old symbol into the new one, unless a link could not tell them apart.
func addEdit(edits []SymbolEdit, old, now symbolEntry) []SymbolEdit {
	edit := SymbolEdit{Name: old.Name}
	if now.Name != old.Name {
		edit.NewName = now.Name
	}
	if now.Bind != old.Bind {
		edit.Bind = bindWords[now.Bind]
	}
	if now.Visibility != old.Visibility && now.Bind != elf.STB_LOCAL {
		edit.Visibility = visibilityWords[now.Visibility]
	}
	// The ordinary object defines the sanitizer's functions as weak no-ops. A variant must reach the real ones, so
	// edits to those are dropped.
	isStub := IsRuntimeName(old.Name) && old.Bind == elf.STB_WEAK && old.Visibility == elf.STV_HIDDEN
	if edit == (SymbolEdit{Name: old.Name}) || isStub || (old.Bind == elf.STB_LOCAL && now.Bind == elf.STB_LOCAL) {
		return edits
	}
	return append(edits, edit)
}

// IsRuntimeName reports whether a symbol belongs to a sanitizer, to AFL++ or to us.
func IsRuntimeName(name string) bool {
	return slices.ContainsFunc([]string{"__asan_", "__lsan_", "__sanitizer_", "__afl_", "__sanshift_"}, func(start string) bool { return strings.HasPrefix(name, start) })
}

// editsByLocation finds the edits to an object whose code and data are unchanged. If edits cannot explain the
// difference, changed says why.
func editsByLocation(old, now []symbolEntry) (edits []SymbolEdit, changed string) {
	left := map[string][]symbolEntry{}
	for _, symbol := range now {
		left[symbol.Location] = append(left[symbol.Location], symbol)
	}
	take := func(location string, i int) symbolEntry {
		symbol := left[location][i]
		left[location] = slices.Delete(left[location], i, i+1)
		return symbol
	}
	// Aliases share a location, so those that have kept their names are paired first.
	var renamed []symbolEntry
	for _, symbol := range old {
		if i := slices.IndexFunc(left[symbol.Location], func(s symbolEntry) bool { return s.Name == symbol.Name }); i >= 0 {
			edits = addEdit(edits, symbol, take(symbol.Location, i))
		} else {
			renamed = append(renamed, symbol)
		}
	}
	for _, symbol := range renamed {
		switch {
		case len(left[symbol.Location]) > 0:
			edits = addEdit(edits, symbol, take(symbol.Location, 0))
		case symbol.Undefined:
			return nil, "it no longer refers to " + symbol.Name
		default: // to other objects, a stripped symbol is a local one
			edits = addEdit(edits, symbol, symbolEntry{Name: symbol.Name})
		}
	}
	for _, symbol := range now {
		if symbol.Bind != elf.STB_LOCAL && slices.Contains(left[symbol.Location], symbol) {
			return nil, "it has gained the symbol " + symbol.Name
		}
	}
	return edits, ""
}

// editsByName finds the edits to an object that a plain `ld -r` has made of several pieces. Locations have moved
// there, so symbols are matched by name, and a renamed one cannot be told from new code.
func editsByName(pieces []fingerprint, now []symbolEntry) (edits []SymbolEdit, changed string) {
	joined, sources := map[string]symbolEntry{}, map[string]bool{}
	var names []string
	for _, piece := range pieces {
		for _, symbol := range piece.Symbols {
			first, seen := joined[symbol.Name]
			switch {
			case symbol.Location == sourceLocation:
				sources[symbol.Name] = true
			case symbol.Bind == elf.STB_LOCAL:
			case !seen:
				joined[symbol.Name], names = symbol, append(names, symbol.Name)
			case strength(first) == strongDefinition && strength(symbol) == strongDefinition:
				return nil, "two of its parts define " + symbol.Name
			case strength(symbol) > strength(first):
				joined[symbol.Name] = symbol
			}
		}
	}
	present := map[string]symbolEntry{}
	for _, symbol := range now {
		old, known := joined[symbol.Name]
		switch {
		case symbol.Location == sourceLocation && !sources[symbol.Name]:
			return nil, "it holds " + symbol.Name + ", which has no bitcode"
		case symbol.Bind == elf.STB_LOCAL:
		case !known || old.Undefined != symbol.Undefined:
			return nil, "it has gained the symbol " + symbol.Name
		default:
			present[symbol.Name] = symbol
		}
	}
	for _, name := range names {
		symbol, stays := present[name]
		if !stays && joined[name].Undefined {
			return nil, "it no longer refers to " + name
		}
		symbol.Name = name
		edits = addEdit(edits, joined[name], symbol)
	}
	return edits, ""
}

const strongDefinition = 3

// strength ranks the symbols of one name as a linker does: defined over undefined, and then strong over weak.
func strength(s symbolEntry) (rank int) {
	if !s.Undefined {
		rank += 2
	}
	if s.Bind != elf.STB_WEAK {
		rank++
	}
	return rank
}

// ObjcopyFlags are llvm-objcopy's flags for the edits. They also edit the symbols that ASan's pass derives from each
// name.
func ObjcopyFlags(edits []SymbolEdit) (flags []string) {
	for _, edit := range edits {
		for _, prefix := range []string{"", "__odr_asan_gen_"} {
			if edit.NewName != "" {
				flags = append(flags, "--redefine-sym="+prefix+edit.Name+"="+prefix+edit.NewName)
			}
			if edit.Bind != "" {
				flags = append(flags, "--"+edit.Bind+"-symbol="+prefix+edit.Name)
			}
			if edit.Visibility != "" {
				flags = append(flags, "--set-symbol-visibility="+prefix+edit.Name+"="+edit.Visibility)
			}
		}
		if edit.NewName != "" && slices.Contains([]string{"memcpy", "memmove", "memset"}, edit.Name) {
			flags = append(flags, "--redefine-sym=__asan_"+edit.Name+"="+edit.NewName)
		}
	}
	return flags
}

// ApplyEdits returns the path of an edited copy of an object, or the object's own if there are no edits.
func ApplyEdits(ctx context.Context, llvm *toolchain.Toolchain, path string, edits []SymbolEdit, scratch string) (string, error) {
	if len(edits) == 0 {
		return path, nil
	}
	out, err := files.WriteTemp(scratch, "*.o", nil)
	if err != nil {
		return "", err
	}
	flags, err := files.ViaResponseFile(scratch, ObjcopyFlags(edits))
	if err != nil {
		return "", err
	}
	return out, llvm.Run(ctx, "llvm-objcopy", append(flags, path, out)...)
}
