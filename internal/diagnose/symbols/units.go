package symbols

import (
	"cmp"
	"debug/dwarf"
	"math"
	"slices"
)

// span is the addresses from begin up to end, and what they belong to.
type span[T any] struct {
	begin, end uint64
	of         T
}

// spans are sorted. Of those that begin together, the one that was added first comes last.
type spans[T any] []span[T]

// isDropped knows where a linker puts the code that it has left out: at the very beginning, or at the very end.
func isDropped(begin uint64) bool { return begin <= 1 || begin >= math.MaxUint64-1 }

func (s *spans[T]) add(begin, end uint64, of T) {
	if !isDropped(begin) && begin < end {
		*s = append(*s, span[T]{begin, end, of})
	}
}

func (s spans[T]) sort() {
	slices.Reverse(s)
	slices.SortStableFunc(s, func(a, b span[T]) int { return cmp.Compare(a.begin, b.begin) })
}

func (s spans[T]) at(address uint64) (of T) {
	if found := lastUpTo(s, address, func(s *span[T]) uint64 { return s.begin }); found != nil && address < found.end {
		return found.of
	}
	return of
}

// units is a file's debug information.
type units struct {
	file  *mappedFile
	data  *dwarf.Data
	spans spans[*unit]
}

// unit is that of one source file. All but its entry is read at the first look-up.
type unit struct {
	entry  *dwarf.Entry
	isRead bool
	files  []*dwarf.LineFile
	rows   spans[lineRow]
	calls  *calls
}

// lineRow is a place in one of a unit's files.
type lineRow struct {
	file         *dwarf.LineFile
	line, column int32
}

// dataOf reads the sections that name code.
func dataOf(section func(name string) []byte) *dwarf.Data {
	data, err := dwarf.New(section(".debug_abbrev"), nil, nil, section(".debug_info"), section(".debug_line"), nil, section(".debug_ranges"), section(".debug_str"))
	if err != nil {
		return nil
	}
	for _, name := range []string{".debug_addr", ".debug_line_str", ".debug_str_offsets", ".debug_rnglists"} {
		_ = data.AddSection(name, section(name)) // it only keeps them
	}
	return data
}

func readUnits(f *mappedFile) *units {
	all := &units{file: f, data: dataOf(f.section)}
	if all.data == nil {
		return nil
	}
	for reader := all.data.Reader(); ; reader.SkipChildren() {
		entry, err := reader.Next()
		if entry == nil || err != nil {
			break
		}
		u := &unit{entry: entry}
		ranges, _ := all.data.Ranges(entry) // those before a damaged one count
		for _, r := range ranges {
			all.spans.add(r[0], r[1], u)
		}
	}
	all.spans.sort()
	return all
}

func (all *units) at(address uint64, unamended bool) (sources []Location) {
	u := all.spans.at(address)
	if u == nil {
		return nil
	}
	if !u.isRead {
		u.isRead = true
		all.readLines(u)
		u.calls = readCalls(all.data, u.entry.Offset, 0)
		if split := all.splitCalls(u.entry); split != nil {
			u.calls = split
		}
	}
	here := u.rows.at(address)
	place := Location{File: pathOf(here.file), Line: int(here.line), Column: int(here.column)}
	c := u.calls.at(address)
	if c == nil {
		return []Location{place}
	}
	for ; c != nil; c = c.caller {
		name, short, startLine := u.calls.describe(c)
		if u.calls.isAmended && unamended {
			place.Function = short
		} else {
			place.Function, place.StartLine, place.IsAmended = cmp.Or(name, short), startLine, u.calls.isAmended
		}
		sources, place = append(sources, place), Location{Line: c.line, Column: c.column}
		if c.file >= 0 && c.file < len(u.files) {
			place.File = pathOf(u.files[c.file])
		}
	}
	return sources
}

func (all *units) readLines(u *unit) {
	reader, err := all.data.LineReader(u.entry)
	if reader == nil || err != nil {
		return
	}
	var sequence spans[lineRow]
	for last, next := (dwarf.LineEntry{EndSequence: true}), (dwarf.LineEntry{}); reader.Next(&next) == nil; last = next {
		if !last.EndSequence {
			sequence = append(sequence, span[lineRow]{last.Address, next.Address, lineRow{last.File, int32(last.Line), int32(last.Column)}})
		}
		if !next.EndSequence {
			continue
		}
		for _, s := range sequence {
			if !isDropped(sequence[0].begin) {
				u.rows.add(s.begin, s.end, s.of)
			}
		}
		sequence = sequence[:0]
	}
	u.rows.sort()
	u.files = reader.Files()
	all.file.mendPaths(u.entry, u.files)
}

func pathOf(f *dwarf.LineFile) string {
	if f == nil {
		return ""
	}
	return f.Name
}
