package emulator

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// Firmware often has its table of sections cut off, since the loader goes by program headers alone. debug/elf and the
// linker go by sections, so they get a copy with those that the dynamic segment tells of.

// readELF gives a file as debug/elf can read it. If that took new sections, it also gives the bytes with them.
func readELF(path string) (file *elf.File, restored []byte, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	if file, err = elf.NewFile(bytes.NewReader(content)); err == nil && len(file.Sections) > 1 {
		return file, nil, nil
	}
	if err := setSectionTable(content, 0, 0); err != nil {
		return nil, nil, err
	}
	if file, err = elf.NewFile(bytes.NewReader(content)); err != nil {
		return nil, nil, err
	}
	sections := dynamicSections(file, content)
	content = append(content, make([]byte, -len(content)&7)...)
	err = setSectionTable(content, len(content), len(sections))
	for _, s := range sections {
		var header any = s
		if file.Class == elf.ELFCLASS32 {
			header = elf.Section32{Type: s.Type, Flags: uint32(s.Flags), Addr: uint32(s.Addr), Off: uint32(s.Off), Size: uint32(s.Size), Link: s.Link, Info: s.Info, Entsize: uint32(s.Entsize)}
		}
		content, _ = binary.Append(content, binary.LittleEndian, header) // its size is fixed
	}
	if err == nil {
		file, err = elf.NewFile(bytes.NewReader(content))
	}
	return file, content, err
}

// setSectionTable writes into the file's header where its sections are listed. They have no names.
func setSectionTable(content []byte, offset, count int) error {
	// Where e_shoff and e_shentsize lie. The second is followed by e_shnum and e_shstrndx.
	const offset32, sizes32, offset64, sizes64 = 0x20, 0x2e, 0x28, 0x3a
	if len(content) < binary.Size(elf.Header64{}) {
		return errors.New("it is too short for an ELF file")
	}
	order, sizes, entry := binary.LittleEndian, content[sizes64:], binary.Size(elf.Section64{})
	if elf.Class(content[elf.EI_CLASS]) == elf.ELFCLASS32 {
		sizes, entry = content[sizes32:], binary.Size(elf.Section32{})
		order.PutUint32(content[offset32:], uint32(offset))
	} else {
		order.PutUint64(content[offset64:], uint64(offset))
	}
	order.PutUint16(sizes, uint16(entry))
	order.PutUint16(sizes[2:], uint16(count))
	order.PutUint16(sizes[4:], 0)
	return nil
}

// tableTags are those whose value is the address of a table.
var tableTags = []elf.DynTag{elf.DT_HASH, elf.DT_GNU_HASH, elf.DT_STRTAB, elf.DT_SYMTAB, elf.DT_VERSYM, elf.DT_VERDEF, elf.DT_VERNEED, elf.DT_REL, elf.DT_RELA, elf.DT_JMPREL}

// dynamicSegment has the values of a file's dynamic tags.
type dynamicSegment struct {
	file   *elf.File
	values map[elf.DynTag]uint64
}

// table makes a section of the one that a tag points to. Few state their size, so it reaches to the next.
func (d dynamicSegment) table(tag elf.DynTag, kind elf.SectionType) elf.Section64 {
	address := d.values[tag]
	for _, p := range d.file.Progs {
		if end := p.Vaddr + p.Filesz; p.Type == elf.PT_LOAD && address != 0 && p.Vaddr <= address && address < end {
			for _, other := range tableTags {
				if d.values[other] > address {
					end = min(end, d.values[other])
				}
			}
			return elf.Section64{Type: uint32(kind), Flags: uint64(elf.SHF_ALLOC), Addr: address, Off: p.Off + address - p.Vaddr, Size: end - address}
		}
	}
	return elf.Section64{}
}

func dynamicSections(file *elf.File, content []byte) []elf.Section64 {
	const stringsAt, symbolsAt = 1, 2
	word, symbolSize := uint64(8), uint64(elf.Sym64Size)
	if file.Class == elf.ELFCLASS32 {
		word, symbolSize = 4, elf.Sym32Size
	}
	number := func(at, size uint64) uint64 {
		var raw [8]byte
		copy(raw[:size], content[min(at, uint64(len(content))):])
		return binary.LittleEndian.Uint64(raw[:])
	}
	i := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_DYNAMIC })
	if i < 0 {
		return []elf.Section64{{}}
	}
	segment, d := file.Progs[i], dynamicSegment{file, map[elf.DynTag]uint64{}}
	tags := elf.Section64{Type: uint32(elf.SHT_DYNAMIC), Flags: uint64(elf.SHF_ALLOC), Addr: segment.Vaddr, Off: segment.Off, Link: stringsAt, Entsize: 2 * word}
	for ; tags.Size < segment.Filesz && number(tags.Off+tags.Size, word) != uint64(elf.DT_NULL); tags.Size += tags.Entsize {
		d.values[elf.DynTag(number(tags.Off+tags.Size, word))] = number(tags.Off+tags.Size+word, word)
	}
	texts, symbols := d.table(elf.DT_STRTAB, elf.SHT_STRTAB), d.table(elf.DT_SYMTAB, elf.SHT_DYNSYM)
	count := symbols.Size / symbolSize
	if hashes := d.table(elf.DT_HASH, elf.SHT_HASH); hashes.Size != 0 { // its second word counts the symbols
		count = min(count, number(hashes.Off+4, 4))
	}
	texts.Size = min(texts.Size, d.values[elf.DT_STRSZ])
	symbols.Size, symbols.Entsize, symbols.Link, symbols.Info = count*symbolSize, symbolSize, stringsAt, 1
	// The linker wants to know where the local symbols end. Their binding is the upper half of st_info.
	for info := symbols.Off + 4 + 2*(8-word); uint64(symbols.Info) < count && number(info+uint64(symbols.Info)*symbolSize, 1)>>4 == uint64(elf.STB_LOCAL); {
		symbols.Info++
	}
	versions, defined, needed := d.table(elf.DT_VERSYM, elf.SHT_GNU_VERSYM), d.table(elf.DT_VERDEF, elf.SHT_GNU_VERDEF), d.table(elf.DT_VERNEED, elf.SHT_GNU_VERNEED)
	versions.Size, versions.Entsize, versions.Link = min(versions.Size, 2*count), 2, symbolsAt
	defined.Link, defined.Info = stringsAt, uint32(d.values[elf.DT_VERDEFNUM])
	needed.Link, needed.Info = stringsAt, uint32(d.values[elf.DT_VERNEEDNUM])
	return []elf.Section64{{}, texts, symbols, tags, versions, defined, needed}
}

// linkable gives the path under which the linker can read a library. A copy keeps the library's name.
func (b *unfinishedBundle) linkable(path string) (string, error) {
	_, restored, err := readELF(path)
	if restored == nil || err != nil {
		return path, err
	}
	copied := filepath.Join(b.scratch, "with-sections", filepath.Base(path))
	return copied, errors.Join(os.MkdirAll(filepath.Dir(copied), 0o700), os.WriteFile(copied, restored, 0o600))
}
