package fuzzers

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/report"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

// pastComparisons is the shortest input that gets to the bug which BEHIND names.
const pastComparisons = "\xde\xc0\xed\xfe\x0d\xd0\xad\x1bbytes!a string"

func wantAll(t *testing.T, o kit.Outcome, status int, phrases ...string) {
	t.Helper()
	if o.Status.ExitStatus() != status || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(o.Stderr, p) }) {
		t.Errorf("want status %d and %q, got %v", status, phrases, o)
	}
}

func functionsOf(frames []report.Frame) (names []string) {
	for _, frame := range frames {
		names = append(names, frame.Function)
	}
	return names
}

func TestLibFuzzerIsGuidedByComparisons(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "corpus/seed", strings.Repeat("x", 24))
	o := kit.Run(t, dir, "BEHIND=freed", "ASAN_OPTIONS=exitcode=77:dedup_token_length=3", kit.DropIn(t), "corpus", "-seed=1", "-runs=50000000", "-print_final_stats=1", "-close_fd_mask=3")
	wantAll(t, o, 77, "INITED cov: ", "DEDUP_TOKEN: peek--commit--LLVMFuzzerTestOneInput", "ABORTING", "stat::number_of_executed_units", "Test unit written to ./crash-")
	r := kit.WantBug(t, o, "heap-use-after-free")
	if freed, made := functionsOf(r.Freed), functionsOf(r.Allocated); !slices.Equal(freed[:2], []string{"drop", "commit"}) || made[0] != "make" || !strings.Contains(fmt.Sprint(made), "MutateAndTestOne") {
		t.Error(o)
	}
	if crashes := kit.FilesNamed(t, dir, "crash-*"); len(crashes) != 1 || !strings.HasPrefix(kit.Read(t, crashes[0]), pastComparisons) {
		t.Errorf("got %q", crashes)
	}
}

func TestLibFuzzerIsGuidedInASharedLibrary(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "corpus/seed", "Lxxxx")
	o := kit.Run(t, dir, "ONLY=library", kit.DropIn(t), "corpus", "-seed=1", "-runs=50000000", "-max_len=5", "-exact_artifact_path=found")
	if r := kit.WantBug(t, o, "heap-buffer-overflow"); r.Stack[0].Function != "library_reads" || kit.Read(t, dir, "found") != "L!ib!" {
		t.Error(o)
	}
}

func TestLibFuzzerLeavesEachKindOfArtifact(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		bug, flag, artifact, says string
		status                    int
	}{
		{"overflow", "-runs=9", "crash", "AddressSanitizer: heap-buffer-overflow", 1},
		{"returned", "-runs=9", "crash", "AddressSanitizer: stack-use-after-return", 1},
		{"recurse", "-runs=9", "crash", "AddressSanitizer: stack-overflow", 1},
		{"null", "-runs=9", "crash", "AddressSanitizer: SEGV", 1},
		{"abort", "-runs=9", "crash", "libFuzzer: deadly signal", 77},
		{"exit", "-runs=9", "crash", "libFuzzer: fuzz target exited", 77},
		{"leak", "-runs=9", "leak", "Direct leak of 24 byte(s)", 77},
		{"hang", "-timeout=1", "timeout", "libFuzzer: timeout after", 70},
		{"request", "-malloc_limit_mb=100", "oom", "out-of-memory (malloc(3221225472))", 71},
		{"hoard", "-rss_limit_mb=200", "oom", "Live Heap Allocations", 71},
	} {
		dir := t.TempDir()
		kit.Write(t, dir, "corpus/seed", "!"+c.bug)
		o := kit.Run(t, dir, kit.DropIn(t), "corpus", c.flag, "-artifact_prefix=at-")
		wantAll(t, o, c.status, c.says, "bugs.c:")
		if found := kit.FilesNamed(t, dir, "at-"+c.artifact+"-*"); len(found) != 1 || kit.Read(t, found[0]) != "!"+c.bug {
			t.Errorf("%s: got %q", c.bug, found)
		}
	}
	dir := t.TempDir()
	wantAll(t, kit.Run(t, dir, "ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0", kit.DropIn(t), kit.Write(t, dir, "a", "!leak"), kit.Write(t, dir, "b", "!returned")), 0, "Executed")
	wantAll(t, kit.Run(t, dir, kit.DropIn(t), "--", "-seed=1337", "-runs=4"), 0, "Done 4 runs")
}

