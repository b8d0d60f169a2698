package rewind

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/profiler"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

func strippedState(t *testing.T, g kit.Guest) string {
	return g.Binary(t, "state", "gcc -O1 -w -s state.c -lm -pthread -ldl -lrt")
}

// observed is all that can be seen of a run.
type observed struct {
	output, coverage string
	exitCode         int
}

// observer runs inputs in one server, and collects their output.
func observer(t *testing.T, bundle string, settings ...string) (kit.Server, func(kind string) observed) {
	out, err := os.OpenFile(filepath.Join(t.TempDir(), "out"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	kit.Check(t, err)
	t.Cleanup(func() { kit.Check(t, out.Close()) })
	o := kit.WithFile(bundle)
	o.Stdout = out
	s := kit.Serve(t, o, settings...)
	return s, func(kind string) observed {
		kit.Check(t, out.Truncate(0))
		r := s.Want(kind, forksrv.OK)
		// Sampling and proving run an input again, and it prints again.
		output, _, _ := strings.Cut(strings.TrimPrefix(kit.Read(t, out.Name()), "errno"), "errno")
		return observed{output, string(r.Coverage), r.ExitCode}
	}
}

// undoneKinds are the kinds of state that a rewind restores.
var undoneKinds = strings.Fields(`globals libc locale heap poison mappings protection descriptors closing input_file deleted_input
	directory signals handler_exits timers at_exit at_once channels limits unasked_descriptors`)

// nativeKinds are those that it restores unless there is an emulator. Each of them takes far longer.
var nativeKinds = strings.Fields("thread threads_left thread_exits cancels cancels_early forks pipes_from waits loads converts unmaps hardens thread_stacks grows guards wiped private_lock")

func TestRewindRestoresEveryKindOfState(t *testing.T) {
	t.Parallel()
	emulated := map[string]kit.Guest{"emulated": kit.OwnGuest, "aarch64": kit.Aarch64, "arm": kit.Armhf}
	for _, name := range slices.AppendSeq(slices.Clone(kit.OurStores), maps.Keys(emulated)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bundle, store, runs := kit.StateBundle(t), name, uint64(1000)
			g, isEmulated := emulated[name]
			if isEmulated {
				bundle, store, runs = strippedState(t, g), "auto", 100
			}
			_, forked := observer(t, bundle, "store="+store, "reset=fork")
			s, rewound := observer(t, bundle, "store="+store, "reset=rewind")
			for _, kind := range slices.Concat(undoneKinds, nativeKinds) {
				if slices.Contains(nativeKinds, kind) {
					runs = 40
				}
				// There a worker that makes constants writable has to end.
				if isEmulated && (kind == "protection" || slices.Contains(nativeKinds, kind)) {
					continue
				}
				fresh := forked(kind)
				if fresh.exitCode >= 100 {
					t.Fatalf("%s did not run: %+v", kind, fresh.exitCode)
				}
				before := s.Stats().Rewound
				for i := range runs {
					if got := rewound(kind); got != fresh {
						t.Fatalf("%s, run %d: got %q and status %d, want %q and %d; same coverage: %v", kind, i+1,
							got.output, got.exitCode, fresh.output, fresh.exitCode, got.coverage == fresh.coverage)
					}
				}
				if stats := s.Stats(); stats.Rewound-before < runs*95/100 || stats.Reset != profiler.Rewind {
					t.Errorf("%s was hardly rewound: %+v\n%s", kind, stats, s.Warnings)
				}
			}
		})
	}
}

