package cover

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/hex"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/notes"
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

// debugFiles lists where a stripped file's debug information may have been put.
func debugFiles(file *elf.File, path string) (paths []string) {
	content := func(name string) (data []byte) {
		if s := file.Section(name); s != nil {
			data, _ = s.Data() // the blocks do without
		}
		return data
	}
	const noteHead = 16
	if id := content(".note.gnu.build-id"); len(id) > noteHead+1 {
		paths = append(paths, "/usr/lib/debug/.build-id/"+hex.EncodeToString(id[noteHead:noteHead+1])+"/"+hex.EncodeToString(id[noteHead+1:])+".debug")
	}
	if name, _, _ := strings.Cut(string(content(".gnu_debuglink")), "\x00"); name != "" {
		paths = append(paths, filepath.Join(filepath.Dir(path), name), filepath.Join(filepath.Dir(path), ".debug", name))
	}
	return paths
}

// readLines adds a module's sources to the table, if it has debug information.
func (t *table) readLines(file *elf.File, path string) (all []stretch) {
	for _, other := range append([]string{path}, debugFiles(file, path)...) {
		if described, err := elf.Open(other); err == nil {
			all = t.linesOf(described, bundle.SourceOf(path).Modified)
			described.Close()
			if all != nil {
				break
			}
		}
	}
	slices.SortFunc(all, func(a, b stretch) int { return cmp.Compare(a.Begin, b.Begin) })
	return all
}

func (t *table) linesOf(file *elf.File, built int64) (all []stretch) {
	info, err := file.DWARF()
	if err != nil {
		return nil
	}
	starts := map[uint64]string{}
	symbols, _ := file.Symbols() // without them there are only lines
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && file.Machine == elf.EM_ARM {
			starts[s.Value&^1] = s.Name
		} else if elf.ST_TYPE(s.Info) == elf.STT_FUNC {
			starts[s.Value] = s.Name
		}
	}
	for units := info.Reader(); ; units.SkipChildren() {
		unit, err := units.Next()
		if unit == nil || err != nil {
			return all
		}
		if rows, err := info.LineReader(unit); rows != nil && err == nil {
			all = append(all, t.stretchesOf(rows, starts, built)...)
		}
	}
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
