package bugs

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/report"
)

func placeOf(f report.Frame) string {
	if f.Line == 0 {
		return fmt.Sprintf("%s+%#x", filepath.Base(f.Module), f.Offset)
	}
	// Workers build in different folders.
	return fmt.Sprintf("%s:%d", filepath.Base(f.File), f.Line)
}

func placesOf(frames []report.Frame) string {
	var places []string
	for _, f := range frames {
		places = append(places, placeOf(f))
	}
	return strings.Join(places, " < ")
}

var wrapper = regexp.MustCompile(`(?i)alloc|new|dup|grow|resize|reserve|clone|copy`)

// AllocationOf names an object by the program's own frames that have allocated it: all that look like an
// allocator's, and two more, since one that does not look it may be one too.
func AllocationOf(stack []report.Frame) string {
	isWrapper := func(f report.Frame) bool {
		name, _, _ := strings.Cut(f.Function, "(")
		return wrapper.MatchString(name)
	}
	wrappers := 0
	for wrappers < len(stack) && isWrapper(stack[wrappers]) {
		wrappers++
	}
	return placesOf(stack[:min(len(stack), wrappers+2)])
}

// LinesOf names where a bug lies, given the program's own frames. One that ends the program on purpose may do
// so in a helper that all its errors share, so its caller counts too.
func LinesOf(kind string, frames []report.Frame, isDeliberate bool) (lines []string) {
	switch {
	case len(frames) == 0:
		return nil
	case kind == StackOverflow: // these are the functions that recur
		for _, f := range frames {
			lines = append(lines, "recursion of "+NameOf(f))
		}
		return lines
	case kind == Hang:
		return []string{"time in " + NameOf(frames[0])}
	case kind == Leak || kind == OutOfMemory:
		return []string{kind + " at " + AllocationOf(frames)}
	case isDeliberate:
		return []string{placesOf(frames[:min(len(frames), 2)])}
	default:
		return []string{placeOf(frames[0])}
	}
}

// Faults groups bugs that are joined by a line or an allocation, also through others. The oldest of each comes first.
func Faults[B any](all []B, record func(B) *Bug) [][]B {
	return group(all, record, func(r *Bug) []string {
		if r.Allocation == "" {
			return r.Lines
		}
		return append(slices.Clone(r.Lines), "allocated at "+r.Allocation)
	})
}

// OnOneLine is Faults without allocations, which two faults may well share.
func OnOneLine[B any](all []B, record func(B) *Bug) [][]B {
	return group(all, record, func(r *Bug) []string { return r.Lines })
}

// Older is the order of every list, and the same on every machine.
func Older(a, b *Bug) int {
	return cmp.Or(a.FirstSeen.Compare(b.FirstSeen), cmp.Compare(a.ID, b.ID))
}

func group[B any](all []B, record func(B) *Bug, links func(*Bug) []string) (groups [][]B) {
	all = slices.SortedStableFunc(slices.Values(all), func(a, b B) int { return Older(record(a), record(b)) })
	older, holder := make([]int, len(all)), map[string]int{}
	oldest := func(i int) int {
		for ; older[i] != i; i = older[i] {
			older[i] = older[older[i]]
		}
		return i
	}
	for i, b := range all {
		older[i] = i
		for _, link := range links(record(b)) {
			if other, held := holder[link]; held {
				ours, theirs := oldest(i), oldest(other)
				older[max(ours, theirs)] = min(ours, theirs)
			}
			holder[link] = i
		}
	}
	groupOf := map[int]int{}
	for i, b := range all {
		if oldest(i) == i {
			groupOf[i], groups = len(groups), append(groups, nil)
		}
		groups[groupOf[oldest(i)]] = append(groups[groupOf[oldest(i)]], b)
	}
	return groups
}
