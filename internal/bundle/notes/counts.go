package notes

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// The counts of functions are text in a section of their own:
//
//	m SOURCE               a module begins; its name is in hex
//	f CHECKED UNCHECKED    adds to its counts
const countsSection = "sanshift_function_counts"

// FunctionCount tells how many of a source file's functions have checks.
type FunctionCount struct {
	Source             string
	Checked, Unchecked int
}

func parseCounts(text []byte) (counts []FunctionCount, err error) {
	for line := range bytes.Lines(text) {
		words, valid := strings.Split(strings.TrimSuffix(string(line), "\n"), " "), false
		switch {
		case words[0] == "m" && len(words) == 2:
			source, err := hex.DecodeString(words[1])
			counts, valid = append(counts, FunctionCount{Source: string(source)}), err == nil
		case words[0] == "f" && len(words) == 3 && len(counts) > 0:
			checked, err := strconv.Atoi(words[1])
			unchecked, otherErr := strconv.Atoi(words[2])
			counts[len(counts)-1].Checked += checked
			counts[len(counts)-1].Unchecked += unchecked
			valid = err == nil && otherErr == nil
		}
		if !valid {
			return nil, fmt.Errorf("a count of functions is damaged: %.40q", line)
		}
	}
	return counts, nil
}
