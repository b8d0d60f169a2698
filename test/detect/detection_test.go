package detect

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/toolchain"
	"github.com/sanshift/sanshift/report"
	"github.com/sanshift/sanshift/test/kit"
)

// detectionCase is one of testdata/cases, each of which has a bad and a good twin.
type detectionCase struct {
	name, bug string
	// beyondASan is set for a bug that stock ASan may miss.
	beyondASan bool
}

func (c detectionCase) input(bad int) string { return fmt.Sprint(c.name, " ", bad) }

var onlyCase = flag.String("case", "", "run only the case of this name")

func listCases(t *testing.T, argv ...string) (cases []detectionCase) {
	for line := range strings.Lines(kit.Succeed(t, "", append([]string{"ASAN_OPTIONS=detect_leaks=0"}, argv...)...).Stdout) {
		words := strings.Fields(line)
		bug, beyond := strings.CutPrefix(words[1], "+")
		cases = append(cases, detectionCase{words[0], bug, beyond})
	}
	if len(cases) < 150 {
		t.Fatalf("only %d cases are listed", len(cases))
	}
	if cases = slices.DeleteFunc(cases, func(c detectionCase) bool { return *onlyCase != "" && c.name != *onlyCase }); len(cases) == 0 {
		t.Fatalf("no case is named %s", *onlyCase)
	}
	return cases
}

// byHand checks both twins of a case. A token cannot say which kind of stack redzone it is.
func (c detectionCase) byHand(t *testing.T, program, store string) {
	if llvm, _ := toolchain.Find(); store == "asan" && llvm.Release < 17 && c.name == "manual_poison_ends_with_mapping" {
		return // a false alarm of that release's own runtime
	}
	dir := t.TempDir()
	twin := func(bad int) kit.Outcome {
		return kit.Run(t, "", "SANSHIFT_STORE="+store, "ASAN_OPTIONS=symbolize=0:detect_leaks=0:detect_stack_use_after_return=0", program, kit.Write(t, dir, "input", c.input(bad)))
	}
	if good := twin(0); good.Status != 0 || strings.Contains(good.Stderr, "ERROR") {
		t.Errorf("%s: the good twin fails: %v", c.name, good)
	}
	if c.beyondASan && store == "asan" {
		return
	}
	bad := twin(1)
	r, err := report.Parse(bad.Stderr)
	coarser := err == nil && store == "token" && r.Bug == "stack-buffer-overflow" && strings.Contains(c.bug, "stack-") && c.bug != "stack-overflow"
	// ASan names a wide access by its first byte, and so may find no name.
	unnamed := err == nil && store == "asan" && r.Bug == "unknown-crash"
	if err != nil || bad.Status == 0 || (r.Bug != c.bug && !coarser && !unnamed) {
		t.Errorf("%s: want %s, got %v", c.name, c.bug, bad)
	}
}

// The cases must mean what they say, or the next tests would prove nothing.
func TestStockASanAgreesWithTheCases(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"-O0", "-O2"} {
		program := kit.MakeOnce(t, "stock"+level, kit.CompileCases("clang", "clang++", level+" -fsanitize=address -DSTOCK_ASAN")+` -o "$OUT"`)
		for _, c := range listCases(t, program) {
			c.byHand(t, program, "asan")
		}
	}
}

func TestEveryStoreDetectsByHand(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"-O0", "-O2"} {
		for _, store := range append([]string{"asan"}, kit.OurStores...) {
			t.Run(store+level, func(t *testing.T) {
				t.Parallel()
				program := kit.CasesBundle(t, level)
				for _, c := range listCases(t, program) {
					// Stock ASan raises a false alarm on these two.
					if store != "asan" || (c.name != "thread_cancelled" && c.name != "death_test") {
						c.byHand(t, program, store)
					}
				}
			})
		}
	}
}

// Good and bad twins take turns, so under rewind they share workers.
func TestEveryStoreDetectsUnderEveryReset(t *testing.T) {
	t.Parallel()
	for _, store := range kit.OurStores {
		for _, reset := range []string{"fork", "rewind"} {
			t.Run(store+"/"+reset, func(t *testing.T) {
				t.Parallel()
				program := kit.CasesBundle(t, "-O2")
				s := kit.Serve(t, kit.WithFile(program), "store="+store, "reset="+reset)
				cases := listCases(t, program)
				for i, c := range cases {
					for _, good := range []detectionCase{cases[(i+7)%len(cases)], c} {
						if r := s.Want(good.input(0), forksrv.OK); r.ExitCode != 0 {
							t.Errorf("%s: the good twin exits with %d", good.name, r.ExitCode)
						}
					}
					crash := s.Want(c.input(1), forksrv.Crash)
					if i%25 == 0 && crash.Report().Bug != c.bug {
						t.Errorf("%s: want %s, got %s", c.name, c.bug, crash.Report().Text)
					}
				}
				if stats := s.Stats(); stats.Unrepeated != 0 || string(stats.Reset) != reset || (reset == "rewind") != (stats.Rewound > uint64(len(cases))) {
					t.Errorf("got %+v\n%s", stats, s.Warnings)
				}
			})
		}
	}
}

func TestTokenLiteIsExactToTheWord(t *testing.T) {
	t.Parallel()
	program := kit.CasesBundle(t, "-O2")
	s := kit.Serve(t, kit.WithFile(program), "store=token-lite")
	var missed []string
	for _, c := range listCases(t, program) {
		s.Want(c.input(0), forksrv.OK)
		result, err := s.Run(t.Context(), []byte(c.input(1)))
		kit.Check(t, err)
		if result.Outcome != forksrv.Crash {
			missed = append(missed, c.name)
		}
	}
	t.Logf("token-lite misses %d cases: %v", len(missed), missed)
	s.Want("heap_read_past_end 1", forksrv.OK)
	for _, name := range []string{"heap_write_past_word", "heap_underflow", "stack_past_word", "use_after_free", "use_after_scope", "double_free"} {
		s.Want(name+" 1", forksrv.Crash)
	}
}
