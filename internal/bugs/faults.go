package bugs

import (
	"cmp"
	"slices"
	"strings"
)

// Severity ranks the types of bug. A lower one is worse.
type Severity int

// The ranks.
const (
	// Corrupts is a bad write, a use of memory whose life has ended, or a bad release.
	Corrupts Severity = iota
	Reads
	// Ends is any other crash, such as an assertion, a division by zero or a runaway recursion.
	Ends
	UsesUninitialised
	IsUndefined
	Stalls
	Leaks
)

// Severity goes by the type and the access.
func (r *Bug) Severity() Severity {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(r.Type, part) })
	}
	switch {
	case r.Type == Leak:
		return Leaks
	case r.IsStall():
		return Stalls
	case r.Type == Uninitialised:
		return UsesUninitialised
	case undefinedChecks[r.Type] != "" || r.Type == "undefined-behavior":
		return IsUndefined
	case r.Type == StackOverflow:
		return Ends
	case r.Access == "WRITE" || has("use-after-free", "use-after-return", "use-after-scope", "-free", "-mismatch", "negative-size"):
		return Corrupts
	case r.Access == "READ" || has("-overflow", "-underflow", "-overlap", "use-after-poison", "SEGV", "BUS"):
		return Reads
	default:
		return Ends
	}
}

// Older is an order that is the same on every machine.
func Older(a, b *Bug) int {
	return cmp.Or(a.FirstSeen.Compare(b.FirstSeen), cmp.Compare(a.ID, b.ID))
}

// Worse is the order of every list.
func Worse(a, b *Bug) int { return cmp.Or(cmp.Compare(a.Severity(), b.Severity()), Older(a, b)) }

// Covers reports whether a bug that the user knows stands for another of its fault. If it has a line, it does so only on that.
func (r *Bug) Covers(other *Bug) bool {
	if r.Type == StackOverflow || r.Type == Hang { // those have no one line
		return true
	}
	return placesOf(r.Frames, 1) == placesOf(other.Frames, 1)
}

// Faults groups bugs that share a cause, also through others. The worst comes first, in each group and among them.
func Faults[B any](all []B, record func(B) *Bug) (groups [][]B) {
	all = slices.SortedStableFunc(slices.Values(all), func(a, b B) int { return Worse(record(a), record(b)) })
	earlier, holder := make([]int, len(all)), map[string]int{}
	first := func(i int) int {
		for ; earlier[i] != i; i = earlier[i] {
			earlier[i] = earlier[earlier[i]]
		}
		return i
	}
	for i, b := range all {
		earlier[i] = i
		for _, cause := range record(b).Causes {
			if other, held := holder[cause]; held {
				ours, theirs := first(i), first(other)
				earlier[max(ours, theirs)] = min(ours, theirs)
			}
			holder[cause] = i
		}
	}
	groupOf := map[int]int{}
	for i, b := range all {
		if first(i) == i {
			groupOf[i], groups = len(groups), append(groups, nil)
		}
		groups[groupOf[first(i)]] = append(groups[groupOf[first(i)]], b)
	}
	return groups
}