func TestShuffledInputsRunAsUnderFork(t *testing.T) {
	t.Parallel()
	for seed, name := range append([]string{"emulated", "token-lite"}, kit.OurStores...) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bundle, store, rounds := kit.StateBundle(t), name, 120
			if name == "emulated" {
				bundle, store, rounds = strippedState(t, kit.OwnGuest), "auto", 12
			}
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			_, forked := observer(t, bundle, "store="+store, "reset=fork")
			s, rewound := observer(t, bundle, "store="+store, "reset=rewind")
			rare := append(strings.Fields("unknown replaces orphans"), nativeKinds...)
			if name == "emulated" { // it counts the edges of threads that race
				rare = strings.Fields("thread forks loads replaces unknown unmaps")
			}
			for round := range rounds {
				// Most workers live through a few rounds.
				kinds := slices.Clone(undoneKinds)
				if name != "emulated" {
					kinds = append(kinds, rare[round%len(rare)])
				} else if round%2 == 0 {
					kinds = append(kinds, rare[round/2])
				}
				random.Shuffle(len(kinds), func(a, b int) { kinds[a], kinds[b] = kinds[b], kinds[a] })
				for i, kind := range kinds {
					if got, want := rewound(kind), forked(kind); got != want || want.exitCode >= 100 {
						t.Fatalf("round %d, after %v, %s: got %q and status %d, want %q and %d; same coverage: %v", round, kinds[:i], kind,
							got.output, got.exitCode, want.output, want.exitCode, got.coverage == want.coverage)
					}
				}
			}
			if stats := s.Stats(); stats.Rewound < stats.Executions*85/100 || s.Warnings.Len() > 0 {
				t.Errorf("got %+v\n%s", stats, s.Warnings)
			}
		})
	}
}

func TestAStackThatWentWithAMappingIsNotUsedAgain(t *testing.T) {
	t.Parallel()
	s, rewound := observer(t, kit.StateBundle(t), "store=minshadow", "reset=rewind")
	for range 20 {
		rewound("stack_in_hole")
		rewound("large_stack")
	}
	if stats := s.Stats(); stats.Unrepeated != 0 || stats.Rewound < 38 {
		t.Errorf("got %+v\n%s", stats, s.Warnings)
	}
}

func TestCPUTimeStartsAfreshForEachInput(t *testing.T) {
	t.Parallel()
	s := kit.Serve(t, kit.WithFile(kit.StateBundle(t)), "reset=rewind")
	for _, kind := range []string{"burns", "cpu_time"} {
		if code := s.Want(kind, forksrv.OK).ExitCode; code != 0 {
			t.Errorf("%s exits with %#b", kind, code)
		}
	}
	if stats := s.Stats(); stats.Rewound != 2 {
		t.Errorf("got %+v", stats)
	}
}

func TestAChildEndsLongBeforeItsLimitOnCPUTime(t *testing.T) {
	t.Parallel()
	o := kit.WithFile(kit.StateBundle(t))
	o.Env = append(o.Env, "LIMITS_CPU=1")
	s := kit.Serve(t, o, "reset=rewind")
	s.Want("burns", forksrv.OK)
	if s.Stats().Rewound != 0 {
		t.Errorf("got %+v", s.Stats())
	}
}

func TestASignalLeftPendingUnderTheSnapshotsMaskIsDropped(t *testing.T) {
	t.Parallel()
	o := kit.WithFile(kit.StateBundle(t))
	o.Env = append(o.Env, "BLOCKS_SIGPIPE=1")
	s := kit.Serve(t, o, "reset=rewind")
	for range 3 {
		if s.Want("pending_signal", forksrv.OK).ExitCode != 0 {
			t.Fatal("SIGPIPE is pending from the start")
		}
	}
	if stats := s.Stats(); stats.Rewound != 3 {
		t.Errorf("got %+v", stats)
	}
}

func TestWhatCannotBeUndoneEndsTheWorker(t *testing.T) {
	t.Parallel()
	wantWorkersEnded(t, kit.StateBundle(t), map[string]string{"unknown": "system call", "replaces": "mapping", "orphans": "child",
		"shared_lock": "robust mutex", "registers": "system call", "grows_down": "mapping"})
	for _, g := range kit.AllGuests {
		wantWorkersEnded(t, strippedState(t, g), map[string]string{"thread": "thread", "forks": "fork", "loads": "dlopen", "unknown": "system call", "unmaps": "mapping"})
	}
}

func wantWorkersEnded(t *testing.T, bundle string, reasons map[string]string) {
	_, forked := observer(t, bundle, "reset=fork")
	s, rewound := observer(t, bundle, "reset=rewind")
	for kind, why := range reasons {
		fresh, before := forked(kind), s.Stats().Rewound
		for range 5 {
			if got := rewound(kind); got != fresh {
				t.Errorf("%s: got %q, want %q", kind, got.output, fresh.output)
			}
		}
		if stats := s.Stats(); stats.Rewound != before || !strings.Contains(stats.NotRewound, why) {
			t.Errorf("%s: got %+v", kind, stats)
		}
		if rewound("globals") != forked("globals") || s.Stats().Rewound != before+1 {
			t.Errorf("the input after %s was not rewound in a fresh worker", kind)
		}
	}
}

