package detect

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/report"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

const (
	withLeaks    = "ASAN_OPTIONS=detect_leaks=1"
	withBoth     = withLeaks + ":detect_stack_use_after_return=1"
	leakerSource = " -O1 -g -w leaks.c -pthread -ldl"
)

var (
	// Stock LeakSanitizer wakes threads and faults on a protected page, so only ours get those cases in full.
	beyondStock  = []string{"MUST_NOT_WAKE=1", "MAY_PROTECT=1"}
	keepingCases = strings.Fields("nothing free keep move free-early exit fibre guard library threads unjoined fork ignore disable region")
	losingCases  = strings.Fields("lose lose-huge lose-two lose-list lose-cycle lose-early lose-middle lose-child lose-joined lose-origin lose-strayed lose-region")
	leakLine     = regexp.MustCompile(`(?m)^(Direct|Indirect) leak of .*|^SUMMARY: .*`)
)

func leaker(t *testing.T) string { return kit.BundleOf(t, "leaker", "sanshift-cc"+leakerSource) }

func leakingHarness(t *testing.T) string {
	return kit.BundleOf(t, "leaking-harness", "sanshift-cc -DHARNESS -fsanitize=fuzzer"+leakerSource)
}

func leakLines(text string) []string {
	return slices.Sorted(slices.Values(leakLine.FindAllString(text, -1)))
}

func TestLeaksAreThoseOfLeakSanitizer(t *testing.T) {
	t.Parallel()
	stock := kit.MakeOnce(t, "stock-leaker", `clang -fsanitize=address -fno-omit-frame-pointer -o "$OUT"`+leakerSource)
	for _, input := range slices.Concat(keepingCases, losingCases) {
		want := kit.Command{Stdin: input, Argv: []string{withBoth + ":symbolize=0", stock}}.Run(t)
		// Before LLVM 17 it knew nothing of threads' results, and it knows no threads of C11.
		if strings.HasPrefix(input, "lose") != (want.Status != 0) && !strings.Contains("threads unjoined lose-joined", input) {
			t.Fatalf("%s under stock ASan: %v", input, want)
		}
		for _, run := range [][]string{{withLeaks, "SANSHIFT_STORE=minshadow"}, {withBoth, "SANSHIFT_STORE=minshadow"}, {withBoth, "SANSHIFT_STORE=rbtree"}} {
			got := kit.Command{Stdin: input, Argv: slices.Concat(run, beyondStock, []string{leaker(t)})}.Run(t)
			if !strings.HasPrefix(input, "lose") {
				if got.Status != 0 || got.Stderr != "" {
					t.Errorf("%s with %s: %v", input, run, got)
				}
				continue
			}
			kit.WantBug(t, got, "memory-leak")
			if want.Status != 0 && (got.Status != want.Status || !slices.Equal(leakLines(got.Stderr), leakLines(want.Stderr))) {
				t.Errorf("%s with %s: got %v\nwant %v", input, run, got, want)
			}
		}
	}
	r := kit.WantBug(t, kit.Command{Stdin: "lose", Argv: []string{withLeaks, leaker(t)}}.Run(t), "memory-leak")
	if r.Sanitizer != "LeakSanitizer" || r.Stack[0].Function != "lose_one" || r.Stack[1].Function != "act" {
		t.Error(r.Text)
	}
	if o := (kit.Command{Stdin: "lose-and-ask", Argv: []string{withLeaks, leaker(t)}}).Run(t); o.Stdout != "asked: 1\n" || o.Status != 0 || !strings.Contains(o.Stderr, "Direct leak of 7") {
		t.Error(o)
	}
	for _, off := range []string{"ASAN_OPTIONS=", "LSAN_OPTIONS=detect_leaks=0", "LSAN_OPTIONS=leak_check_at_exit=0"} {
		if o := (kit.Command{Stdin: "lose", Argv: []string{withLeaks, "LSAN_OPTIONS=detect_leaks=1", off, leaker(t)}}).Run(t); o.Status != 0 || o.Stderr != "" {
			t.Error(off, o)
		}
	}
}

func TestThreadsThatStartAndEndDuringASearchLoseNothing(t *testing.T) {
	t.Parallel()
	if o := (kit.Command{Stdin: "come-and-go", Argv: []string{withLeaks, leaker(t)}}).Run(t); o.Status != 0 || o.Stderr != "" {
		t.Error(o)
	}
}

// wantLeaksBlamed has each losing input follow others in its worker.
func wantLeaksBlamed(t *testing.T, s kit.Server, keeping, losing []string) {
	t.Helper()
	for i, input := range losing {
		for _, before := range slices.Concat(keeping[i%len(keeping):], keeping[:i%len(keeping)]) {
			s.Want(before, forksrv.OK)
		}
		if r := s.Want(input, forksrv.Crash).Report(); r.Bug != "memory-leak" || len(r.Stack) == 0 {
			t.Errorf("%s: %s", input, r.Text)
		}
	}
	if saved, _ := os.ReadDir(s.Apart); len(saved) > 0 || s.Warnings.Len() > 0 {
		t.Errorf("saved %v, and warned: %s", saved, s.Warnings)
	}
}

