package link

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"regexp"
	"strconv"
)

// The linker joins this section of every object, so a program carries the
// records of exactly what went into it. A record is a line "sanshift2 KIND SIZE"
// and that many bytes.
const (
	RecordSection = ".sanshift"
	// recordMagic ends in the format's version. Raise that, here and in pass/embed.cpp, whenever what was compiled
	// before would no longer give a right bundle.
	recordMagic = "sanshift2"
)

// The kinds of record. An oracle's object follows its bitcode, under the oracle's name.
const (
	bitcodeRecord   = "bitcode"
	llvmRecord      = "llvm"      // the major release that compiled the last bitcode
	assemblerRecord = "assembler" // the flags for the assembly in the last bitcode, one to a line
	includedRecord  = "included"  // a file that this assembly reads: its path, a zero and its content
	objectRecord    = "object"    // an object that is linked as it is
	memberRecord    = "member"    // the same, but only if needed
	linkRecord      = "link"      // a linkPlan, as JSON
	// A foreign object takes this into a variant, which thus tells the members that were linked. It is a bundle.Part, as JSON.
	uncheckedRecord = "unchecked"
)

// These errors follow the name of a file.
var (
	errOtherVersion = errors.New("was built by another version of sanshift: compile it again")
	errDamaged      = errors.New("has a damaged section " + RecordSection + ": compile and link it again")
)

// recordLine matches the line that begins a record, in any version of the format.
var recordLine = regexp.MustCompile(`^(sanshift\d+) (\S+) (\d+)$`)

type record struct {
	kind    string
	content []byte
}

func parseRecords(section []byte) (records []record, err error) {
	for section = bytes.TrimLeft(section, "\x00"); len(section) > 0; section = bytes.TrimLeft(section, "\x00") {
		line, rest, _ := bytes.Cut(section, []byte("\n"))
		match := recordLine.FindStringSubmatch(string(line[:min(len(line), 64)]))
		if match == nil {
			return nil, errDamaged
		}
		if match[1] != recordMagic {
			return nil, errOtherVersion
		}
		size, err := strconv.Atoi(match[3])
		if err != nil || size > len(rest) {
			return nil, errDamaged
		}
		records = append(records, record{match[2], rest[:size]})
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
	section, err := joinedSections(file, RecordSection)
	if err != nil {
		return nil, errDamaged
	}
	return parseRecords(section)
}

// checkVersion refuses a shared library that another version of sanshift has built.
func checkVersion(path string) error {
	file, err := elf.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := readRecords(file); errors.Is(err, errOtherVersion) {
		return fmt.Errorf("%s %w", path, err)
	}
	return nil
}

// AddUnchecked adds a record of that kind to an object.
func AddUnchecked(path string, content []byte) error {
	return appendSection(path, RecordSection, 0, formatRecords(record{uncheckedRecord, content}))
}