func TestABugOfTwoInputsHasAWholeReport(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := kit.Write(t, dir, "first", "!later")
	kit.Succeed(t, dir, kit.DropIn(t), first, "-detect_leaks=0")
	r := kit.WantBug(t, kit.Run(t, dir, kit.DropIn(t), first, first, "-detect_leaks=0"), "heap-use-after-free")
	if r.Freed[0].Function != "drop" || r.Allocated[0].Function != "make" {
		t.Error(r.Text)
	}
}

func TestFramesCanBeLookedUpInTheBundleLater(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	input := kit.Write(t, dir, "input", "!freed")
	r := kit.WantBug(t, kit.Run(t, dir, "ASAN_OPTIONS=symbolize=0", kit.DropIn(t), input), "heap-use-after-free")
	for name, frame := range map[string]report.Frame{"peek": r.Stack[0], "drop": r.Freed[0], "make": r.Allocated[0]} {
		o := kit.Succeed(t, dir, "llvm-symbolizer", "--obj="+frame.Module, fmt.Sprintf("%#x", frame.Offset))
		if frame.Function != "" || !strings.HasPrefix(o.Stdout, name+"\n") || !strings.Contains(o.Stdout, "bugs.c:") {
			t.Errorf("%+v: %v", frame, o)
		}
	}
	// It needs no LLVM and no home.
	bare := kit.Run(t, dir, "env", "-i", "PATH=/nowhere", "HOME=/proc/nowhere", kit.DropIn(t), input)
	if r := kit.WantBug(t, bare, "heap-use-after-free"); r.Stack[0].Function != "peek" || r.Stack[0].Line == 0 || r.Freed[0].Function != "drop" {
		t.Error(bare)
	}
}

func TestLibFuzzerStartsItselfAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i, input := range []string{"a", "aa", "!overflow", "L"} {
		kit.Write(t, dir, fmt.Sprint("all/", i), input)
	}
	kit.Check(t, os.Mkdir(filepath.Join(dir, "kept"), 0o755))
	kit.Succeed(t, dir, kit.DropIn(t), "-merge=1", "kept", "all")
	var kept []string
	for _, path := range kit.FilesNamed(t, dir, "kept/*") {
		kept = append(kept, kit.Read(t, path))
	}
	slices.Sort(kept)
	if !slices.Equal(kept, []string{"L", "a"}) {
		t.Errorf("kept %q", kept)
	}

	// The allocator gives its memory back after each round, and the harness rejects what begins with R.
	kit.Succeed(t, dir, "ONLY=", kit.DropIn(t), "kept", "-seed=1", "-runs=5000", "-rss_limit_mb=0", "-purge_allocator_interval=0", "-use_value_profile=1", "-dict="+kit.Write(t, dir, "words", `"R"`))
	if all := kit.FilesNamed(t, dir, "kept/*"); len(all) < 10 || slices.ContainsFunc(all, func(path string) bool { return kit.Read(t, path)[0] == 'R' }) {
		t.Errorf("kept %q", all)
	}

	kit.Write(t, dir, "long", pastComparisons+"\x00 and the rest")
	kit.Succeed(t, dir, "BEHIND=overflow", kit.DropIn(t), "-minimize_crash=1", "-runs=5000", "-seed=1", "-exact_artifact_path=short", "long")
	if short := kit.Read(t, dir, "short"); short != pastComparisons {
		t.Errorf("got %q", short)
	}

	kit.Write(t, dir, "near/seed", pastComparisons+"!")
	wantAll(t, kit.Run(t, dir, "BEHIND=twice", kit.DropIn(t), "near", "-fork=1", "-max_total_time=200"), 1, "double-free")
	// An ordinary bundle is started again without the flag that made it act so.
	kit.Write(t, dir, "bad/seed", "!abc")
	o := kit.Run(t, dir, libFuzzerHarness(t), "bad", "-jobs=2")
	wantAll(t, o, 1, "Job 1 exited")
	if !strings.Contains(kit.Read(t, dir, "fuzz-1.log"), "Test unit written") {
		t.Error(o)
	}
}

