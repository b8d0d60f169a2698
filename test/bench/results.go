package main

import (
	"fmt"
	"log"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/tools/tune"
)

// results holds every round's measurement of some targets on some sides.
type results struct {
	targets []target
	sides   []side
	rounds  map[[2]string][]measurement
}

// interleave takes the sides in turn, so that a slow spell of the machine hits all alike.
func interleave(runs int, targets []target, sides []side, measure func(target, side, int) (measurement, error)) (results, error) {
	r := results{targets, sides, map[[2]string][]measurement{}}
	for _, t := range targets {
		for round := range runs {
			for _, s := range sides {
				m, err := measure(t, s, round)
				if err != nil {
					return r, fmt.Errorf("%s, %s: %w", t.name, s.name, err)
				}
				log.Printf("%s %s: %.0f/s", t.name, s.name, m.perSecond)
				r.rounds[[2]string{t.name, s.name}] = append(r.of(t, s), m)
			}
		}
	}
	return r, nil
}

func (r results) of(t target, s side) []measurement { return r.rounds[[2]string{t.name, s.name}] }

func (r results) values(t target, s side, pick func(measurement) float64) (values []float64) {
	for _, m := range r.of(t, s) {
		values = append(values, pick(m))
	}
	return values
}

func median(values []float64) float64 { return tune.SpreadOf(values).Median }

func spread(format string, values []float64) string {
	return fmt.Sprintf(format+" ("+format+"–"+format+")", median(values), slices.Min(values), slices.Max(values))
}

// ratios are a side's speed to a peer's, round by round.
func (r results) ratios(t target, s, peer side) (ratios []float64) {
	for round, m := range r.of(t, s) {
		ratios = append(ratios, m.perSecond/r.of(t, peer)[round].perSecond)
	}
	return ratios
}

type column struct {
	title string
	cell  func(r results, t target, s side) string
}

func medianOf(title, format string, pick func(measurement) float64) column {
	return column{title, func(r results, t target, s side) string { return fmt.Sprintf(format, median(r.values(t, s, pick))) }}
}

func times(peer side) column {
	return column{"× " + peer.name, func(r results, t target, s side) string { return spread("%.2f", r.ratios(t, s, peer)) }}
}

// onlyOurs leaves a column empty for the peers.
func onlyOurs(c column) column {
	return column{c.title, func(r results, t target, s side) string {
		if !s.isOurs() {
			return ""
		}
		return c.cell(r, t, s)
	}}
}

func percent(part, whole uint64) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

var (
	speed     = medianOf("execs/s", "%.0f", func(m measurement) float64 { return m.perSecond })
	stability = medianOf("stability", "%.2f%%", func(m measurement) float64 { return m.stability })
	edges     = medianOf("edges", "%.0f", func(m measurement) float64 { return m.edges })
	checked   = onlyOurs(medianOf("checked", "%.1f%%", func(m measurement) float64 { return percent(m.trace.Checked, m.trace.Executions) }))
	leaks     = onlyOurs(medianOf("leaks saved", "%.0f", func(m measurement) float64 { return m.leaks }))
	store     = onlyOurs(column{"store", func(r results, t target, s side) string { return string(r.of(t, s)[0].trace.Store) }})
	rewound   = onlyOurs(medianOf("rewound", "%.1f%%", func(m measurement) float64 { return percent(m.trace.Rewound, m.trace.Executions) }))
)

func heading(title string, columns ...string) {
	fmt.Printf("\n## %s\n\n| %s |\n%s|\n", title, strings.Join(columns, " | "), strings.Repeat("|---", len(columns)))
}

func (r results) print(title string, columns ...column) {
	titles := []string{"target", "side"}
	for _, c := range columns {
		titles = append(titles, c.title)
	}
	heading(title, titles...)
	for _, t := range r.targets {
		for _, s := range r.sides {
			cells := []string{t.name, s.name}
			for _, c := range columns {
				cells = append(cells, c.cell(r, t, s))
			}
			fmt.Printf("| %s |\n", strings.Join(cells, " | "))
		}
	}
}

// printMeans sums up some targets. One outlier can carry a mean, so it gives their median and the worst too.
func (r results) printMeans(title string, counts func(target) bool) {
	chosen := slices.DeleteFunc(slices.Clone(r.targets), func(t target) bool { return !counts(t) })
	if len(chosen) == 0 {
		return
	}
	heading("All of "+title, "side", "peer", "median", "worst", "geometric mean")
	for _, s := range r.sides {
		for _, peer := range r.sides {
			if !s.isOurs() || peer.isOurs() {
				continue
			}
			ratios, logarithms := []float64{}, 0.0
			for _, t := range chosen {
				ratios = append(ratios, median(r.ratios(t, s, peer)))
				logarithms += math.Log(ratios[len(ratios)-1])
			}
			fmt.Printf("| %s | %s | %.2f | %.2f | %.2f |\n", s.name, peer.name, median(ratios), slices.Min(ratios), math.Exp(logarithms/float64(len(chosen))))
		}
	}
}

// heldOut are a third of the harnesses and of the long runs. Nobody may profile them or tune for them, so that their
// figures say what a new program can expect.
const heldOut = "c-ares,jimtcl,libjsoncpp,libwebp,libyaml,pcre2"

func (t target) isHeldOut() bool { return t.recipe != "" && listed(heldOut, filepath.Base(t.recipe)) }

func (r results) printHeldOutApart(title string) {
	r.printMeans(title+" that were held out", target.isHeldOut)
	r.printMeans(title+" that were tuned for", func(t target) bool { return !t.isHeldOut() })
}
