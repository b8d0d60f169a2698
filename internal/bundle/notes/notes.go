// Package notes reads what the pass wrote of a module of the inspecting variant:
// the source lines of each coverage flag, and the constants that the code compares.
//
// The notes are lines of text, which the linker joins in the order of the flags.
// Strings are in hex.
//
//	u                   a unit begins, and numbers its functions from 0
//	f LINE PATH NAME    a function
//	k CHECKSUM          that function's file had this MD5
//	o                   that function is optimised
//	c FUNCTION LINE ... the next flag, and its lines
//	b FUNCTION LINE TURN WAYS
//	                    the next flags, one for each way out of a line's first, second or later branch
//	n BYTES VALUE       a number that is compared
//	s BYTES             bytes that are compared
package notes

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const section = "sanshift_notes"

// FirstFlag is where a module's flags begin in its range of the coverage map.
const FirstFlag = 8

// Function is a function of the source, which may be inlined in many places.
type Function struct {
	Path, Name string
	Line       int
}

// Line is a line of a function.
type Line struct {
	*Function
	Number int
}

// Way is one way out of a branch. Turn numbers the branches of a line.
type Way struct {
	Line
	Turn, Way int
}

// Source is what is known of a file.
type Source struct {
	// Checksums are the MD5s that it had when it was compiled, in hex. DWARF 4 has none.
	Checksums []string
	Optimised bool
}

// Notes describe one executable or library.
type Notes struct {
	// Flags holds the lines of each flag.
	Flags [][]Line
	// Ways are what some flags stand for instead, by the flag.
	Ways    map[int]Way
	Sources map[string]Source
	// Words are the compared constants, as an input would spell them.
	Words []string
}

// Read takes the notes out of an ELF file.
func Read(from io.ReaderAt) (*Notes, error) {
	file, err := elf.NewFile(from)
	if err != nil {
		return nil, err
	}
	var text []byte
	if s := file.Section(section); s != nil {
		if text, err = s.Data(); err != nil {
			return nil, err
		}
	}
	return parse(text)
}

func parse(text []byte) (*Notes, error) {
	n := &Notes{Ways: map[int]Way{}, Sources: map[string]Source{}}
	var functions []*Function
	for line := range bytes.Lines(text) {
		words := strings.Split(strings.TrimSuffix(string(line), "\n"), " ")
		valid := true
		number := func(i int) uint64 {
			value, err := strconv.ParseUint(words[i], 10, 64)
			valid = valid && err == nil
			return value
		}
		unhex := func(i int) string {
			value, err := hex.DecodeString(words[i])
			valid = valid && err == nil
			return string(value)
		}
		switch {
		case words[0] == "u":
			functions = nil
		case words[0] == "f" && len(words) == 4:
			functions = append(functions, &Function{filepath.Clean(unhex(2)), unhex(3), int(number(1))})
		case words[0] == "c":
			var lines []Line
			for i := 1; i+1 < len(words) && valid; i += 2 {
				if valid = number(i) < uint64(len(functions)) && valid; valid {
					lines = append(lines, Line{functions[number(i)], int(number(i + 1))})
				}
			}
			n.Flags = append(n.Flags, lines)
		case (words[0] == "o" || (words[0] == "k" && len(words) == 2)) && len(functions) > 0:
			path := functions[len(functions)-1].Path
			source := n.Sources[path]
			if words[0] == "o" {
				source.Optimised = true
			} else if !slices.Contains(source.Checksums, words[1]) {
				source.Checksums = append(source.Checksums, words[1])
			}
			n.Sources[path] = source
		case words[0] == "b" && len(words) == 5 && number(1) < uint64(len(functions)) && number(4) < 1<<20:
			for way := range int(number(4)) {
				n.Ways[len(n.Flags)] = Way{Line{functions[number(1)], int(number(2))}, int(number(3)), way}
				n.Flags = append(n.Flags, nil)
			}
		case words[0] == "n" && len(words) == 3:
			n.Words = append(n.Words, Spellings(number(2), min(number(1), 8))...)
		case words[0] == "s" && len(words) == 2:
			n.Words = append(n.Words, unhex(1))
		default:
			valid = false
		}
		if !valid {
			return nil, fmt.Errorf("a note is damaged: %.40q", line)
		}
	}
	return n, nil
}
