package detect

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/report"
	"github.com/sanshift/sanshift/test/kit"
)

// stall is an input of testdata/stalls.c, and the functions with which its stack begins.
type stall struct {
	input   string
	outcome judge.Outcome
	top     string
}

var (
	stalls = []stall{
		{"spin", judge.Timeout, "spin choose"},
		{"idly", judge.Timeout, "idly choose"},
		{"nap", judge.Timeout, "nap choose"},
		{"deaf", judge.Timeout, "spin deaf choose"},
		{"threads", judge.Timeout, "spin work"},
		{"deadlock", judge.Timeout, "forwards"},
		{"hoard", judge.OutOfMemory, "much hoard choose"},
	}
	moreStalls = []stall{
		{"inlined", judge.Timeout, "inlined choose"},
		{"churn", judge.Timeout, "churn choose"},
		{"recurse", judge.Timeout, "even recurse choose"},
		{"recurse_deeply", judge.Timeout, "even"},
		{"poll_slowly", judge.Timeout, "poll_slowly choose"},
		{"read_pipe", judge.Timeout, "read_pipe choose"},
		{"hoard_in_thread", judge.OutOfMemory, "much hoard hoarder"},
		{"peak", judge.OutOfMemory, "peak choose"},
		{"map", judge.OutOfMemory, "map choose"},
		{"reserve", judge.OutOfMemory, "reserve choose"},
		{"crash", judge.Crash, "crash choose"},
		{"request", judge.OutOfMemory, "request choose"},
		{"refused", judge.Timeout, "spin refused choose"},
		{"none", judge.OK, ""},
	}
)

// run gives the program's own top frames.
func (s stall) run(t *testing.T, e *engine.Engine) (top []explain.SourceFrame, text string) {
	t.Helper()
	limit := time.Minute
	if s.outcome == judge.Timeout || s.input == "reserve" {
		limit = 300 * time.Millisecond
	}
	r, err := e.Stall(t.Context(), []byte(s.input), limit)
	kit.Check(t, err)
	if r.Outcome != s.outcome || (r.Report == nil) != (s.outcome == judge.OK) {
		t.Fatalf("%s: got %+v, want outcome %v", s.input, r, s.outcome)
	}
	if r.Report == nil {
		return nil, ""
	}
	text = r.Report.Symbolized()
	bug := map[judge.Outcome]string{judge.Timeout: "timeout", judge.OutOfMemory: "out-of-memory", judge.Crash: "heap-buffer-overflow"}[s.outcome]
	if parsed, err := report.Parse(text); err != nil || parsed.Bug != bug {
		t.Fatalf("%s: want %s, got\n%s", s.input, bug, text)
	}
	top = slices.DeleteFunc(r.Report.TopStack(), explain.SourceFrame.IsSystem)
	return top[:min(len(top), bugs.TopFrames)], text
}

func wantStalls(t *testing.T, e *engine.Engine, all ...stall) {
	t.Helper()
	for _, s := range all {
		top, text := s.run(t, e)
		var names []string
		for _, p := range top {
			names = append(names, p.Function)
		}
		if got := strings.Join(names, " "); got != s.top && got != s.top+" main" && got != s.top+" LLVMFuzzerTestOneInput" {
			t.Errorf("%s: got %q, want %q:\n%s", s.input, got, s.top, text)
		}
	}
}

func TestAStallHasTheStackWhereItsTimeOrMemoryWent(t *testing.T) {
	t.Parallel()
	bundle := kit.StallingHarness(t)
	wantStalls(t, kit.OpenEngine(t, bundle, engine.Config{}), slices.Concat(stalls, moreStalls)...)
	wantStalls(t, kit.OpenJob(t, engine.Job{Bundle: bundle, LibFuzzerFlags: []string{"-malloc_limit_mb=4000"}}, engine.Config{}), stall{"request", judge.OK, ""})
}

func TestAStallHasItsStackWithoutSource(t *testing.T) {
	t.Parallel()
	const compile = "gcc -O1 -w -pthread stalls.c"
	wantStalls(t, kit.OpenEngine(t, kit.BinaryOf(t, "stalls", compile), engine.Config{}), append(stalls, stall{"request", judge.OK, ""})...)

	wantStalls(t, kit.OpenEngine(t, kit.BinaryOf(t, "throws", "g++ -O2 stalls.cpp"), engine.Config{}), stall{"", judge.Timeout, "retry main _start"})

	// Without symbols, a function is known by where it begins.
	e := kit.OpenEngine(t, kit.BinaryOf(t, "stalls-stripped", compile+" -s"), engine.Config{})
	top, text := stalls[0].run(t, e)
	symbols := kit.Succeed(t, "", "nm", kit.BinaryOf(t, "stalls", compile)+".plain").Stdout
	if len(top) == 0 || !strings.Contains(symbols, fmt.Sprintf("%016x t spin\n", top[0].Offset)) {
		t.Errorf("want the start of spin, got\n%s\n%s", text, symbols)
	}
}
