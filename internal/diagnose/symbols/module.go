// Package symbols finds the function, file and line of an address in an ELF file. It needs no LLVM, but reads symbols and DWARF
// by llvm-symbolizer's rules, and is tested against it.
//
// It finds debug files by build id and by debug link, and reads the .dwo files of DWARF 5. Those of DWARF 4, .dwp files and
// -gdwarf64 give only the names in the symbol table. The file is mapped, and each compilation unit is read at its first
// look-up.
package symbols

import (
	"cmp"
	"debug/elf"
	"runtime/debug"
	"slices"
	"sort"
	"strings"
)

// Location is one function that an address lies in; inlining makes several. StartLine is the function's first.
type Location struct {
	Function, File          string
	Line, Column, StartLine int
	// IsAmended is set if its unit has AmendedMark.
	IsAmended bool
}

// AmendedMark is in the name of a unit's compiler if that was asked for line tables alone, and sanshift-cc has had it add the
// first lines and the full names of functions.
const AmendedMark = "+sanshift-first-lines"

// Module is an ELF file, of which only those parts are read that a look-up needs. It is not safe for concurrent use.
type Module struct {
	file    *mappedFile
	symbols []symbol
	units   *units
}

type symbol struct {
	elf.Symbol
	// file is known only of a local one.
	file string
}

// Open gives a module that knows nothing if the file cannot be read.
func Open(path string) *Module {
	m := &Module{}
	guarded(func() {
		if m.file = openFile(path); m.file != nil {
			m.symbols = symbolsOf(m.file.File)
			m.units = readUnits(m.file.debugFile())
		}
	})
	return m
}

// guarded lets a damaged file, or one that is cut short while it is mapped, cost names and not the report.
func guarded(read func()) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	read()
}

// At gives the innermost function first, and at least one, of which nothing may be known.
func (m *Module) At(address uint64) []Location { return m.at(address, false) }

// Unamended is what At would give if nothing had been added to the unit: see AmendedMark.
func (m *Module) Unamended(address uint64) []Location { return m.at(address, true) }

func (m *Module) at(address uint64, unamended bool) (sources []Location) {
	if m.units != nil {
		guarded(func() { sources = m.units.at(address, unamended) })
	}
	if len(sources) == 0 {
		sources = []Location{{}}
	}
	if s := m.symbolAt(address); s != nil {
		outer := &sources[len(sources)-1]
		outer.Function, outer.File = s.Name, cmp.Or(outer.File, s.file)
	}
	for i := range sources {
		sources[i].Function = Demangle(sources[i].Function)
	}
	return sources
}

// Symbol is the name in the table of symbols, as it stands there, of the function around an address.
func (m *Module) Symbol(address uint64) string {
	if s := m.symbolAt(address); s != nil && elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Size != 0 {
		return s.Name
	}
	return ""
}

// symbolAt takes one without a size to reach the next.
func (m *Module) symbolAt(address uint64) *symbol {
	s := lastUpTo(m.symbols, address, func(s *symbol) uint64 { return s.Value })
	if s == nil || (s.Size != 0 && address-s.Value >= s.Size) {
		return nil
	}
	return s
}

// lastUpTo searches a sorted list for the last entry that begins at the address or before.
func lastUpTo[T any](all []T, address uint64, begin func(*T) uint64) *T {
	after := sort.Search(len(all), func(i int) bool { return begin(&all[i]) > address })
	if after == 0 {
		return nil
	}
	return &all[after-1]
}

// symbolsOf sorts them so that the last of an address is the largest, and among equals the table's last.
func symbolsOf(f *elf.File) (all []symbol) {
	table, _ := f.Symbols() // there may be none
	if len(table) == 0 {
		table, _ = f.DynamicSymbols()
	}
	file := ""
	for _, s := range table {
		kind := elf.ST_TYPE(s.Info)
		switch {
		case kind == elf.STT_FILE:
			file = s.Name
		case s.Section == elf.SHN_UNDEF || int(s.Section) >= len(f.Sections) || f.Sections[s.Section].Flags&elf.SHF_ALLOC == 0:
		case kind == elf.STT_NOTYPE && (s.Name == "" || strings.HasPrefix(s.Name, "$")): // ARM marks code and data so
		case kind == elf.STT_NOTYPE || kind == elf.STT_FUNC || kind == elf.STT_OBJECT || kind == elf.STT_GNU_IFUNC:
			if f.Machine == elf.EM_ARM && kind == elf.STT_FUNC {
				s.Value &^= 1 // the sign of Thumb code
			}
			all = append(all, symbol{Symbol: s})
			if elf.ST_BIND(s.Info) == elf.STB_LOCAL {
				all[len(all)-1].file = file
			}
		}
	}
	slices.SortStableFunc(all, func(a, b symbol) int { return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(a.Size, b.Size)) })
	return all
}

// Start finds where the function around an address begins, in a file without symbols too. It reads
// the sorted table by which an unwinder finds functions, in the one encoding that linkers write.
func (m *Module) Start(address uint64) (start uint64) {
	const usualHead, headSize, entrySize = "\x01\x1b\x03\x3b", 12, 8
	start = address
	if m.file == nil {
		return start
	}
	guarded(func() {
		table := m.file.section(".eh_frame_hdr")
		if !strings.HasPrefix(string(table[:min(len(table), headSize)]), usualHead) {
			return
		}
		base := m.file.Section(".eh_frame_hdr").Addr
		begin := func(i int) uint64 { return base + uint64(int32(m.file.ByteOrder.Uint32(table[headSize+i*entrySize:]))) }
		if after := sort.Search((len(table)-headSize)/entrySize, func(i int) bool { return begin(i) > address }); after > 0 {
			start = begin(after - 1)
		}
	})
	return start
}