func TestADifferenceFromForkTurnsRewindOff(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "trace")
	s := kit.Serve(t, kit.WithFile(kit.StateBundle(t)), "trace="+trace)
	for range 20 {
		s.Want("diverges", forksrv.OK)
	}
	lines := kit.ReadTrace(t, trace)
	if s.Want("diverges", forksrv.OK).ExitCode != 0 || !strings.Contains(s.Warnings.String(), "differed") ||
		len(lines) != 1 || lines[0].Reset != profiler.Fork || lines[0].Reason == "" {
		t.Errorf("got %+v\n%s", lines, s.Warnings)
	}
}

func TestStateThatOnlyTheNextInputSeesTurnsRewindOff(t *testing.T) {
	t.Parallel()
	for _, cycle := range [][]string{{"leaves_name", "takes_name"}, {"globals", "leaves_name", "takes_name"}, {"leaves_name", "libc", "globals", "takes_name"}} {
		s := kit.Serve(t, kit.WithFile(kit.StateBundle(t)), "reset=rewind")
		f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.StateBundle(t), "@@"}, Env: []string{"SANSHIFT_RESET=rewind"}})
		for i := range 600 * len(cycle) {
			s.Want(cycle[i%len(cycle)], forksrv.OK)
			f.Run(cycle[i%len(cycle)])
		}
		f.WantExit("leaves_name", 0)
		f.WantExit("takes_name", 0)
		if s.Stats().Reset != profiler.Fork || !strings.Contains(s.Warnings.String(), "differed") {
			t.Errorf("%v: got %+v\n%s", cycle, s.Stats(), s.Warnings)
		}
	}
}

func TestAFindingOfAProofsForkIsReported(t *testing.T) {
	t.Parallel()
	s := kit.Serve(t, kit.WithFile(kit.StateBundle(t)), "reset=rewind")
	s.Want("diverges", forksrv.OK)
	s.WantFindingOf("crashes_when_fresh", "heap-buffer-overflow")
}

func TestAFindingOfTheCountingRunIsNotDropped(t *testing.T) {
	t.Parallel()
	s := kit.Serve(t, kit.WithFile(kit.Workload(t)), "gate=pattern", "gate_audit=0", "reset=fork", "sample_every=2")
	s.Want("index 9", forksrv.OK)
	s.Want("index 10", forksrv.OK)
	if got := kit.ContentsOf(t, s.Apart); !slices.Equal(got, []string{"index 10"}) || !strings.Contains(s.Warnings.String(), "the gate let through") {
		t.Errorf("saved %q\n%s", got, s.Warnings)
	}
	// This store cannot see that the block has only ten bytes.
	s = kit.Serve(t, kit.WithFile(kit.Workload(t)), "store=token-lite", "reset=fork", "sample_every=2")
	s.Want("index 10", forksrv.OK)
	s.Want("index 10", forksrv.OK)
	if got := kit.ContentsOf(t, s.Apart); !slices.Equal(got, []string{"index 10"}) || !strings.Contains(s.Warnings.String(), "the chosen store cannot see") {
		t.Errorf("saved %q\n%s", got, s.Warnings)
	}
}

func TestAnOverflowBehindTheGateLeavesRewindOn(t *testing.T) {
	t.Parallel()
	s := kit.Serve(t, kit.WithFile(kit.Workload(t)), "gate=pattern", "gate_audit=0")
	s.Want("count 5", forksrv.OK)
	for range 10 {
		s.Want("count 3000", forksrv.OK)
	}
	if saved := kit.ContentsOf(t, s.Apart); s.Stats().Reset != profiler.Rewind || len(saved) != 1 || !strings.Contains(s.Warnings.String(), "the gate let through") {
		t.Errorf("got %+v\n%s", s.Stats(), s.Warnings)
	}
}

func TestTheProgramsOwnRandomnessLeavesRewindOn(t *testing.T) {
	t.Parallel()
	s := kit.Serve(t, kit.WithFile(kit.StateBundle(t)), "reset=rewind")
	for range 600 {
		s.Want("random_path", forksrv.OK)
	}
	if stats := s.Stats(); stats.Reset != profiler.Rewind || s.Warnings.Len() > 0 {
		t.Errorf("got %+v\n%s", stats, s.Warnings)
	}
}