func TestACustomMutatorIsUsedOrNamed(t *testing.T) {
	t.Parallel()
	program := kit.MakeOnce(t, "mutator", `SANSHIFT_ENGINE=afl sanshift-c++ -O1 -fsanitize=fuzzer,address libfuzzer/mutator.cc -o "$OUT"`)
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/seed", "seed")
	wantAll(t, kit.Run(t, dir, "sanshift", "fuzz", program, "-i", "seeds", "-o", "out", "-E", "100"), 0, "custom mutator")
	kit.WantRefusal(t, kit.Run(t, dir, program, "-runs=1"), "holds no libFuzzer", "SANSHIFT_ENGINE=libfuzzer")

	program = kit.BundleOf(t, "mutator-ordinary", "sanshift-c++ -O1 -fsanitize=fuzzer,address libfuzzer/mutator.cc")
	o := kit.Run(t, dir, program, "-seed=1", "-runs=20000000", "-max_len=16")
	kit.WantBug(t, o, "heap-buffer-overflow")
	if !regexp.MustCompile(`MS: \d+ .*Custom-`).MatchString(o.Stderr) {
		t.Error(o)
	}
}

func TestClusterFuzzGetsItsReportUnderAFL(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "stderr")
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{libFuzzerHarness(t), "2147483647"}, Env: []string{"AFL_DRIVER_STDERR_DUPLICATE_FILENAME=" + file}})
	f.WantExit("fine", 0)
	f.WantCrash("!12345678")
	if !strings.Contains(kit.Read(t, file), "ERROR: AddressSanitizer: heap-buffer-overflow") {
		t.Error(kit.Read(t, file))
	}
}

func TestPluginsAndOraclesServeLibFuzzer(t *testing.T) {
	t.Parallel()
	dir := kit.CopyOf(t, "libfuzzer")
	kit.Shell(t, dir, `export SANSHIFT_ENGINE=libfuzzer
		sanshift-cc -O1 -fPIC -shared -DPLUGIN plugin_host.c -o plugin.so
		SANSHIFT_ORACLES=undefined sanshift-cc -O1 -fsanitize=fuzzer,address plugin_host.c -o host`)
	wantAll(t, kit.Run(t, dir, "./host", "-seed=1", "-runs=2000000", "-exact_artifact_path=found"), 1, "undefined oracle", "signed integer overflow")
	if found := kit.Read(t, dir, "found"); !strings.HasPrefix(found, "abc") {
		t.Errorf("got %q", found)
	}
}

func TestALibFuzzerCampaignGoesOnPastItsBugs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/fine", "!")
	kit.Write(t, dir, "seeds/fatal", "!exit")
	kit.Write(t, dir, "words", `"!later"`+"\n"+`"!leak"`+"\n"+`"!twice"`)
	fuzz := []string{"ONLY=exit later leak twice", "sanshift", "fuzz", kit.DropIn(t), "-i", "seeds", "-o", "out", "-j", "2", "-x", "words"}
	want := []string{"double-free", "fuzz-target-exited", "heap-use-after-free", "memory-leak"}
	cmd := kit.Command{Dir: dir, Argv: append(fuzz, "--time", "200", "--", "-max_len=6")}.Prepare(t.Context())
	cmd.Stderr = t.Output()
	kit.Check(t, cmd.Start())
	kit.Eventually(t, "all bugs were listed", func() bool {
		list, _ := os.ReadFile(filepath.Join(dir, "out/bugs/bugs.txt"))
		return !slices.ContainsFunc(want, func(bug string) bool { return !strings.Contains(string(list), bug) })
	})
	kit.Check(t, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 3 {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
	bugs := kit.ListedBugs(t, dir, "out/bugs")
	for _, b := range bugs {
		if len(slices.Compact(slices.Sorted(slices.Values(b.Crashes)))) != len(b.Crashes) {
			t.Errorf("a crash counts twice: %q", b.Crashes)
		}
		switch text := kit.Read(t, b.Report); b.Type {
		case "heap-use-after-free":
			if b.Frames[0].Function != "peek" || !strings.Contains(text, " in drop ") || !strings.Contains(text, "earlier inputs") {
				t.Error(text)
			}
		case "fuzz-target-exited":
			if b.Frames[0].Function != "commit" {
				t.Error(text)
			}
		default:
			kit.WantBug(t, kit.Run(t, "", "sh", "-c", b.Command), b.Type)
		}
	}
	if len(bugs) != len(want) {
		t.Errorf("got %+v", bugs)
	}
	kit.WantRefusal(t, kit.Run(t, dir, append(fuzz, "--", "-fork=2")...), "-fork", "-j")
	kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "fuzz", kit.Greet(t), "--engine", "libfuzzer", "-i", "seeds", "-o", "other"), "holds no libFuzzer")
}
