package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/reporter"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/text/once"
	"github.com/sanshift/sanshift/profiler"
)

// fake is a Runner whose program is a function.
type fake struct {
	*Engine
	program func(judge.Step) judge.Run
	input   []byte

	gate                        abi.Gate
	seen, passed                []uint64
	learnt, restarts, memoryMiB int
	refuted                     int
	hasLateSnapshot             bool
	warnings                    []string
}

func (f *fake) SetInput(data []byte) error { f.input = data; return nil }
func (f *fake) ForgetShallow()             { f.passed = nil }

func (f *fake) PassOver(key uint64) bool {
	isNew := key != 0 && !slices.Contains(f.passed, key)
	f.passed = append(f.passed, key)
	return isNew
}

func (f *fake) Input() []byte { return f.input }

func (f *fake) Run(_ context.Context, step judge.Step, _ runner.Clock) judge.Run {
	r := f.program(step)
	r.Step, r.Survived = step, len(step.After)
	return r
}

func (f *fake) Watch(ctx context.Context, step judge.Step, _ runner.Limits) judge.Run {
	r := f.Run(ctx, step, nil)
	r.Stall = &explain.Stall{}
	return r
}

func (f *fake) LimitMemory(mib int) func() {
	f.memoryMiB = mib
	return func() { f.memoryMiB = 0 }
}

func (f *fake) DropLateSnapshots() (had bool) {
	had, f.hasLateSnapshot = f.hasLateSnapshot, false
	return had
}

func (f *fake) SetGate(gate abi.Gate, _ float64) { f.gate = gate }
func (f *fake) MarkSeen(pattern uint64)          { f.seen = append(f.seen, pattern) }
func (f *fake) LearnCrash(*judge.Run)            { f.learnt++ }
func (f *fake) Restart(judge.Setup)              { f.restarts++ }
func (f *fake) Refute(*abi.Strays)               { f.refuted++ }
func (*fake) LimitLookups(uint64)                {}
func (*fake) LearnRules(*traits.Variant)         {}
func (*fake) TakeThreaded() bool                 { return false }
func (*fake) TakeUsage() runner.Usage            { return runner.Usage{} }
func (*fake) Peaks() runner.Peaks                { return runner.Peaks{} }
func (*fake) TakePeaks(judge.Setup) runner.Peaks { return runner.Peaks{} }
func (*fake) Close() error                       { return nil }

// newFake takes settings as "key=value key=value".
func newFake(t *testing.T, settings string, c Config, program func(judge.Step) judge.Run) *fake {
	t.Helper()
	given := map[string]string{"unrepeated": filepath.Join(t.TempDir(), "saved")}
	for setting := range strings.FieldsSeq(settings) {
		key, value, _ := strings.Cut(setting, "=")
		given[key] = value
	}
	loaded, err := config.Load(given)
	if err != nil {
		t.Fatal(err)
	}
	f := &fake{program: program}
	b := &bundle.Bundle{Manifest: bundle.Manifest{Program: "prog", Variants: variants.Names([]*traits.Variant{variants.Default, variants.Plain, variants.Counter})}}
	spec := &runner.Spec{Bundle: b, Settings: loaded, Argv: []string{"prog"}, Warn: func(message string) { f.warnings = append(f.warnings, message) }}
	spec.WarnOnce = once.Each(spec.Warn)
	reports := &reporter.Reporter{Bundle: b, PathOf: func(*traits.Variant) string { return "" }, LeaksOnce: loaded.LeaksOnce, Rules: new(abi.LeakRules)}
	f.Engine = newEngine(spec, reports, f, make([]byte, 64), c)
	return f
}

func (f *fake) run(t *testing.T, input string) Result {
	t.Helper()
	r, err := f.Engine.Run(t.Context(), []byte(input), time.Second)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func contentsOf(folder string) (all []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if content, err := os.ReadFile(filepath.Join(folder, entry.Name())); err == nil {
			all = append(all, string(content))
		}
	}
	return all
}

var (
	overflow = judge.Run{Cause: abi.CauseFinding, Report: "==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x10\n    #0 0x10 (prog+0x10)\n"}
	leak     = judge.Run{Cause: abi.CauseFinding, Leak: true, Report: "==1==ERROR: LeakSanitizer: detected memory leaks\n\nDirect leak of 1 byte(s)\n    #0 0x10 (prog+0x10)\n"}
	hang     = judge.Run{Status: unix.WaitStatus(unix.SIGKILL), TimedOut: true}
)

func clean(judge.Step) judge.Run { return judge.Run{} }

// only is a program that is clean but in the runs for one purpose.
func only(p judge.Purpose, r judge.Run) func(judge.Step) judge.Run {
	return func(s judge.Step) judge.Run {
		if s.Purpose == p {
			return r
		}
		return judge.Run{}
	}
}

func TestAConfirmedCrashIsReportedAndLearnt(t *testing.T) {
	told := 0
	f := newFake(t, "", Config{Crashed: func(Result) { told++ }}, func(judge.Step) judge.Run { return overflow })
	r := f.run(t, "a")
	if r.Outcome != judge.Crash || r.Status.Signal() != unix.SIGABRT || r.Report.Text != overflow.Report || told != 1 || f.learnt != 1 || f.Stats().Crashes != 1 {
		t.Errorf("got %+v, told %d times and learnt %d times", r, told, f.learnt)
	}
}

