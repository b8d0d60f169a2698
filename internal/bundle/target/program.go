// Package target says what a campaign tests: a program, its arguments and its socket. It tells a rebuild
// of that from something else, so that one program's survival never counts as the fix of another's bug. It is pure.
package target

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// Program is what stays the same when a program is built again. Any field is empty if it is not known.
type Program struct {
	// Name is that of its file.
	Name string `json:"name,omitempty"`
	// Entry is the name of the source file with its main, or with its LLVMFuzzerTestOneInput.
	Entry string `json:"entry,omitempty"`
	// Symbols samples the names that this source defines and uses, as sorted hashes with spaces between them.
	Symbols string `json:"symbols,omitempty"`
	// IsHarness is set for a LLVMFuzzerTestOneInput, which gets the same input with @@ and without.
	IsHarness bool `json:"harness,omitempty"`
}

const (
	sampledSymbols = 48
	// With fewer symbols than this, an ordinary edit can replace most of them.
	tellingSymbols = 8
)

// NewProgram describes a program by the paths of its file and of its entry's source, and by that source's symbols.
func NewProgram(file, entry string, symbols []string) Program {
	var hashes []string
	for _, symbol := range symbols {
		hashes = append(hashes, fmt.Sprintf("%05x", xxh3.HashString(symbol)>>44))
	}
	slices.Sort(hashes)
	hashes = slices.Compact(hashes)
	// Keeping the smallest hashes makes two builds sample the same names.
	p := Program{Name: path.Base(file), Symbols: strings.Join(hashes[:min(len(hashes), sampledSymbols)], " ")}
	if entry != "" {
		p.Entry = path.Base(entry)
	}
	return p
}

func (p Program) String() string {
	if p.Entry == "" {
		return p.Name
	}
	return fmt.Sprintf("%s (from %s)", p.Name, p.Entry)
}

// IsRebuildOf takes two of three signs for proof: the same name, the same entry, and mostly the same symbols.
// So a program may be renamed, or its source may, while two harnesses of one library stay apart.
// Without an entry, as for a program without source, the name decides.
func (p Program) IsRebuildOf(earlier Program) bool {
	if p.Name == "" || earlier.Name == "" {
		return true
	}
	ours, theirs := strings.Fields(p.Symbols), strings.Fields(earlier.Symbols)
	isAlike := overlap(ours, theirs) >= 0.5
	if !isAlike && min(len(ours), len(theirs)) >= tellingSymbols { // many programs are "fuzzer", from "main.c"
		return false
	}
	sameName, sameEntry := p.Name == earlier.Name, p.Entry == earlier.Entry
	if p.Entry == "" || earlier.Entry == "" {
		return sameName
	}
	return (sameName && sameEntry) || (isAlike && (sameName || sameEntry))
}

// overlap is the share of the smaller set that the larger has too. An optimiser removes symbols, which leaves it at 1.
func overlap(a, b []string) float64 {
	// A full sample says nothing of the hashes above its last.
	for _, sample := range [][]string{a, b} {
		if len(sample) == sampledSymbols {
			isBeyond := func(hash string) bool { return hash > sample[sampledSymbols-1] }
			a, b = slices.DeleteFunc(slices.Clone(a), isBeyond), slices.DeleteFunc(slices.Clone(b), isBeyond)
		}
	}
	common := 0
	for _, hash := range a {
		if slices.Contains(b, hash) {
			common++
		}
	}
	return float64(common) / float64(max(min(len(a), len(b)), 1))
}
