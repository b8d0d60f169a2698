package cover

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sanshift/sanshift/internal/bundle/notes"
)

// lcov writes a tracefile that lcov 1 and 2 both accept. They refuse one that names a file or a line which they cannot show.
func lcov(files []*SourceFile, warn func(string)) (text []byte) {
	var elsewhere []string
	for _, f := range files {
		if f.Changed {
			warn(fmt.Sprintf("%q has changed since it was compiled, so its lines are not shown, and lcov.info leaves it out: build the program and its bundle again", f.Path))
			continue
		}
		source, err := os.ReadFile(f.Path)
		lines := slices.Sorted(maps.Keys(f.Lines))
		if err == nil {
			length := len(slices.Collect(bytes.Lines(source)))
			if within, _ := slices.BinarySearch(lines, length+1); within < len(lines) {
				warn(fmt.Sprintf("%q has only %d lines, so lcov.info leaves out those beyond: if it has changed, build the bundle again", f.Path, length))
				lines = lines[:within]
			}
		} else if _, err := os.Stat(filepath.Dir(f.Path)); err == nil {
			warn(fmt.Sprintf("%q cannot be read, so lcov.info leaves it out: if the build generates it, keep it", f.Path))
			continue
		} else {
			elsewhere = append(elsewhere, f.Path)
		}
		text = append(text, f.record(lines)...)
	}
	if elsewhere != nil {
		warn(fmt.Sprintf("the folders of %d sources, such as %q, are not on this machine: run genhtml where they are", len(elsewhere), elsewhere[0]))
	}
	return text
}

// record describes a file by the given lines, which are in order.
func (f *SourceFile) record(lines []int) (text []byte) {
	if len(lines) == 0 {
		return nil
	}
	text = fmt.Appendf(text, "TN:\nSF:%s\n", strings.ReplaceAll(f.Path, "\n", "?"))
	functions := f.listable(lines)
	names := uniqueNames(functions)
	for i, function := range functions {
		text = fmt.Appendf(text, "FN:%d,%s\n", function.Line, names[i])
	}
	hit := 0
	for i, function := range functions {
		text = fmt.Appendf(text, "FNDA:%d,%s\n", f.Functions[function].Inputs, names[i])
		hit += min(f.Functions[function].Inputs, 1)
	}
	text = fmt.Appendf(text, "FNF:%d\nFNH:%d\n", len(functions), hit)
	text = append(text, f.branchRecords(lines)...)
	hit = 0
	for _, line := range lines {
		text = fmt.Appendf(text, "DA:%d,%d\n", line, f.Lines[line].Inputs)
		hit += min(f.Lines[line].Inputs, 1)
	}
	return fmt.Appendf(text, "LF:%d\nLH:%d\nend_of_record\n", len(lines), hit)
}

// branchRecords has a dash for the ways out of a branch that no input has got to.
func (f *SourceFile) branchRecords(lines []int) (text []byte) {
	ways, listed := f.waysByLine(), Share{}
	for _, line := range lines {
		for _, w := range ways[line] {
			taken := "-"
			if slices.ContainsFunc(ways[line], func(other way) bool { return other.ordinal == w.ordinal && f.Ways[other].Inputs > 0 }) {
				taken = strconv.Itoa(f.Ways[w].Inputs)
			}
			text, listed = fmt.Appendf(text, "BRDA:%d,%d,%d,%s\n", line, w.ordinal, w.way, taken), listed.plus(Share{min(f.Ways[w].Inputs, 1), 1})
		}
	}
	if listed.Of == 0 {
		return nil
	}
	return fmt.Appendf(text, "BRF:%d\nBRH:%d\n", listed.Of, listed.Reached)
}

// mangledLambda is in the names by which lcov 2 knows a lambda, once it has demangled them.
var mangledLambda = regexp.MustCompile(`^_Z.*Ul.+E\d*_`)

// listable gives the functions that lcov 2 finds in agreement with the lines. No form of a function's end suits both
// releases, so lcov 2 lets each extend to the next that is no lambda, and takes those that begin on one line for one.
// It then refuses an unreached function that holds a reached line, as one does that lies within another.
func (f *SourceFile) listable(lines []int) (listed []notes.SourceFunction) {
	beginning := map[int][]notes.SourceFunction{}
	for _, function := range f.functions() {
		beginning[function.Line] = append(beginning[function.Line], function)
	}
	isReached := func(n notes.SourceFunction) bool { return f.Functions[n].Inputs > 0 }
	isLambda := func(n notes.SourceFunction) bool { return mangledLambda.MatchString(n.Name) }
	holdsReached := false
	for _, line := range slices.Backward(lines) {
		holdsReached = holdsReached || f.Lines[line].Inputs > 0
		if group := beginning[line]; group != nil && slices.ContainsFunc(group, isReached) == holdsReached {
			slices.Reverse(group)
			listed, holdsReached = append(listed, group...), holdsReached && !slices.ContainsFunc(group, func(n notes.SourceFunction) bool { return !isLambda(n) })
		}
	}
	slices.Reverse(listed)
	return listed
}

// uniqueNames tells overloads apart by their lines, since line tables alone hold no mangled names.
func uniqueNames(functions []notes.SourceFunction) (names []string) {
	// lcov 1 ends a name at a comma.
	plain := strings.NewReplacer(",", ";", "\n", "?")
	uses := map[string]int{"": 1}
	for _, function := range functions {
		uses[plain.Replace(function.Name)]++
	}
	for _, function := range functions {
		name := plain.Replace(function.Name)
		if uses[name] > 1 {
			name = fmt.Sprint(name, ".", function.Line)
		}
		names = append(names, name)
	}
	return names
}