func TestTheInputThatLeaksIsBlamed(t *testing.T) {
	t.Parallel()
	rewindable := strings.Fields("nothing free keep move free-early exit fibre ignore disable region")
	for _, settings := range [][]string{{"store=minshadow", "reset=rewind"}, {"store=rbtree", "reset=rewind"}, {"store=minshadow", "reset=fork"}} {
		s := kit.Serve(t, forksrv.Options{Bundle: leaker(t), Env: append(beyondStock, withBoth)}, settings...)
		wantLeaksBlamed(t, s, rewindable, losingCases)
		if stats := s.Stats(); settings[1] == "reset=rewind" && (int(stats.Rewound) != len(rewindable)*len(losingCases) || "store="+string(stats.Store) != settings[0]) {
			t.Errorf("%s: %+v", settings, stats)
		}
		wantLeaksBlamed(t, s, keepingCases, losingCases[:1])
	}
	s := kit.Serve(t, forksrv.Options{Bundle: leakingHarness(t), Env: []string{withBoth}}, "reset=rewind")
	wantLeaksBlamed(t, s, strings.Fields("nothing free ignore disable region"), losingCases)
	wantLeaksBlamed(t, s, strings.Fields("store free"), []string{"lose-early", "lose-middle"})
	s = kit.Serve(t, forksrv.Options{Bundle: leaker(t), Env: []string{withLeaks, "LOSE_AT_START=1"}}, "reset=rewind")
	s.Want("nothing", forksrv.Crash)
}

func TestLeaksAreFoundWithoutSource(t *testing.T) {
	t.Parallel()
	bundle := kit.MakeOnce(t, "binary-leaker", `gcc -DWITHOUT_INTERFACE -o "$OUT.plain"`+leakerSource+`; sanshift build -q --binary "$OUT.plain" -o "$OUT"`)
	s := kit.Serve(t, forksrv.Options{Bundle: bundle, Env: []string{withLeaks}}, "reset=rewind")
	wantLeaksBlamed(t, s, strings.Fields("free keep move exit"), losingCases[:len(losingCases)-1])
	wantLeaksBlamed(t, s, strings.Fields("threads unjoined library fibre"), losingCases[:1])
	s = kit.Serve(t, forksrv.Options{Bundle: bundle, Env: []string{withLeaks, "LOSE_ALWAYS=1"}}, "reset=rewind", "leaks=once")
	for range 10 {
		s.Want("free", forksrv.OK)
	}
	if saved, _ := filepath.Glob(s.Apart + "/leaks/*"); len(saved) != 1 || s.Stats().Rewound < 9 {
		t.Errorf("saved %v: %+v", saved, s.Stats())
	}
}

func TestALeakThatTakesTwoInputsIsSavedAsASequence(t *testing.T) {
	t.Parallel()
	s := kit.Serve(t, forksrv.Options{Bundle: leakingHarness(t), Env: []string{withLeaks}}, "reset=rewind")
	for _, input := range strings.Fields("free store free nothing store") {
		s.Want(input, forksrv.OK)
	}
	inputs, _ := filepath.Glob(s.Apart + "/sequences/*/*")
	if len(inputs) != 2 || kit.Read(t, inputs[0]) != "store" || !strings.Contains(kit.Read(t, filepath.Dir(inputs[0])+".txt"), "Direct leak of 15") {
		t.Errorf("saved %v: %s", inputs, s.Warnings)
	}
}

