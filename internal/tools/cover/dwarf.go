package cover

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"slices"
	"sort"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/notes"
	"github.com/sanshift/sanshift/internal/diagnose/symbols"
)

// stretch is the code of one row of a table of lines.
type stretch struct {
	abi.Span
	counts []*count
}

// countsIn takes stretches that are in order.
func countsIn(all []stretch, block abi.Span) (counts []*count) {
	for i := sort.Search(len(all), func(i int) bool { return all[i].End > block.Begin }); i < len(all) && all[i].Begin < block.End; i++ {
		counts = append(counts, all[i].counts...)
	}
	return counts
}

// readLines adds a module's sources to the table, if it has debug information.
func (t *table) readLines(path string) (all []stretch) {
	var starts map[uint64]string
	built := bundle.SourceOf(path).Modified
	symbols.EachLineTable(path, func(file *elf.File, rows *dwarf.LineReader) {
		if starts == nil {
			starts = functionStarts(file)
		}
		all = append(all, t.stretchesOf(rows, starts, built)...)
	})
	slices.SortFunc(all, func(a, b stretch) int { return cmp.Compare(a.Begin, b.Begin) })
	return all
}

func functionStarts(file *elf.File) map[uint64]string {
	starts := map[uint64]string{}
	all, _ := file.Symbols() // without them there are only lines
	for _, s := range all {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && file.Machine == elf.EM_ARM {
			starts[s.Value&^1] = s.Name
		} else if elf.ST_TYPE(s.Info) == elf.STT_FUNC {
			starts[s.Value] = s.Name
		}
	}
	return starts
}

// stretchesOf takes each function out of the starts as it meets that.
func (t *table) stretchesOf(rows *dwarf.LineReader, starts map[uint64]string, built int64) (all []stretch) {
	var row, last dwarf.LineEntry
	var counts []*count // of all rows at the last address
	dropped := false
	for last.EndSequence = true; rows.Next(&row) == nil; last = row {
		if last.EndSequence { // code that the linker has left out begins at 0
			dropped = row.Address == 0
		} else if row.Address > last.Address && counts != nil {
			all, counts = append(all, stretch{abi.Span{Begin: last.Address, End: row.Address}, counts}), nil
		}
		if row.EndSequence {
			counts = nil
		}
		if row.EndSequence || dropped || row.File == nil || row.Line == 0 || !row.IsStmt {
			continue
		}
		_, known := t.files[row.File.Name]
		f := t.file(row.File.Name)
		if f == nil {
			continue
		}
		counts = append(counts, countFor(f.Lines, row.Line))
		if !known {
			f.Changed = f.hasChanged(built)
		}
		if name := starts[row.Address]; name != "" {
			delete(starts, row.Address)
			counts = append(counts, countFor(f.Functions, notes.SourceFunction{Path: f.Path, Name: name, Line: row.Line}))
		}
	}
	return all
}
