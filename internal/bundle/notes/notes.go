// Package notes reads what the pass writes about a module when it compiles the inspecting variant: the source
// lines behind each byte of the coverage map, the constants that the code compares, and how many functions have checks.
//
// That variant's map holds flags and not counters: a byte is set to 1 when its code runs. The notes are lines of
// text, which the linker concatenates in the same order as the flags. Strings are in hex.
//
//	u                           a compiled function begins; FUNCTION below counts the f lines from here, from 0
//	f LINE PATH NAME            a function of the source: that one, or one that was inlined into it
//	k CHECKSUM                  the MD5 of that function's file
//	o                           that function was compiled with optimisation
//	c FUNCTION LINE ...         the next flag, and the lines that have run if it is set
//	b FUNCTION LINE BRANCH N    the next N flags, one for each edge out of that line's BRANCH-th branch
//	n SIZE VALUE                a number of SIZE bytes that is compared
//	s BYTES                     a string that is compared
package notes

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const section = "sanshift_notes"

// FirstFlag is where the flags of an executable or library begin in its range of the coverage map.
const FirstFlag = 8

// SourceFunction is a function of the source, which may be inlined in many places.
type SourceFunction struct {
	Path, Name string
	Line       int
}

// Line is a line of a function.
type Line struct {
	*SourceFunction
	Number int
}

// BranchEdge is one edge out of a conditional branch or a switch. Branch numbers the branches of its line.
type BranchEdge struct {
	Line
	Branch, Edge int
}

// SourceFile is what the debug information says of a file.
type SourceFile struct {
	// Checksums are the MD5s that it had when it was compiled, in hex. DWARF 4 has none.
	Checksums []string
	Optimised bool
}

// Notes describe one executable or library.
type Notes struct {
	// Flags holds, for each flag, the lines that have run if it is set.
	Flags [][]Line
	// BranchEdges holds the flags that stand for an edge instead of lines, by their index in Flags.
	BranchEdges map[int]BranchEdge
	Sources     map[string]SourceFile
	// Words are the compared constants, as the bytes that an input would need.
	Words []string
	// FunctionCounts has an entry for each module.
	FunctionCounts []FunctionCount
}

// Read takes the notes out of an ELF file.
func Read(file *elf.File) (_ *Notes, err error) {
	texts := map[string][]byte{}
	for _, s := range file.Sections {
		if s.Name == section || s.Name == countsSection {
			if texts[s.Name], err = s.Data(); err != nil {
				return nil, err
			}
		}
	}
	n, err := parse(texts[section])
	if err == nil {
		n.FunctionCounts, err = parseCounts(texts[countsSection])
	}
	return n, err
}

func parse(text []byte) (*Notes, error) {
	n := &Notes{BranchEdges: map[int]BranchEdge{}, Sources: map[string]SourceFile{}}
	var functions []*SourceFunction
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
			functions = append(functions, &SourceFunction{filepath.Clean(unhex(2)), unhex(3), int(number(1))})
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
			for edge := range int(number(4)) {
				n.BranchEdges[len(n.Flags)] = BranchEdge{Line{functions[number(1)], int(number(2))}, int(number(3)), edge}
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