func TestSuppressedLeaksCostNoFork(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	options := "LSAN_OPTIONS=suppressions=" + kit.Write(t, dir, "lsan.supp", "\ufeff# known\r\nleak:^lose_an*r$\r\n\r\nLeak: before_the_snapshot\r\n")
	env := []string{withLeaks, options, "LOSE_ALWAYS=1", "LOSE_AT_START=1"}
	if o := (kit.Command{Stdin: "free", Argv: append(env, leaker(t))}).Run(t); o.Status != 0 || o.Stderr != "" {
		t.Error(o)
	}
	if o := (kit.Command{Stdin: "lose", Argv: append(env, leaker(t))}).Run(t); len(leakLines(o.Stderr)) != 2 || kit.WantBug(t, o, "memory-leak").Stack[1].Function != "act" {
		t.Error(o)
	}
	for _, bundle := range []string{leaker(t), leakingHarness(t)} {
		s := kit.Serve(t, forksrv.Options{Bundle: bundle, Env: env}, "reset=rewind", "store=minshadow")
		wantLeaksBlamed(t, s, slices.Repeat([]string{"free"}, 50), []string{"lose", "lose-cycle"})
		if stats := s.Stats(); stats.Rewound < 99 {
			t.Errorf("%+v", stats)
		}
	}
	s := kit.Serve(t, forksrv.Options{Bundle: leaker(t), Env: env}, "store=asan")
	wantLeaksBlamed(t, s, []string{"free"}, []string{"lose"})

	kit.WantRefusal(t, kit.Run(t, dir, withLeaks, "LSAN_OPTIONS=suppressions=missing", leaker(t)), "missing", "check suppressions")
	kit.WantRefusal(t, kit.Run(t, dir, withLeaks, "LSAN_OPTIONS=suppressions="+kit.Write(t, dir, "bad", "leak:a\nrace:b"), leaker(t)), "line 2", "leak:PATTERN")
	kit.Write(t, dir, "defaults.c", `const char *__asan_default_options(void) { return "detect_leaks=1"; }
		const char *__lsan_default_options(void) { return "exitcode=42"; }
		const char *__lsan_default_suppressions(void) { return "leak:lose_another\n"; }`)
	kit.Shell(t, dir, fmt.Sprintf("cp %s/leaks.c .; sanshift-cc defaults.c -o p %s; sanshift build -q --stores minshadow p", kit.Testdata, leakerSource))
	if o := (kit.Command{Dir: dir, Stdin: "lose-two", Argv: []string{"./p.fuzz"}}).Run(t); o.Status.ExitStatus() != 42 || len(leakLines(o.Stderr)) != 2 {
		t.Error(o)
	}
}

func TestEachLeakIsSavedOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	env := []string{withLeaks, "LOSE_ALWAYS=1", "SANSHIFT_LEAKS=once", "SANSHIFT_STORE=minshadow", "SANSHIFT_UNREPEATED=" + dir}
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{leaker(t)}, Env: env})
	// The depths differ only below the frames that tell bugs apart.
	for _, input := range strings.Fields("free nothing lose free lose lose-deep1 lose-deep2 lose-deep9 lose-cycle lose-cycle") {
		f.WantExit(input, 0)
	}
	var saved []string
	paths, _ := filepath.Glob(dir + "/leaks/*")
	for _, path := range paths {
		saved = append(saved, kit.Read(t, path))
	}
	slices.Sort(saved)
	if others, _ := os.ReadDir(dir); len(others) != 1 || !slices.Equal(saved, strings.Fields("free lose lose-cycle lose-deep1")) {
		t.Errorf("saved %q, and %v", saved, others)
	}
}

func TestACampaignGoesOnPastALeakOfEveryInput(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/one", "losd")
	o := kit.Run(t, dir, "LOSE_ALWAYS=1", "ASAN_OPTIONS=detect_leaks=0", "sanshift", "fuzz", leaker(t), "-i", "seeds", "-o", "out", "--time", "8s", "--detect-leaks", "--detect-use-after-return")
	if o.Status.ExitStatus() != 3 || strings.Count(o.Stdout, "memory-leak in lose_another") > 2 || !strings.Contains(o.Stderr, "memory-leak in lose_another") ||
		!strings.Contains(o.Stdout, "saved inputs that do not crash: 0") || strings.Contains(o.Stderr, "left out") {
		t.Fatal(o)
	}
	// The fuzzer may get as far as a recursion that overflows the stack.
	crashes, _ := filepath.Glob(dir + "/out/main/crashes/id*")
	for _, crash := range crashes {
		if o := (kit.Command{Dir: dir, Stdin: kit.Read(t, crash), Argv: []string{leaker(t)}}).Run(t); !strings.Contains(o.Stderr, "stack-overflow") {
			t.Errorf("afl-fuzz was told of %q", kit.Read(t, crash))
		}
	}
	// That leak costs the campaign's corpus no input, unless the merge itself is to look for leaks.
	merge := []string{"LOSE_ALWAYS=1", "sanshift", "corpus", "merge", leaker(t), "out", "-o"}
	kit.Succeed(t, dir, append(merge, "merged")...)
	kit.Succeed(t, dir, append(merge, "strict", "--detect-leaks")...)
	if merged, apart := kit.InputsBelow(t, dir, "merged"), kit.InputsBelow(t, dir, "strict-apart/crashes"); len(merged) == 0 || !slices.Contains(apart, "losd") {
		t.Errorf("merged %q, and set %q apart", merged, apart)
	}
	kit.Write(t, dir, "two/input", "lose-two")
	o = kit.Succeed(t, dir, "sanshift", "triage", leaker(t), "two", "--detect-leaks")
	if !strings.Contains(o.Stdout, "memory-leak in lose_one") || !strings.Contains(o.Stdout, "memory-leak in lose_another") {
		t.Fatal(o)
	}
	repeat := regexp.MustCompile(`# (ASAN_OPTIONS=.*)`).FindStringSubmatch(o.Stdout)[1]
	if r, err := report.Parse(kit.Run(t, dir, "sh", "-c", repeat).Stderr); err != nil || r.Bug != "memory-leak" {
		t.Error(repeat, err)
	}
}
