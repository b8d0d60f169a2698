package emulator

import (
	"bytes"
	"cmp"
	"debug/elf"
	"io"
	"regexp"
	"slices"

	"github.com/sanshift/sanshift/internal/bundle/notes"
)

// maxStrings leaves most of a dictionary to the numbers, which are known to be compared.
const maxStrings = 384

// comparers spell the numbers that a processor's code compares with.
var comparers = map[elf.Machine]func(code []byte) []string{elf.EM_X86_64: comparedOnX86, elf.EM_AARCH64: comparedOnAArch64, elf.EM_ARM: comparedOnARM}

func dictionary(file *elf.File) []byte {
	numbers := comparers[file.Machine](contentOf(file, ".text", elf.PF_X))
	return notes.Dictionary(append(numbers, keywords(contentOf(file, ".rodata", elf.PF_R))...))
}

// contentOf falls back on the constant segments, since firmware often has its sections cut off.
func contentOf(file *elf.File, section string, flag elf.ProgFlag) (content []byte) {
	if s := file.Section(section); s != nil {
		content, _ = s.Data() // a dictionary is only a help
		return content
	}
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&(flag|elf.PF_W) == flag {
			segment, _ := io.ReadAll(p.Open())
			content = append(content, segment...)
		}
	}
	return content
}

var (
	keyword = regexp.MustCompile(`^[ -~]{3,32}(\r?\n)?$`)
	// Formats, sentences, paths of sources and of the system, and options.
	message = regexp.MustCompile(`%[-0-9.*lzh]*[sduxcfp]|\S \S+ \S|\.(c|cc|cpp|h)$|^/(usr|etc|dev|proc|lib)|^--`)
)

// keywords picks the strings that an input may have to hold: the shortest that look like no message.
func keywords(constants []byte) (words []string) {
	for text := range bytes.SplitSeq(constants, []byte{0}) {
		// What lies before a string need not end with a 0.
		start := len(text)
		for start > 0 && (text[start-1] >= ' ' && text[start-1] <= '~' || text[start-1] == '\r' || text[start-1] == '\n') {
			start--
		}
		if word := text[start:]; keyword.Match(word) && !message.Match(word) && (start == 0 || len(word) > 5) {
			words = append(words, string(word))
		}
	}
	slices.SortFunc(words, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	words = slices.Compact(words)
	return words[:min(len(words), maxStrings)]
}