func TestACrashThatDoesNotRepeatIsSavedApart(t *testing.T) {
	t.Parallel()
	s := kit.Serve(t, kit.WithFile(kit.StateBundle(t)), "reset=rewind")
	s.Want("crashes_when_rewound", forksrv.OK)
	s.Want("crashes_when_rewound", forksrv.OK)
	saved, _ := filepath.Glob(filepath.Join(s.Apart, "*"))
	if s.Stats().Unrepeated != 1 || len(saved) != 1 || kit.Read(t, saved[0]) != "crashes_when_rewound" {
		t.Errorf("got %+v and %v", s.Stats(), saved)
	}
}

func TestARaceIsSavedWithTheReportOfItsRun(t *testing.T) {
	t.Parallel()
	s := kit.Serve(t, kit.WithFile(kit.StateBundle(t)), "reset=rewind")
	s.Want("races", forksrv.OK)
	s.Want("races", forksrv.OK)
	reports := kit.FilesNamed(t, s.Apart, "reports", "*,unrepeated")
	if len(reports) != 1 || !strings.Contains(kit.Read(t, reports[0]), "heap-buffer-overflow") || !strings.Contains(kit.Read(t, reports[0]), " in overflow ") {
		t.Errorf("got %v\n%s", reports, s.Warnings)
	}
}

// footprint adds up the resources of a process and its descendants.
type footprint struct{ rssMiB, descriptors, mappings int }

func footprintOf(t *testing.T, pids []int) (f footprint) {
	for _, pid := range pids {
		descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		f.rssMiB += int(profiler.RSS(pid) >> 20)
		f.descriptors += len(descriptors)
		f.mappings += strings.Count(kit.Read(t, fmt.Sprintf("/proc/%d/maps", pid)), "\n")
	}
	return f
}

func TestAMillionExecutionsLeakNothing(t *testing.T) {
	t.Parallel()
	// On one core, as under afl-fuzz, no execution waits for another core to wake.
	restore, err := aflclient.OnOneCore()
	defer restore()
	kit.Check(t, err)
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.StateBundle(t), "@@"}, Env: []string{"SANSHIFT_STORE=minshadow", "SANSHIFT_RESET=rewind"}})
	heavy := strings.Fields("heap mappings descriptors locale signals poison")
	runs := func(count int) footprint {
		for i := range count {
			if i%500 == 0 {
				f.WantExit(heavy[i/500%len(heavy)], 0)
			} else {
				f.WantExit("globals", 0)
			}
		}
		return footprintOf(t, f.Descendants())
	}
	early, late := runs(100_000), runs(900_000)
	// Workers come and go, each with its own patched pages of libc.
	if late.rssMiB > early.rssMiB+10 || late.descriptors > early.descriptors+8 || late.mappings > early.mappings+40 {
		t.Errorf("grew from %+v to %+v", early, late)
	}
	t.Logf("from %+v to %+v", early, late)
}

func TestOneInputHasOneMapInEveryVariant(t *testing.T) {
	t.Parallel()
	program := kit.CasesBundle(t, "-O2")
	inputs := []string{"standard_library 0", "overflow_after_catch 0", "heap_in_loop 0", "variable_length_arrays 0", "sscanf_set 0"}
	var want [][]byte
	for _, setting := range []string{"store=minshadow", "store=rbtree", "store=token", "store=token-lite", "store=asan", "gate=pattern"} {
		for _, reset := range []string{"reset=fork", "reset=rewind"} {
			s := kit.Serve(t, kit.WithFile(program), setting, reset, "gate_audit=0")
			for i, input := range inputs {
				s.Want(input, forksrv.OK) // behind a gate, the second map is the plain variant's
				got := s.Want(input, forksrv.OK).Coverage
				if len(want) == i {
					want = append(want, slices.Clone(got))
				}
				if !bytes.Equal(got, want[i]) || bytes.Equal(got, want[(i+1)%len(want)]) && len(want) > 1 {
					t.Errorf("%s %s: %s has another map", setting, reset, input)
				}
			}
		}
	}
}
