package detect

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/test/kit"
)

const undefinedFlags = " -w -g -O1 -fsanitize=address,undefined,unsigned-integer-overflow -fno-sanitize-recover=integer-divide-by-zero undefined/cases.cpp"

func undefinedBundle(t *testing.T) string {
	return kit.BundleOf(t, "undefined", "sanshift-c++"+undefinedFlags)
}

var (
	// The rows of memory and the frames below main belong to the runtime.
	notCompared = regexp.MustCompile(`(?m)0x[0-9a-f]+|^( +[0-9a-f]{2})+ *$|^ +#\d+ .*(libc|_start).*\n`)
	// A report of ASan's is compared elsewhere.
	addressReport = regexp.MustCompile(`(?s)={20}.*(ERROR: AddressSanitizer: \S+).*`)
)

func comparedPart(text string) string {
	return notCompared.ReplaceAllString(addressReport.ReplaceAllString(text, "$1"), "")
}

func TestUndefinedBehaviourIsReportedAsByClang(t *testing.T) {
	t.Parallel()
	bundle, stock := undefinedBundle(t), kit.MakeOnce(t, "undefined-stock", "clang++"+undefinedFlags+` -o "$OUT"`)
	rules := kit.Write(t, t.TempDir(), "rules", "signed-integer-overflow:add\nshift-base:cases.cpp\nvptr_check:*Square\n")
	for _, c := range []struct{ name, address, undefined string }{
		{"none", "", ""}, {"add", "", ""}, {"wrap", "", ""}, {"fatal", "", ""}, {"return", "", ""}, {"function", "", ""},
		{"vptr", "", "print_stacktrace=1"},
		{"add", "", "print_stacktrace=1:report_error_type=1"},
		{"add", "", "halt_on_error=1:exitcode=5"},
		{"add", "halt_on_error=1:exitcode=4", ""},
		{"fatal", "exitcode=4", ""},
		{"fatal", "abort_on_error=1", ""},
		{"fatal", "", "abort_on_error=1:print_summary=0"},
		{"wrap", "", "halt_on_error=1:silence_unsigned_overflow=1"},
		{"add", "", "suppressions=" + rules}, {"shift", "", "suppressions=" + rules}, {"wrap", "", "suppressions=" + rules},
		{"add", "", "log_path=logs/a"}, {"fatal", "log_path=logs/a", ""},
		{"both", "exitcode=4", ""},
	} {
		run := func(program string) (told string) {
			dir := t.TempDir()
			// clang's build leaks the names of types.
			o := kit.Run(t, dir, "ASAN_OPTIONS=detect_leaks=0:"+c.address, "UBSAN_OPTIONS="+c.undefined, program, c.name)
			return comparedPart(o.Stdout+"\nlogged: "+strings.Join(kit.ContentsOf(t, dir, "logs"), "")+"\nprinted: "+o.Stderr) +
				"\nstatus: " + kit.Outcome{Status: o.Status &^ 0x80}.String() // without the mark of a core
		}
		want := run(stock)
		for _, program := range []string{bundle + ".plain", bundle} {
			if got := run(program); got != want {
				t.Errorf("%v in %s: got\n%s\nwant\n%s", c, filepath.Base(program), got, want)
			}
		}
	}
	kit.WantWords(t, kit.Run(t, "", "UBSAN_OPTIONS=suppressions=missing", bundle+".plain", "none"), 9, "failed to read suppressions file")
}

func TestUndefinedBehaviourIsAFindingInEveryStore(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"store=minshadow", "store=rbtree", "store=token", "store=asan", "gate=pattern"} {
		s := kit.Serve(t, forksrv.Options{Bundle: undefinedBundle(t)}, setting)
		for range 2 {
			s.Want("none", forksrv.OK)
			r := s.Want("add", forksrv.Crash).Report()
			if r.Bug != "signed-integer-overflow" || r.Stack[0].Function != "add()" || r.Stack[1].Function != "main" {
				t.Errorf("%s: %s", setting, r.Text)
			}
			s.WantFindingOf("vptr", "dynamic-type-mismatch")
		}
		s = kit.Serve(t, forksrv.Options{Bundle: undefinedBundle(t), Env: []string{"UBSAN_OPTIONS=halt_on_error=0"}}, setting)
		s.Want("add", forksrv.OK)
		s.WantFindingOf("fatal", "integer-divide-by-zero")
		s.WantFindingOf("both", "heap-buffer-overflow")
	}
}

func TestWhatIsSilencedOrSuppressedCostsNoFork(t *testing.T) {
	t.Parallel()
	rules := kit.Write(t, t.TempDir(), "rules", "signed-integer-overflow:add\n")
	job := engine.Job{Bundle: undefinedBundle(t), Env: []string{"UBSAN_OPTIONS=silence_unsigned_overflow=1:suppressions=" + rules}}
	e := kit.OpenJob(t, job, engine.Config{Wiring: runner.Wiring{InputLimit: 16}})
	for i := range 200 {
		if r, err := e.Run(t.Context(), []byte([]string{"wrap", "add"}[i%2]), runner.SecondRunDeadline); err != nil || r.Outcome != judge.OK {
			t.Fatalf("got %+v, %v", r, err)
		}
	}
	if r := e.Rewinding(); r.IsPoor() {
		t.Errorf("inputs are %v", r)
	}
	if r, err := e.Run(t.Context(), []byte("shift"), runner.SecondRunDeadline); err != nil || r.Outcome != judge.Crash {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestABugKeepsItsIDAndItsCheckWithoutTheOracle(t *testing.T) {
	t.Parallel()
	build := func(name, compile string) string {
		return kit.MakeOnce(t, name, compile+` -w -g -O1 undefined/cases.cpp -o "$OUT.plain"; sanshift build -q --stores minshadow "$OUT.plain" -o "$OUT"`)
	}
	dir := t.TempDir()
	for _, name := range []string{"add", "fatal", "shift"} {
		kit.Write(t, dir, "crashes/"+name, name)
	}
	triage := func(bundle string, variables ...string) (list kit.BugList, ids []string) {
		kit.Run(t, dir, append(variables, "sanshift", "triage", bundle, "crashes", "-o", "list", "--accept-change")...)
		list = kit.ListIn(t, dir, "list")
		for _, b := range list.Bugs {
			ids = append(ids, b.ID+" "+b.Type)
		}
		return list, slices.Sorted(slices.Values(ids))
	}
	_, want := triage(build("undefined-oracle", "SANSHIFT_ORACLES=undefined sanshift-c++"))
	list, got := triage(undefinedBundle(t))
	if len(want) != 3 || !slices.Equal(got, want) || len(kit.AllOf(list)) != 3 {
		t.Fatalf("got %v of %d, want %v", got, len(kit.AllOf(list)), want)
	}
	for _, b := range list.Bugs {
		if o := kit.Run(t, dir, "sh", "-c", b.Command); kit.WantBug(t, o, b.Type).Stack[0].Function != b.Frames[0].Function {
			t.Error(o)
		}
	}
	if list, got = triage(undefinedBundle(t), "UBSAN_OPTIONS=halt_on_error=0"); len(list.Fixed) > 0 {
		t.Errorf("fixed by an option: %v, with %v left", list.Fixed, got)
	}
	// Without its check, the division is a signal.
	if list, got = triage(build("undefined-shift", "sanshift-c++ -fsanitize=shift"), "UBSAN_OPTIONS=halt_on_error=1"); len(list.Fixed) > 0 || len(got) == 0 {
		t.Errorf("fixed by a flag: %v, with %v left", list.Fixed, got)
	}
}
