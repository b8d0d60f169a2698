// Package link records a link, and repeats it later with other code in the objects. It owns the formats of all that
// sanshift-cc embeds in objects, programs and libraries.
//
// [Capture] runs the real linker and embeds a [Recording] in the output. [ReadEmbedded] reads that back together with
// the bitcode, and [Relinker] repeats it. The README of clangplug tells the whole story.
package link

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
)

// The linker concatenates this section of all objects, so a program holds the records of exactly what went into it.
// A record is the line "sanshift3 KIND SIZE", followed by SIZE bytes.
const (
	RecordSection = ".sanshift"
	// recordMagic ends in the format's version. Raise that, here and in pass/embed.cpp, whenever what was compiled
	// before would no longer give a right bundle.
	recordMagic = "sanshift3"
)

// The kinds of record. Each oracle's name is a kind too: the last module, compiled for that oracle.
const (
	bitcodeRecord   = "bitcode"
	llvmRecord      = "llvm"      // the major release of LLVM that compiled the last module
	flagsRecord     = "flags"     // its -fsanitize flags, if it had any
	assemblerRecord = "assembler" // the flags for the last module's assembly, one to a line
	includedRecord  = "included"  // a file that this assembly reads: its path, a zero byte and its content
	objectRecord    = "object"    // the copy of an object that has no usable bitcode
	memberRecord    = "member"    // the same, for a LinkedObject that is Lazy
	linkRecord      = "link"      // a Recording, as JSON
	// A bundle.Part as JSON. The builder adds one to each unchecked object before it links a variant, so the variant
	// lists exactly the unchecked objects that the linker took.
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

// KeepOnlyRecords replaces an object's file by the bytes of its records.
func KeepOnlyRecords(path string) error {
	file, err := elf.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	section, err := joinedSections(file, RecordSection)
	if err != nil {
		return err
	}
	return os.WriteFile(path, section, 0o644)
}

// AddUnchecked adds a record to an object, which shows in [Embedded.Unchecked] of whatever the object is linked into.
func AddUnchecked(path string, content []byte) error {
	return appendSection(path, RecordSection, 0, formatRecords(record{uncheckedRecord, content}))
}
