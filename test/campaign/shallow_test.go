package campaign

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/test/kit"
)

// fuzzUntil runs a campaign until its list has bugs in these functions, and gives what it has said.
func fuzzUntil(t *testing.T, dir, tops string, argv ...string) string {
	t.Helper()
	said := interruptWhen(t, dir, "bugs in "+tops, func() bool {
		list, _ := os.ReadFile(filepath.Join(dir, "out/bugs/bugs.txt")) // there is none at first
		return !slices.ContainsFunc(strings.Fields(tops), func(top string) bool { return !strings.Contains(string(list), " in "+top+" ") })
	}, argv...)
	if got := kit.TopsOf(kit.ListedBugs(t, dir, "out/bugs")); got != tops {
		t.Errorf("got %s, want %s: %s", got, tops, said)
	}
	return said
}

// interruptWhen runs a campaign until something holds, and gives what it has said.
func interruptWhen(t *testing.T, dir, what string, holds func() bool, argv ...string) string {
	t.Helper()
	var said strings.Builder
	cmd := kit.Command{Dir: dir, Argv: argv}.Prepare(t.Context())
	cmd.Stdout, cmd.Stderr = &said, &said
	kit.Check(t, cmd.Start())
	func() {
		defer func() { _, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait() }() // what it has listed is what counts
		kit.Eventually(t, what, holds)
	}()
	return said.String()
}

func TestAShallowFindingBlocksNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ compile, tops string }{
		"flag":    {"sanshift-cc -fsanitize=fuzzer,shift", "first_shift overflow past_field second_shift"},
		"oracles": {"SANSHIFT_ORACLES=undefined,memory sanshift-cc -fsanitize=fuzzer", "first_shift overflow past_field second_shift uninitialised"},
	} {
		for _, fuzzer := range []string{"afl", "libfuzzer"} {
			t.Run(name+"-"+fuzzer, func(t *testing.T) {
				t.Parallel()
				dir, bundle := t.TempDir(), kit.BundleOf(t, "shallow-"+name, c.compile+" -O1 -g shallow.c")
				kit.Write(t, dir, "seeds/a", "aa")
				line := []string{"sanshift", "fuzz", bundle, "--engine", fuzzer, "-i", "seeds", "-o", "out"}
				if said := fuzzUntil(t, dir, c.tops, line...); strings.Contains(said, "is left out") {
					t.Error(said)
				}
				listed := kit.ListedBugs(t, dir, "out/bugs")
				if listed[0].Type != "heap-buffer-overflow" || listed[len(listed)-1].Type != "invalid-shift-base" {
					t.Errorf("got %+v", listed)
				}
				for _, b := range listed {
					if o := kit.Run(t, dir, "sh", "-c", b.Command); !strings.Contains(o.Stderr, " in "+b.Frames[0].Function+" ") {
						t.Errorf("%s does not show %s: %v", b.Command, b.Frames[0].Function, o)
					}
				}
				kit.WantWords(t, kit.Run(t, dir, append(line, "-o", "strict", "--shallow", "crash")...), 1, "every seed crashes")
			})
		}
	}
}

func TestAKnownCrashDoesNotEndLibFuzzer(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{"clean": "", "deep": "-DCOUNTS_DEPTH"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, bundle := t.TempDir(), kit.BundleOf(t, "frequent-"+name, "sanshift-cc -O1 -g -fsanitize=fuzzer frequent.c "+flag)
			kit.Write(t, dir, "seeds/a", "dxex")
			starts := kit.Write(t, dir, "starts", "")
			line := []string{"STARTS=" + starts, "sanshift", "fuzz", bundle, "--engine", "libfuzzer", "--files", "real", "-i", "seeds", "-o", "out"}
			if flag != "" {
				fuzzUntil(t, dir, "assertion late overflow", line...)
				return
			}
			// One input in thirty crashes. No block that one of those has left may pass for a leak.
			o := kit.Run(t, dir, append(line, "--", "-runs=300000")...)
			executions, _ := strconv.Atoi(append(regexp.MustCompile(`execs (\d+)`).FindStringSubmatch(o.Stderr), "", "")[1])
			if list := kit.ListIn(t, dir, "out/bugs"); kit.TopsOf(list.Bugs) != "assertion late overflow" || len(list.Unrepeated) > 0 || executions < 300000 || len(kit.Read(t, starts)) > 12 {
				t.Errorf("got %d starts, and %+v: %v", len(kit.Read(t, starts)), list, o)
			}
		})
	}
}

func TestAHangThatAnAbandonedInputCausesIsNoBugAndEndsTheAbandoning(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), kit.BundleOf(t, "frequent-lock", "sanshift-cc -O1 -g -fsanitize=fuzzer frequent.c -DHOLDS_LOCK")
	kit.Write(t, dir, "seeds/a", "dxex")
	out := workdir.Campaign(filepath.Join(dir, "out"))
	interruptWhen(t, dir, "a hang, and no more abandoning", func() bool {
		hangs, _ := os.ReadDir(out.LibFuzzerHome().Folder(workdir.Hang)) // there are none at first
		return len(hangs) > 0 && !out.IsAbandoning()
	}, "STARTS=/nowhere", "sanshift", "fuzz", bundle, "--engine", "libfuzzer", "-i", "seeds", "-o", "out", "--", "-timeout=1")
	if list := kit.ListIn(t, dir, "out/bugs"); len(list.Stalls) > 0 || len(list.Bugs) == 0 {
		t.Errorf("got %+v", list)
	}
}

func TestAShallowFindingCostsASharedCorpusNoInput(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), kit.BundleOf(t, "shallow-flag", "sanshift-cc -fsanitize=fuzzer,shift -O1 -g shallow.c")
	kit.Write(t, dir, "seeds/a", "aa")
	kit.Run(t, dir, "sanshift", "fuzz", bundle, "--engine", "libfuzzer", "-i", "seeds", "-o", "out", "--sync", "shared", "--", "-runs=10")
	kit.Succeed(t, dir, "sanshift", "corpus", "merge", bundle, "shared", "-o", "merged")
	if merged, shallow := kit.InputsBelow(t, dir, "merged"), kit.FilesNamed(t, dir, "merged-apart/shallow/*"); len(merged) == 0 || len(shallow) == 0 {
		t.Errorf("merged %q, with the shallow findings %q", merged, shallow)
	}
}
