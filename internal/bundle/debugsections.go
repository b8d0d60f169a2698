package bundle

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"regexp"
)

// sanitizersEntry is what afl-fuzz takes for the sign of a sanitizer, wherever it stands in a target.
var sanitizersEntry = regexp.MustCompile(`(__[alm]san)_(init)`)

// addDebugSections appends a variant's symbols and debug information to the parent, and has the file's table of sections
// describe those in the place of the parent's own. The kernel reads only the segments. A frame of that variant
// can then be symbolized with the bundle as its module, by any tool and at any time. It returns the file's new size.
func addDebugSections(file *os.File, size int64, variant string) (int64, error) {
	image, err := os.ReadFile(variant)
	if err != nil {
		return 0, err
	}
	var own, theirs elf.Header64
	if err := binary.Read(io.NewSectionReader(file, 0, size), binary.LittleEndian, &own); err != nil {
		return 0, err
	}
	if _, err := binary.Decode(image, binary.LittleEndian, &theirs); err != nil {
		return 0, err
	}
	sections := make([]elf.Section64, theirs.Shnum)
	if _, err := binary.Decode(image[theirs.Shoff:], binary.LittleEndian, sections); err != nil {
		return 0, err
	}
	var added bytes.Buffer
	align := func() uint64 {
		added.Write(make([]byte, -(int(size)+added.Len())&7))
		return uint64(int(size) + added.Len())
	}
	for i := 1; i < len(sections); i++ {
		s := &sections[i]
		// As in a file of debug information, notes stay: perf dies of a build id that has no bytes.
		if (s.Flags&uint64(elf.SHF_ALLOC) != 0 && s.Type != uint32(elf.SHT_NOTE)) || s.Type == uint32(elf.SHT_NOBITS) {
			s.Type, s.Off = uint32(elf.SHT_NOBITS), 0
			continue
		}
		content := image[s.Off:][:s.Size]
		if s.Type == uint32(elf.SHT_STRTAB) {
			content = sanitizersEntry.ReplaceAll(content, []byte("$1.$2"))
		}
		s.Off = align()
		added.Write(content)
	}
	own.Shoff, own.Shnum, own.Shstrndx = align(), theirs.Shnum, theirs.Shstrndx
	_ = binary.Write(&added, binary.LittleEndian, sections) // a buffer takes all
	if _, err := file.Write(added.Bytes()); err != nil {
		return 0, err
	}
	return size + int64(added.Len()), binary.Write(io.NewOffsetWriter(file, 0), binary.LittleEndian, own)
}
