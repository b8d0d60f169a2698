package cover

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/sanshift/sanshift/internal/abi"
)

// Binary is the program or one of its libraries. Addresses are as in its file.
type Binary struct {
	Path string
	// Blocks are those that ran, in order. They are QEMU's, so one may begin inside another.
	Blocks []abi.Span

	whole    abi.Span
	segments []elf.ProgHeader
	lines    []stretch
}

// blockTally reads the maps of a program without source, which are sets of blocks.
type blockTally struct {
	table
	paths   func() []string
	modules map[uint64]*Binary
	// known has the counts of each block, by its word.
	known map[uint64][]*count
}

func newBlockTally(paths func() []string) *blockTally {
	return &blockTally{table{files: map[string]*SourceFile{}}, paths, map[uint64]*Binary{}, map[uint64][]*count{}}
}

func (t *blockTally) note(coverage []byte, input int) {
	for chunk := range slices.Chunk(coverage, 8) {
		word := binary.NativeEndian.Uint64(chunk)
		if word == 0 {
			continue
		}
		if _, known := t.known[word]; !known {
			t.learn(word)
		}
		for _, c := range t.known[word] {
			c.note(input)
		}
	}
}

// learn passes over a word that makes no sense, since the program can write to the map.
func (t *blockTally) learn(word uint64) {
	index, size, offset := word>>abi.BlockFileShift-1, word%(1<<abi.BlockFileShift)>>abi.BlockSizeShift, word%(1<<abi.BlockSizeShift)
	t.known[word] = nil
	m := t.modules[index]
	if m == nil {
		paths := t.paths()
		if index >= uint64(len(paths)) || paths[index] == "" {
			return
		}
		m = t.open(paths[index])
		t.modules[index] = m
	}
	for _, s := range m.segments {
		if offset-s.Off < s.Filesz {
			block := abi.Span{Begin: s.Vaddr + offset - s.Off, End: s.Vaddr + offset - s.Off + size}
			m.Blocks, t.known[word] = append(m.Blocks, block), countsIn(m.lines, block)
		}
	}
}

// open gives a module without segments for a file that is gone, or is no ELF file.
func (t *blockTally) open(path string) *Binary {
	m := &Binary{Path: path}
	file, err := elf.Open(path)
	if err != nil {
		return m
	}
	defer file.Close()
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD {
			if m.segments == nil {
				m.whole.Begin = p.Vaddr &^ 0xfff
			}
			m.segments, m.whole.End = append(m.segments, p.ProgHeader), p.Vaddr+p.Memsz
		}
	}
	m.lines = t.readLines(path)
	return m
}

func (t *blockTally) result() Coverage {
	r := t.table.result()
	for _, index := range slices.Sorted(maps.Keys(t.modules)) {
		if m := t.modules[index]; m.Blocks != nil {
			slices.SortFunc(m.Blocks, func(a, b abi.Span) int { return cmp.Or(cmp.Compare(a.Begin, b.Begin), cmp.Compare(a.End, b.End)) })
			r.Modules = append(r.Modules, m)
		}
	}
	return r
}

// drcov writes DynamoRIO's format, in the version that the plugins of Ghidra, IDA and Binary Ninja all read.
// Those go by a module's name, and by each block's distance from its start.
func drcov(modules []*Binary) []byte {
	text := fmt.Appendf(nil, "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count %d\nColumns: id, base, end, entry, checksum, timestamp, path\n", len(modules))
	var blocks []byte
	var free uint64
	for id, m := range modules {
		// Libraries all begin at 0, and are laid out here so that none overlaps another.
		base := max(m.whole.Begin, (free+0xffff)&^0xffff)
		free = base + m.whole.End - m.whole.Begin
		text = fmt.Appendf(text, "%3d, 0x%016x, 0x%016x, 0x0000000000000000, 0x00000000, 0x00000000, %s\n", id, base, free, m.Path)
		for _, b := range m.Blocks {
			blocks = binary.LittleEndian.AppendUint32(blocks, uint32(b.Begin-m.whole.Begin))
			blocks = binary.LittleEndian.AppendUint16(blocks, uint16(b.End-b.Begin))
			blocks = binary.LittleEndian.AppendUint16(blocks, uint16(id))
		}
	}
	return append(fmt.Appendf(text, "BB Table: %d bbs\n", len(blocks)/8), blocks...)
}
