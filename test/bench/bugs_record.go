package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"
)

const (
	peerSide = iota
	ourSide
)

// bug is a fault of one program, as found under one fuzzer.
type bug struct {
	fuzzer, program, name string
	// onlyOurs is set if the neutral build runs the input without a report.
	onlyOurs bool
}

// race holds, for each side and trial, the seconds until a bug was first found. A miss is infinite.
type race [2][]float64

// bugRecord is the outcome of all trials.
type bugRecord struct {
	trials  int
	seconds float64
	races   map[bug]race
}

func newBugRecord(trials int, seconds float64) bugRecord {
	return bugRecord{trials, seconds, map[bug]race{}}
}

func (r bugRecord) note(b bug, side, trial int, seconds float64) {
	if _, isKnown := r.races[b]; !isKnown {
		misses := []float64{math.Inf(1)}
		r.races[b] = race{slices.Repeat(misses, r.trials), slices.Repeat(misses, r.trials)}
	}
	r.races[b][side][trial] = min(r.races[b][side][trial], seconds)
}

// bugsUnder lists those that the neutral build shows, or else those that it shows in no input at all.
func (r bugRecord) bugsUnder(fuzzer string, onlyOurs bool) []bug {
	isShown := func(b bug) bool {
		return slices.ContainsFunc(duels, func(d duel) bool { return r.races[bug{d.fuzzer, b.program, b.name, false}][ourSide] != nil })
	}
	all := slices.SortedFunc(maps.Keys(r.races), func(a, b bug) int { return cmp.Or(cmp.Compare(a.program, b.program), cmp.Compare(a.name, b.name)) })
	return slices.DeleteFunc(all, func(b bug) bool { return b.fuzzer != fuzzer || b.onlyOurs != onlyOurs || (onlyOurs && isShown(b)) })
}

// foundBy counts, for each of a side's trials, the bugs of all programs that it has found by a time.
func (r bugRecord) foundBy(fuzzer string, side int, seconds float64) []float64 {
	counts := make([]float64, r.trials)
	for _, b := range r.bugsUnder(fuzzer, false) {
		for trial, at := range r.races[b][side] {
			if at <= seconds {
				counts[trial]++
			}
		}
	}
	return counts
}

// sooner is the peer's median time over ours. A median that is a miss counts against us: the peer's as the length of a
// trial, and ours as never. If both are, the trials say nothing.
func (times race) sooner(length float64) (ratio float64, isKnown bool) {
	peers, ours := median(times[peerSide]), median(times[ourSide])
	return min(peers, length) / ours, min(peers, ours) <= length
}

// chance is the two-sided p of the Mann-Whitney test. Misses tie for the last rank.
func chance(a, b []float64) float64 {
	result, err := stats.MannWhitneyUTest(a, b, stats.LocationDiffers)
	if err != nil { // all values are equal
		return 1
	}
	return result.P
}

func (r bugRecord) cell(times []float64) string {
	hits := len(slices.DeleteFunc(slices.Clone(times), func(at float64) bool { return at > r.seconds }))
	if median(times) > r.seconds {
		return fmt.Sprintf("over %.0f (%d)", r.seconds, hits)
	}
	return fmt.Sprintf("%.2f (%d)", median(times), hits)
}

func (r bugRecord) print() {
	for _, d := range duels {
		heading(fmt.Sprintf("Real bugs under %s: median seconds, and in how many of %d trials", d.fuzzer, r.trials), "program", "bug", "ASan", "sanshift", "× sooner", "p")
		var ratios []float64
		for _, b := range r.bugsUnder(d.fuzzer, false) {
			times, sooner := r.races[b], ""
			if ratio, isKnown := times.sooner(r.seconds); isKnown {
				ratios, sooner = append(ratios, ratio), fmt.Sprintf("%.2f", ratio)
			}
			fmt.Printf("| %s | `%s` | %s | %s | %s | %.3f |\n", b.program, b.name, r.cell(times[peerSide]), r.cell(times[ourSide]), sooner, chance(times[peerSide], times[ourSide]))
		}
		if len(ratios) > 0 {
			fmt.Printf("\nThe median of %d bugs falls %s times as soon.\n", len(ratios), spread("%.2f", ratios))
		}
		peers, ours := r.foundBy(d.fuzzer, peerSide, r.seconds), r.foundBy(d.fuzzer, ourSide, r.seconds)
		fmt.Printf("A trial of all programs finds %s bugs with ASan, and %s with sanshift: p = %.3f.\n", spread("%.1f", peers), spread("%.1f", ours), chance(peers, ours))
		heading("Under "+d.fuzzer+", and not seen by ASan", "program", "bug", "sanshift")
		for _, b := range r.bugsUnder(d.fuzzer, true) {
			fmt.Printf("| %s | `%s` | %s |\n", b.program, b.name, r.cell(r.races[b][ourSide]))
		}
	}
}