func TestACrashThatDoesNotRepeatIsSavedUpToALimit(t *testing.T) {
	f := newFake(t, "", Config{}, only(judge.First, overflow))
	for i := range maxAlike + 5 {
		if r := f.run(t, strings.Repeat("a", i+1)); r.Outcome != judge.OK || !r.Flaky {
			t.Fatalf("got %+v", r)
		}
	}
	if saved := contentsOf(f.Folders.Unrepeated); len(saved) != maxAlike || !slices.Contains(saved, "a") || len(f.warnings) != 2 {
		t.Errorf("saved %d inputs, and warned %q", len(saved), f.warnings)
	}
}

func TestACrashIsSavedEvenIfItsConfirmationFails(t *testing.T) {
	failure := errors.New("cannot start")
	f := newFake(t, "", Config{}, func(s judge.Step) judge.Run {
		if s.Purpose == judge.Confirm {
			return judge.Run{Err: failure}
		}
		return overflow
	})
	if _, err := f.Engine.Run(t.Context(), []byte("a"), time.Second); !errors.Is(err, failure) || !slices.Equal(contentsOf(f.Folders.Unrepeated), []string{"a"}) {
		t.Errorf("got %v, and saved %q", err, contentsOf(f.Folders.Unrepeated))
	}
}

func TestAuxiliaryRunsLeaveTheInputsOwnCoverage(t *testing.T) {
	var f *fake
	var purposes []judge.Purpose
	f = newFake(t, "sample_every=1 policy=threshold", Config{}, func(s judge.Step) judge.Run {
		f.Coverage[0], purposes = byte(1+s.Purpose), append(purposes, s.Purpose)
		return judge.Run{}
	})
	f.run(t, "a")
	if !slices.Equal(purposes, []judge.Purpose{judge.First, judge.Count}) || f.Coverage[0] != byte(1+judge.First) {
		t.Errorf("after %v, the map is that of purpose %d", purposes, f.Coverage[0]-1)
	}
}

func TestTheGateLearnsOnlyPatternsThatWereCheckedClean(t *testing.T) {
	var f *fake
	f = newFake(t, "gate=pattern reset=fork", Config{}, func(s judge.Step) judge.Run {
		if s.Variant.Unchecked {
			return judge.Run{Answer: abi.AnswerNew, Pattern: uint64(len(f.input))}
		} else if string(f.input) == "bug" {
			return overflow
		}
		return judge.Run{}
	})
	if f.run(t, "bug").Outcome != judge.Crash || f.run(t, "fine").Outcome != judge.OK || f.gate != abi.GatePattern || !slices.Equal(f.seen, []uint64{4}) {
		t.Errorf("gate %d has seen %v", f.gate, f.seen)
	}
}

func TestRewindingIsGivenUpOnlyAfterMilderCures(t *testing.T) {
	var f *fake
	var reasons []string
	f = newFake(t, "", Config{Observe: func(s profiler.Stats) { reasons = append(reasons, s.Reason) }}, func(s judge.Step) judge.Run {
		f.Coverage[0] = byte(s.Reuse)
		return judge.Run{}
	})
	f.hasLateSnapshot = true
	for range 20 {
		f.run(t, "a")
	}
	if f.FirstSetup().Reuse != judge.Fresh || f.restarts != maxRestarts || len(reasons) != 1 || len(f.warnings) != 2 ||
		!strings.Contains(f.warnings[0], "start-up") || !strings.Contains(f.warnings[1], "gets a fork") {
		t.Errorf("after %d restarts: %+v, %q, %q", f.restarts, f.FirstSetup(), reasons, f.warnings)
	}
}

func TestALeakThatCountsOnceIsSavedAndNoCrash(t *testing.T) {
	var f *fake
	f = newFake(t, "leaks=once reset=fork", Config{}, func(judge.Step) judge.Run {
		if *f.Reporter.Rules == (abi.LeakRules{}) {
			return leak
		}
		return judge.Run{}
	})
	for _, input := range []string{"first", "second"} {
		if r := f.run(t, input); r.Outcome != judge.OK || r.Flaky {
			t.Errorf("got %+v", r)
		}
	}
	if saved := contentsOf(f.Folders.Leaks); !slices.Equal(saved, []string{"first"}) {
		t.Errorf("saved %q", saved)
	}
}

func TestAStallHasAReportAndLeavesNoTrace(t *testing.T) {
	var f *fake
	limit := 0
	f = newFake(t, "rss_limit_mb=77", Config{}, func(s judge.Step) judge.Run {
		limit = f.memoryMiB
		return only(judge.Watch, hang)(s)
	})
	r, err := f.Stall(t.Context(), []byte("a"), 3*time.Second)
	if err != nil || r.Outcome != judge.Timeout || !strings.Contains(r.Report.Text, "timeout after 3s") || limit != 77 || f.Stats().Executions != 0 {
		t.Fatalf("got %+v, %v, under %d MiB", r, err, limit)
	}
	if r := f.run(t, "a"); r.Outcome != judge.OK || limit != 0 {
		t.Errorf("then got %+v, under %d MiB", r, limit)
	}
}

func TestAStoreThatTheBundleLacksCannotBePinned(t *testing.T) {
	f := newFake(t, "", Config{}, clean)
	if err := f.Pin(variants.Reference.Name); err == nil || f.Stats().Pinned {
		t.Errorf("got %v", err)
	}
	if err := f.Pin(variants.Default.Name); err != nil || !f.Stats().Pinned {
		t.Errorf("got %v", err)
	}
}

func TestAnOrdinaryInputAllocatesNothing(t *testing.T) {
	f, input := newFake(t, "reset=fork", Config{}, clean), []byte("a")
	if average := testing.AllocsPerRun(100, func() { _, _ = f.Engine.Run(t.Context(), input, time.Second) }); average != 0 {
		t.Errorf("%v allocations", average)
	}
}
