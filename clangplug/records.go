package clangplug

import (
	"bytes"
	"debug/elf"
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
	bitcodeRecord   = "bitcode"
	releaseRecord   = "llvm"      // the major release that compiled the last bitcode
	assemblerRecord = "assembler" // the flags for the assembly in the last bitcode, one to a line
	includedRecord  = "included"  // a file that this assembly reads: its path, a zero and its content
	objectRecord    = "object"    // an object that is linked as it is
	memberRecord    = "member"    // the same, but only if needed
	planRecord      = "plan"      // a linkPlan, as JSON
	outlineRecord   = "link"      // a linkOutline, as JSON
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
	section, err := joinedSections(file, recordSection)
	if err != nil {
		return nil, err
	}
	return parseRecords(section)
}
