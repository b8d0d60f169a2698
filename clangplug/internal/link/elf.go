package link

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// appendSection adds a section that is not loaded to an ELF file of any type. Nothing in the file moves: the content,
// the section names and the section table are written at its end.
func appendSection(path, name string, flags elf.SectionFlag, content []byte) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	header, sections, err := readSectionTable(io.NewSectionReader(file, 0, end))
	if err != nil {
		return fmt.Errorf("%s is no ELF file for a 64-bit processor (%w): build it for x86_64", path, err)
	}
	table := &sections[namesIndex(header, sections)]
	names, err := io.ReadAll(io.NewSectionReader(file, int64(table.Off), int64(table.Size)))
	if err != nil {
		return err
	}
	added := elf.Section64{Name: uint32(len(names)), Type: uint32(elf.SHT_PROGBITS), Flags: uint64(flags), Off: uint64(end), Size: uint64(len(content)), Addralign: 1}
	names = append(names, name+"\x00"...)
	table.Off, table.Size = added.Off+added.Size, uint64(len(names))
	sections = append(sections, added)
	header.Shoff, header.Shnum = (table.Off+table.Size+7)&^7, uint16(len(sections))
	if len(sections) >= int(elf.SHN_LORESERVE) {
		header.Shnum, sections[0].Size = 0, uint64(len(sections))
	}
	padding := make([]byte, header.Shoff-added.Off-added.Size-uint64(len(names)))
	_, err = io.Copy(file, io.MultiReader(bytes.NewReader(content), bytes.NewReader(names), bytes.NewReader(padding)))
	return errors.Join(err, binary.Write(file, binary.LittleEndian, sections), binary.Write(io.NewOffsetWriter(file, 0), binary.LittleEndian, header))
}

func readSectionTable(file *io.SectionReader) (header elf.Header64, sections []elf.Section64, err error) {
	// This also copes with a count of sections that is too large for the header.
	parsed, err := elf.NewFile(file)
	if err != nil {
		return header, nil, err
	}
	if parsed.Class != elf.ELFCLASS64 || parsed.Data != elf.ELFDATA2LSB || len(parsed.Sections) == 0 {
		return header, nil, errors.New("no table of sections")
	}
	if err := binary.Read(file, binary.LittleEndian, &header); err != nil {
		return header, nil, err
	}
	sections = make([]elf.Section64, len(parsed.Sections))
	return header, sections, binary.Read(io.NewSectionReader(file, int64(header.Shoff), file.Size()), binary.LittleEndian, sections)
}

// namesIndex tells which section holds the sections' names.
func namesIndex(header elf.Header64, sections []elf.Section64) int {
	if header.Shstrndx == uint16(elf.SHN_XINDEX) {
		return int(sections[0].Link)
	}
	return int(header.Shstrndx)
}

// joinedSections concatenates all sections of that name.
func joinedSections(file *elf.File, name string) (all []byte, err error) {
	for _, section := range file.Sections {
		if section.Name == name {
			data, err := section.Data()
			if err != nil {
				return nil, err
			}
			all = append(all, data...)
		}
	}
	return all, nil
}

// withOrigin expands $ORIGIN as the dynamic loader does.
func withOrigin(text, origin string) string {
	return strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin).Replace(text)
}

// RunPath lists the folders of DT_RPATH and DT_RUNPATH, with the origin in the place of $ORIGIN.
func RunPath(file *elf.File, origin string) []string {
	old, _ := file.DynString(elf.DT_RPATH)
	current, _ := file.DynString(elf.DT_RUNPATH)
	return filepath.SplitList(withOrigin(strings.Join(append(old, current...), ":"), origin))
}

// Soname is empty for a library that has none.
func Soname(file *elf.File) string {
	names, _ := file.DynString(elf.DT_SONAME)
	return cmp.Or(names...)
}
