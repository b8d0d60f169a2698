package main

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/zeebo/xxh3"
)

var (
	plainSide   = side{name: "plain", build: plainBuild}
	asanSide    = side{name: "asan", build: asanBuild}
	sandSide    = side{name: "sand", build: plainBuild, sanitizer: &sandBuild}
	defaultSide = ours("default")
	forkSide    = ours("fork", "RESET=fork")
	patternSide = ours("pattern", "GATE=pattern")
	// Its options are those that afl-fuzz would set, but for the last two. A target that leaks goes on, as under `sanshift fuzz`.
	lifetimesSide = side{name: "lifetimes", build: ourBuild, env: []string{
		"SANSHIFT_LEAKS=once", "ASAN_OPTIONS=abort_on_error=1:symbolize=0:allocator_may_return_null=1:detect_leaks=1:detect_stack_use_after_return=1",
	}}
)

// campaignPeers has SAND if the installed AFL++ has.
func campaignPeers() []side {
	if help, _ := exec.Command("afl-fuzz", "-h").Output(); bytes.Contains(help, []byte("-w san")) {
		return []side{plainSide, asanSide, sandSide}
	}
	return []side{plainSide, asanSide}
}

func (b *bench) campaigns() error {
	chosen := slices.DeleteFunc(b.choose(slices.Concat(targets, b.extra)...), func(t target) bool { return t.replayOnly })
	peers, columns := campaignPeers(), []column{speed}
	r, err := interleave(b.runs, chosen, b.chooseSides(slices.Concat(peers, []side{defaultSide, lifetimesSide, forkSide, patternSide})...), b.campaign)
	if err != nil {
		return err
	}
	for _, peer := range peers {
		columns = append(columns, times(peer))
	}
	if listed(b.sides, defaultSide.name) {
		columns = append(columns, onlyOurs(times(defaultSide)))
	}
	r.print("Campaigns", append(columns, stability, edges, checked, rewound, store, leaks)...)
	r.printMeans("the binutils tools", func(t target) bool { return t.tool != "" && !t.extra })
	r.printMeans("those without cxxfilt", func(t target) bool { return t.tool != "" && !t.extra && t.name != "cxxfilt" })
	r.printMeans("the programs given by flags", func(t target) bool { return t.extra })
	if b.chart == "" {
		return nil
	}
	return r.draw(b.chart)
}

func (b *bench) replays() error {
	sides := b.chooseSides(plainSide, asanSide, defaultSide, ours("minshadow", "STORE=minshadow", "RESET=rewind"),
		ours("rbtree", "STORE=rbtree", "RESET=rewind"), ours("token", "STORE=token", "RESET=rewind"), forkSide)
	// Every side of ours must give each input the map that the first one gave it.
	reference := map[string][]uint64{}
	r, err := interleave(b.runs, b.choose(targets...), sides, func(t target, s side, _ int) (measurement, error) {
		var maps []uint64
		m, err := b.replay(t, s, func(coverage []byte) { maps = append(maps, xxh3.Hash(coverage)) })
		if err != nil || !s.isOurs() {
			return m, err
		}
		if reference[t.name] == nil {
			reference[t.name] = maps
		}
		for i := range maps {
			if maps[i] != reference[t.name][i] {
				m.differing++
			}
		}
		return m, nil
	})
	if err != nil {
		return err
	}
	r.print("Replay of one corpus", speed, times(plainSide), times(asanSide),
		medianOf("faults/exec", "%.1f", func(m measurement) float64 { return m.faults }),
		medianOf("peak MiB", "%.1f", func(m measurement) float64 { return m.peakMiB }),
		onlyOurs(medianOf("parent MiB", "%.1f", func(m measurement) float64 { return m.parentMiB })),
		onlyOurs(medianOf("worker MiB", "%.1f", func(m measurement) float64 { return m.workerMiB })),
		onlyOurs(column{"maps that differ", func(r results, t target, s side) string {
			return fmt.Sprint(slices.Max(r.values(t, s, func(m measurement) float64 { return m.differing })), " of ", len(reference[t.name]))
		}}))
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
