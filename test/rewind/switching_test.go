package rewind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/profiler"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

func TestThresholdSwitchesDownAndUpAgain(t *testing.T) {
	t.Parallel()
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}, Env: []string{"SANSHIFT_POLICY=threshold", "SANSHIFT_TRACE=trace"}})
	for _, input := range []string{"work 10", "work 5000", "work 10"} {
		for range 2000 {
			f.WantExit(input, 0)
		}
	}
	kit.Check(t, f.Close())
	var got []string
	for _, line := range kit.ReadTrace(t, filepath.Join(f.Dir, "trace")) {
		got = append(got, fmt.Sprint(line.Executions, " ", line.Store, " ", line.Reason != "", " ", line.Accesses >= 5000))
		if line.Version != 1 || line.Checked != line.Executions || line.HeapGiB != 1 || line.Inserts == 0 || line.Deletes == 0 || line.RSSBytes == 0 || line.ExecNs == 0 {
			t.Errorf("got %+v", line)
		}
	}
	want := []string{
		"1000 rbtree true false", "2000 rbtree false false", "3000 minshadow true true", "4000 minshadow false true",
		"5000 rbtree true false", "6000 rbtree false false", "6000 rbtree false false",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAHeavyInputLeavesTheTree(t *testing.T) {
	t.Parallel()
	var samples []profiler.Sample
	o := kit.WithFile(kit.Workload(t))
	o.Policy = func(all []profiler.Sample, _ profiler.Options) profiler.Decision {
		samples = all
		return profiler.Decision{Choice: profiler.Choice{Store: profiler.RBTree, Reset: profiler.Rewind}, Reason: "mine"}
	}
	s := kit.Serve(t, o)
	s.Resample()
	s.Want("work 1", forksrv.OK)
	s.Resample()
	s.Want("work 1000000", forksrv.OK)
	if len(samples) != 2 || samples[1].Store != profiler.RBTree || samples[1].OverBudget != 1 || samples[1].Accesses < 1000000 {
		t.Errorf("got %+v", samples)
	}
}

func TestAFullHeapMovesToTheNextClass(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"auto", "rbtree", "token"} {
		s := kit.Serve(t, kit.WithFile(kit.Workload(t)), "store="+store, "sample_every=4")
		for _, input := range []string{"reserve 3072", "reserve 10", "reserve 10", "reserve 10"} {
			if r := s.Want(input, forksrv.OK); r.ExitCode != 0 {
				t.Errorf("%s: malloc failed", store)
			}
		}
		if gib := s.Stats().HeapGiB; gib != 4 && store != "token" {
			t.Errorf("%s: the heap has %d GiB", store, gib)
		}
		if r := s.Want("behind 3072", forksrv.Crash).Report(); r.Bug != "heap-buffer-overflow" {
			t.Error(r.Text)
		}
		for range 8 {
			s.Want("work 1", forksrv.OK)
		}
		if stats := s.Stats(); stats.HeapGiB != 1 || stats.Unrepeated != 0 {
			t.Errorf("%s: got %+v", store, stats)
		}
	}
}

func TestPastTheLargestHeapStockASanTakesOver(t *testing.T) {
	t.Parallel()
	s := kit.Serve(t, kit.WithFile(kit.Workload(t)), "rss_limit_mb=8000")
	if r := s.Want("hoard 17", forksrv.OK); r.ExitCode != 0 {
		t.Error("malloc failed")
	}
	if r := s.Want("reserve 17000", forksrv.OK); r.ExitCode != 7 {
		t.Error("a request above 16 GiB was served")
	}
}

func TestRunningOutOfMemoryIsNoCrash(t *testing.T) {
	t.Parallel()
	for _, reset := range []string{"fork", "rewind"} {
		s := kit.Serve(t, kit.WithFile(kit.Workload(t)), "rss_limit_mb=100", "reset="+reset)
		s.Want("touch 110", forksrv.OutOfMemory)
		s.Want("touch 4000", forksrv.OutOfMemory)
		s.Want("touch 50", forksrv.OK)
	}
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t)}, Env: []string{"SANSHIFT_RSS_LIMIT_MB=100"}})
	f.WantExit("touch 400", 1)
	kit.WantRefusal(t, kit.Command{Stdin: "touch 4000", Argv: []string{"ASAN_OPTIONS=hard_rss_limit_mb=100", kit.Workload(t)}}.Run(t), "out of memory")
	// The quarantine gives memory back.
	kit.Serve(t, kit.WithFile(kit.Workload(t)), "rss_limit_mb=450").Want("churn 2000", forksrv.OK)
}

func TestGatesPassOnOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	// The first two take one path, the third takes it more often, and the last takes only part of it.
	inputs := []string{"work 40", "work 41", "work 200", "work 0"}
	for gate, checked := range map[string]uint64{"off": 4, "pattern": 2, "counts": 3, "coverage": 2} {
		s := kit.Serve(t, kit.WithFile(kit.BundleOf(t, "workload-O0", "sanshift-cc -O0 workload.c")), "gate="+gate, "gate_audit=0")
		for _, input := range inputs {
			s.Want(input, forksrv.OK)
		}
		if got := s.Stats(); got.Checked != checked || got.Executions != 4 {
			t.Errorf("%s: got %+v", gate, got)
		}
	}
}

