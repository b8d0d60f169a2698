// Command bench measures sanshift beside AFL++'s plain and ASan builds, and
// prints Markdown tables. Run it from the repository's root, on an idle machine.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/sanshift/sanshift/internal/tune"
)

var (
	plainSide   = side{name: "plain", build: plainBuild}
	asanSide    = side{name: "asan", build: asanBuild}
	defaultSide = ours("default")
	forkSide    = ours("fork", "RESET=fork")

	campaignSides = []side{plainSide, asanSide, defaultSide, forkSide, ours("pattern", "GATE=pattern")}
	replaySides   = []side{
		plainSide, asanSide, defaultSide,
		ours("minshadow", "STORE=minshadow", "RESET=rewind"), ours("unsampled", "STORE=minshadow", "RESET=rewind", "SAMPLE_EVERY=1000000000"),
		ours("rbtree", "STORE=rbtree", "RESET=rewind"), ours("token", "STORE=token", "RESET=rewind"),
		forkSide, ours("token-fork", "STORE=token", "RESET=fork"),
	}
)

type bench struct {
	folder        string
	seconds, runs int
	programs      map[string]string
}

// results holds every round's measurement, by target and side.
type results map[[2]string][]measurement

func main() {
	cache, _ := os.UserCacheDir()
	b := &bench{programs: map[string]string{}}
	flag.StringVar(&b.folder, "folder", filepath.Join(cache, "sanshift-bench"), "where builds and campaigns are kept")
	flag.IntVar(&b.seconds, "seconds", 10, "the length of a campaign")
	flag.IntVar(&b.runs, "runs", 3, "rounds of each measurement")
	only := flag.String("targets", "", "only these targets, with commas between")
	sides := flag.String("sides", "", "only these sides, besides plain and asan")
	parts := flag.String("parts", "campaigns,replay,gate", "what to measure; build only builds")
	flag.Parse()
	log.SetFlags(log.Ltime)

	listed := func(list, name string) bool { return list == "" || slices.Contains(strings.Split(list, ","), name) }
	chosen := slices.DeleteFunc(targets, func(t target) bool { return !listed(*only, t.name) })
	unwanted := func(s side) bool { return s.build.name == ourBuild.name && !listed(*sides, s.name) }
	err := b.buildAll(chosen)
	if err == nil && listed(*parts, "campaigns") {
		err = b.campaigns(slices.DeleteFunc(slices.Clone(chosen), func(t target) bool { return t.replayOnly }), slices.DeleteFunc(campaignSides, unwanted))
	}
	if err == nil && listed(*parts, "replay") {
		err = b.replays(chosen, slices.DeleteFunc(replaySides, unwanted))
	}
	if err == nil && listed(*parts, "gate") {
		err = b.gates()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) buildAll(chosen []target) error {
	err := os.MkdirAll(b.folder, 0o755)
	for _, t := range chosen {
		for _, how := range []build{plainBuild, asanBuild, ourBuild} {
			if err == nil {
				_, err = b.program(t, how)
			}
		}
	}
	return err
}

// interleave takes the sides in turn, so that a slow spell of the machine hits all alike.
func (b *bench) interleave(chosen []target, sides []side, measure func(target, side, int) (measurement, error)) (results, error) {
	all := results{}
	for _, t := range chosen {
		for round := range b.runs {
			for _, s := range sides {
				m, err := measure(t, s, round)
				if err != nil {
					return nil, fmt.Errorf("%s, %s: %w", t.name, s.name, err)
				}
				log.Printf("%s %s: %.0f/s", t.name, s.name, m.perSecond)
				all[[2]string{t.name, s.name}] = append(all[[2]string{t.name, s.name}], m)
			}
		}
	}
	return all, nil
}

func median(values []float64) float64 { return tune.SpreadOf(values).Median }

func (r results) median(t target, s side, pick func(measurement) float64) float64 {
	var values []float64
	for _, m := range r[[2]string{t.name, s.name}] {
		values = append(values, pick(m))
	}
	return median(values)
}

// ratios are a side's speed to a peer's, round by round.
func (r results) ratios(t target, s, peer side) (ratios []float64) {
	for round, m := range r[[2]string{t.name, s.name}] {
		ratios = append(ratios, m.perSecond/r[[2]string{t.name, peer.name}][round].perSecond)
	}
	return ratios
}

// speed gives the columns that all tables begin with.
func (r results) speed(t target, s side) string {
	spread := func(peer side) string {
		ratios := r.ratios(t, s, peer)
		return fmt.Sprintf("%.2f (%.2f–%.2f)", median(ratios), slices.Min(ratios), slices.Max(ratios))
	}
	return fmt.Sprintf("| %s | %s | %.0f | %s | %s |", t.name, s.name, r.median(t, s, func(m measurement) float64 { return m.perSecond }), spread(plainSide), spread(asanSide))
}

func heading(title string, columns ...string) {
	fmt.Printf("\n## %s\n\n| %s |\n%s|\n", title, strings.Join(columns, " | "), strings.Repeat("|---", len(columns)))
}

func (r results) printMeans(chosen []target, sides []side) {
	tools := slices.DeleteFunc(slices.Clone(chosen), func(t target) bool { return t.tool == "" })
	if len(tools) == 0 {
		return
	}
	mean := func(s, peer side) float64 {
		sum := 0.0
		for _, t := range tools {
			sum += math.Log(median(r.ratios(t, s, peer)))
		}
		return math.Exp(sum / float64(len(tools)))
	}
	heading("Geometric mean of the binutils tools", "side", "× plain", "× ASan")
	for _, s := range sides {
		fmt.Printf("| %s | %.2f | %.2f |\n", s.name, mean(s, plainSide), mean(s, asanSide))
	}
}

func percent(part, whole uint64) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

func (b *bench) campaigns(chosen []target, sides []side) error {
	r, err := b.interleave(chosen, sides, b.campaign)
	if err != nil {
		return err
	}
	heading("Campaigns", "target", "side", "execs/s", "× plain", "× ASan", "stability", "edges", "checked", "rewound")
	for _, t := range chosen {
		for _, s := range sides {
			of := func(pick func(measurement) float64) float64 { return r.median(t, s, pick) }
			shares := " | |"
			if s.build.name == ourBuild.name {
				shares = fmt.Sprintf(" %.1f%% | %.1f%% |", of(func(m measurement) float64 { return percent(m.trace.Checked, m.trace.Executions) }),
					of(func(m measurement) float64 { return percent(m.trace.Rewound, m.trace.Executions) }))
			}
			fmt.Printf("%s %.2f%% | %.0f |%s\n", r.speed(t, s), of(func(m measurement) float64 { return m.stability }), of(func(m measurement) float64 { return m.edges }), shares)
		}
	}
	r.printMeans(chosen, sides)
	return nil
}

func (b *bench) replays(chosen []target, sides []side) error {
	// Every side of ours must give each input the map that the first one gave it.
	reference, differing := map[string][]uint64{}, map[[2]string]int{}
	r, err := b.interleave(chosen, sides, func(t target, s side, _ int) (measurement, error) {
		var maps []uint64
		m, err := b.replay(t, s, func(coverage []byte) { maps = append(maps, xxh3.Hash(coverage)) })
		if err != nil || s.build.name != ourBuild.name {
			return m, err
		}
		if reference[t.name] == nil {
			reference[t.name] = maps
		}
		count := 0
		for i := range maps {
			if maps[i] != reference[t.name][i] {
				count++
			}
		}
		differing[[2]string{t.name, s.name}] = max(differing[[2]string{t.name, s.name}], count)
		return m, nil
	})
	if err != nil {
		return err
	}
	heading("Replay of one corpus", "target", "side", "execs/s", "× plain", "× ASan", "faults/exec", "peak MiB", "parent MiB", "maps that differ")
	for _, t := range chosen {
		for _, s := range sides {
			of := func(pick func(measurement) float64) float64 { return r.median(t, s, pick) }
			rest := " | |"
			if s.build.name == ourBuild.name {
				rest = fmt.Sprintf(" %.0f | %d of %d |", of(func(m measurement) float64 { return m.parentMiB }), differing[[2]string{t.name, s.name}], len(reference[t.name]))
			}
			fmt.Printf("%s %.1f | %.0f |%s\n", r.speed(t, s), of(func(m measurement) float64 { return m.faults }), of(func(m measurement) float64 { return m.peakMiB }), rest)
		}
	}
	r.printMeans(chosen, sides)
	return nil
}

// gates audits every input, which shows what each gate would have let through by itself.
func (b *bench) gates() error {
	heading("Gates, on planted bugs", "gate", "inputs", "passed on", "bug-triggering inputs", "of those, passed on")
	for _, gate := range []string{"pattern", "counts", "coverage"} {
		m, err := b.campaign(planted, ours(gate, "GATE="+gate, "GATE_AUDIT=100"), 0)
		if err != nil {
			return err
		}
		t := m.trace
		if t.Crashes == 0 {
			return errors.New("the campaign found no planted bug: run it for longer")
		}
		fmt.Printf("| %s | %d | %.1f%% | %d | %.1f%% |\n", gate, t.Executions, percent(t.Executions-t.Audited, t.Executions), t.Crashes, percent(t.Crashes-t.AuditFindings, t.Crashes))
	}
	return nil
}
