package clangplug

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// The linker joins this section of every object, so a program carries the
// records of exactly what went into it. A record is a line "sanshift1 KIND SIZE"
// and that many bytes.
const (
	recordSection = ".sanshift"
	recordMagic   = "sanshift1"
)

// The kinds of record. An oracle's object follows its bitcode, under the oracle's name.
const (
	bitcodeRecord = "bitcode"
	objectRecord  = "object" // an object that another compiler or the assembler made
	memberRecord  = "member" // the same, from an archive: linked only if needed
	linkRecord    = "link"   // a linkPlan, as JSON
	nameRecord    = "name"   // of the object or member that follows
	// A foreign object takes this into a variant, which thus tells the members that were linked. It is a bundle.Part, as JSON.
	uncheckedRecord = "unchecked"
)

type record struct {
	kind    string
	content []byte
}

func parseRecords(section []byte) (records []record, err error) {
	for section = bytes.TrimLeft(section, "\x00"); len(section) > 0; section = bytes.TrimLeft(section, "\x00") {
		line, rest, _ := bytes.Cut(section, []byte("\n"))
		words := strings.Fields(string(line[:min(len(line), 64)]))
		if len(words) != 3 || words[0] != recordMagic {
			return nil, errors.New("its bitcode is damaged, or from another release of sanshift")
		}
		size, err := strconv.Atoi(words[2])
		if err != nil || size < 0 || size > len(rest) {
			return nil, errors.New("its bitcode is cut short")
		}
		records = append(records, record{words[1], rest[:size]})
		section = rest[size:]
	}
	return records, nil
}

func formatRecords(records ...record) (section []byte) {
	for _, r := range records {
		section = append(fmt.Appendf(section, "%s %s %d\n", recordMagic, r.kind, len(r.content)), r.content...)
	}
	return section
}

func readRecords(file *elf.File) ([]record, error) {
	var all []byte
	for _, section := range file.Sections {
		if section.Name == recordSection {
			data, err := section.Data()
			if err != nil {
				return nil, err
			}
			all = append(all, data...)
		}
	}
	return parseRecords(all)
}

// recordObject is an ELF object that holds nothing but the records.
func recordObject(records []record) []byte {
	const names = "\x00" + recordSection + "\x00.note.GNU-stack\x00.shstrtab\x00"
	content := formatRecords(records...)
	sections := make([]elf.Section64, 4)
	headerSize, sectionSize := binary.Size(elf.Header64{}), binary.Size(sections[0])
	offset := uint64(headerSize + len(sections)*sectionSize)
	describe := func(name string, kind elf.SectionType, size int) elf.Section64 {
		offset += uint64(size)
		return elf.Section64{Name: uint32(strings.Index(names, name)), Type: uint32(kind), Off: offset - uint64(size), Size: uint64(size), Addralign: 1}
	}
	sections[1] = describe(recordSection, elf.SHT_PROGBITS, len(content))
	sections[2] = describe(".note.GNU-stack", elf.SHT_PROGBITS, 0)
	sections[3] = describe(".shstrtab", elf.SHT_STRTAB, len(names))
	header := elf.Header64{
		Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_REL), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
		Shoff: uint64(headerSize), Ehsize: uint16(headerSize), Shentsize: uint16(sectionSize), Shnum: 4, Shstrndx: 3,
	}
	// Neither can fail: both values have a fixed size.
	object, _ := binary.Append(nil, binary.LittleEndian, header)
	object, _ = binary.Append(object, binary.LittleEndian, sections)
	return append(append(object, content...), names...)
}