func TestAPatternIsSeenOnlyAfterACleanCheck(t *testing.T) {
	t.Parallel()
	for audit, outcome := range map[string]forksrv.Outcome{"0": forksrv.OK, "100": forksrv.Crash} {
		s := kit.Serve(t, kit.WithFile(kit.Workload(t)), "gate=pattern", "gate_audit="+audit)
		s.Want("index 10", forksrv.Crash)
		s.Want("index 10", forksrv.Crash)
		s.Want("index 9", forksrv.OK)
		s.Want("index 10", outcome)
		if got := s.Stats(); (got.AuditFindings == 1) != (outcome == forksrv.Crash) {
			t.Errorf("got %+v", got)
		}
	}
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}, Env: []string{"SANSHIFT_GATE=pattern", "SANSHIFT_GATE_USE=always", "SANSHIFT_TRACE=trace"}})
	for range 10000 {
		f.WantExit("index 9", 0)
	}
	kit.Check(t, f.Close())
	lines := kit.ReadTrace(t, filepath.Join(f.Dir, "trace"))
	if last := lines[len(lines)-1]; last.Audited < 50 || last.Audited > 150 || last.Checked != last.Audited+1 {
		t.Errorf("got %+v", last)
	}
}

func TestOneCampaignFindsThreeClassesOfBug(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "in/seed", "a")
	fuzzer := kit.Command{Dir: dir, Argv: []string{"afl-fuzz", "-V", "120", "-t", "100", "-i", "in", "-o", "out", "--", kit.OraclesBundle(t), "@@"}}.Prepare(t.Context())
	kit.Check(t, fuzzer.Start())
	kit.Eventually(t, "three crashes were saved", func() bool { return len(kit.CrashesIn(dir)) >= 3 })
	kit.Check(t, errors.Join(fuzzer.Process.Signal(os.Interrupt), fuzzer.Wait()))
	for _, crash := range kit.CrashesIn(dir) {
		letter := kit.Read(t, crash)[:1]
		o := kit.Run(t, "", kit.OraclesBundle(t), crash)
		if r := kit.WantBug(t, o, kit.OracleBugs[letter]); r.Stack[0].Function != "main" || strings.Contains(o.Stderr, " oracle\n") == (letter == "h") {
			t.Error(o)
		}
	}
}

func TestOraclesRunSilentlyAfterTheProgram(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "good", "a")
	kit.Write(t, dir, "bad", "u")
	if o := kit.Shell(t, dir, kit.OraclesBundle(t)+" < good"); o.Stdout != "started\n" || o.Stderr != "" {
		t.Error(o)
	}
	kit.WantBug(t, kit.Run(t, dir, "bash", "-c", kit.OraclesBundle(t)+" < bad"), kit.OracleBugs["u"])
	kit.Shell(t, dir, "cat bad | "+kit.OraclesBundle(t)) // a pipe cannot be read again
}

func TestOraclesDisturbNeitherMapNorClock(t *testing.T) {
	t.Parallel()
	for _, gate := range []string{"off", "pattern"} {
		f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.OraclesBundle(t), "@@"}, Env: []string{"SANSHIFT_GATE=" + gate}})
		f.WantCrash("i")
		f.WantCrash("u")
		f.Timeout = 200 * time.Millisecond
		f.WantExit("s", 0)
		first := slices.Clone(f.Coverage)
		f.WantExit("s", 0)
		if !slices.Equal(first, f.Coverage) || slices.Max(first) != 1 {
			t.Errorf("got the maps %v and %v", first, f.Coverage)
		}
	}
}

func TestRunHonoursItsContextAndTimeout(t *testing.T) {
	t.Parallel()
	s := kit.Serve(t, forksrv.Options{Bundle: kit.Workload(t), Timeout: 500 * time.Millisecond, MaxInput: 20})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := s.Run(ctx, []byte("hang 0")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	s.Want("hang 1", forksrv.Timeout)
	if _, err := s.Run(t.Context(), make([]byte, 21)); err == nil || s.Want("exit 9", forksrv.OK).ExitCode != 9 {
		t.Errorf("got %v", err)
	}
	kit.Check(t, s.Close())
	if _, err := s.Run(t.Context(), nil); !errors.Is(err, forksrv.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

// Not parallel, since it counts the whole process's allocations.
func TestRunAllocatesNothing(t *testing.T) {
	s := kit.Serve(t, kit.WithFile(kit.Workload(t)), "sample_every=1000000")
	input := []byte("work 10")
	if average := testing.AllocsPerRun(2000, func() { _, _ = s.Run(t.Context(), input) }); average != 0 || s.Stats().Executions != 2001 {
		t.Errorf("%v allocations for each run", average)
	}
}
