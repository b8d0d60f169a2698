// Package engine takes an input from its first run to its result. It joins three parts: the judge asks for each run, the runner
// makes it, and the sampler keeps the statistics and chooses the variant for later inputs.
//
// AFL's front end, the library and the commands all drive an Engine. By hand and under libFuzzer the program runs with no
// template, so there an Engine only replays a sequence or runs the oracles.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/gate"
	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/reporter"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/run/sampler"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/profiler"
)

// Config says how a program is wired, and what is wanted of its runs.
type Config struct {
	runner.Wiring
	// Log writes reports where ASAN_OPTIONS says.
	Log bool
	// Thorough has the oracles run every input, and not only those with a new pattern.
	Thorough bool
	// ListsShallow gives each input all of its shallow findings in its result, and saves none. It needs the setting shallow=once.
	ListsShallow bool
	// Seeds counts the fuzzer's first inputs, which the oracles run even if their pattern is known.
	Seeds Seeds
	// Policy overrides the one that the settings name.
	Policy profiler.Policy
	// Observe, if set, gets each line of the trace.
	Observe func(profiler.Stats)
	// Crashed, if set, gets each crash that is no duplicate, with its report.
	Crashed func(Result)
	// Home, if known, is where the fuzzer keeps its findings.
	Home workdir.Home
	// Inspects has Open run the inspecting variant, whose map holds lines in place of edges.
	Inspects bool
	// Adjust, if set, may change the settings once Open has read them.
	Adjust func(*config.Settings)

	libFuzzerFlags []string
}

// Result is the outcome of an input, after any second runs.
type Result struct {
	Outcome judge.Outcome
	// Status is the program's wait status. A finding is a death by SIGABRT.
	Status unix.WaitStatus
	Report *reporter.RawReport
	// Shallow are the findings that the program has got past on its way to the outcome, as far as they were new.
	Shallow []*reporter.RawReport
	// Took is the time of the first run.
	Took time.Duration
	// Flaky is set if a run has crashed that a fresh process does not repeat. What shows it has been saved.
	// HasFlakyReport is set if that crash took no other input, and its report has been saved too.
	Flaky, HasFlakyReport bool
}

// Runner is what the engine needs of processes. A [runner.Pool] is the real one, and documents each method.
type Runner interface {
	SetInput(data []byte) error
	Input() []byte
	Run(ctx context.Context, step judge.Step, clock runner.Clock) judge.Run
	Watch(ctx context.Context, step judge.Step, limits runner.Limits) judge.Run

	// These set the terms of later runs.
	SetGate(gate abi.Gate, auditShare float64)
	LimitLookups(limit uint64)
	LimitMemory(mib int) (restore func())
	MarkSeen(pattern uint64)
	LearnCrash(confirmed *judge.Run)
	Refute(*abi.Strays)
	LearnRules(*traits.Variant)
	PassOver(shallowKey uint64) bool
	ForgetShallow()
	Restart(judge.Setup)
	DropLateSnapshots() bool

	// These measure earlier ones.
	TakeThreaded() bool
	TakeUsage() runner.Usage
	Peaks() runner.Peaks
	TakePeaks(judge.Setup) runner.Peaks

	Close() error
}

// Engine runs inputs. It is not safe for concurrent use.
type Engine struct {
	Spec     *runner.Spec
	Reporter *reporter.Reporter
	Sampler  *sampler.Sampler
	// Pool is for callers that deal with the processes themselves, as by lending them AFL's pipes. The engine goes through runner.
	Pool    *runner.Pool
	Folders workdir.Apart
	// Coverage is the map of the last input, and InputLimit the size of the largest that can run.
	Coverage   []byte
	InputLimit int

	runner   Runner
	config   Config
	trace    TraceFile
	next     judge.Case
	runs     []judge.Run
	savedMap []byte
	// namedOracles run every input.
	namedOracles []*traits.Variant
	// timeout is the clock of an input's first run, if the caller has none. secondRuns is that of all later runs.
	timeout, secondRuns runner.Deadline
	// limits are those of an input that is watched for a stall.
	limits         runner.Limits
	notRewound     string // as of the last sample
	lastNotRewound string
	warnedOfForks  bool
	restarts       int
	// kept counts the inputs that the judge has had saved, by their crashes.
	kept       map[string]int
	crashPaths crashPaths
}

var gates = map[gate.Mode]abi.Gate{gate.Pattern: abi.GatePattern, gate.Counts: abi.GateCounts, gate.Coverage: abi.GateCoverage}

// Start gives an engine whose first template is running.
func Start(ctx context.Context, p runner.Spec, c Config) (*Engine, error) {
	h, err := runner.OpenHost(p, runner.FuzzingOptions)
	if err != nil {
		return nil, err
	}
	explains := c.Explain || (c.Log && h.Spec.ASan["log_path"] != "stderr")
	c.Explain, c.Log, c.SkipsDuplicates = explains || c.Crashed != nil, c.Log && explains, c.SkipsDuplicates && !explains
	e, err := startOn(ctx, h, c)
	if err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return e, nil
}

func startOn(ctx context.Context, h *runner.Host, c Config) (*Engine, error) {
	trace, err := OpenTrace(h)
	if err != nil {
		return nil, err
	}
	pool, err := runner.NewPool(h, c.Wiring)
	if err != nil {
		return nil, err
	}
	e := newEngine(h.Spec, h.Reporter, pool, pool.Coverage, c)
	e.Pool, e.trace = pool, trace
	return e, pool.Start(ctx, e.FirstSetup())
}

// newEngine takes the map that the runner's runs fill.
func newEngine(spec *runner.Spec, reports *reporter.Reporter, r Runner, coverage []byte, c Config) *Engine {
	e := &Engine{
		Spec: spec, Reporter: reports, Folders: workdir.ApartIn(spec.Settings.Unrepeated, c.Home), Coverage: coverage, InputLimit: c.InputLimit,
		runner: r, config: c, savedMap: make([]byte, len(coverage)), secondRuns: runner.Deadline(runner.SecondRunDeadline), kept: map[string]int{},
		namedOracles: spec.NamedOracles(),
	}
	e.next = judge.Case{
		Oracles: spec.Oracles(), OraclesAfterLeak: c.Thorough, HasReference: spec.Has(variants.Reference), LacksCounter: !spec.Has(variants.Counter),
		Explained: map[string]bool{},
	}
	// The inspecting variant leaves nothing to choose from, and a second run would log everything twice.
	e.Sampler = sampler.New(sampler.Options{
		Settings: spec.Settings, Policy: c.Policy, Has: spec.Has, Loops: spec.Bundle.Loops, FindsLeaks: spec.LSan.On, RunsOnce: spec.Inspecting(),
	})
	r.LimitLookups(e.Sampler.Lookups())
	return e
}

// Close ends every child, and writes the trace's last line.
func (e *Engine) Close() error {
	e.writeTrace("")
	return e.runner.Close()
}

// DefaultTimeout is the one that the settings give an input.
func (e *Engine) DefaultTimeout() time.Duration {
	return time.Duration(e.Spec.Settings.TimeoutMs) * time.Millisecond
}

// FirstSetup is where the next input runs first.
func (e *Engine) FirstSetup() judge.Setup {
	e.prepare()
	return e.next.First()
}

// UntilDue is how many inputs a child may answer by itself, before one needs the parent.
func (e *Engine) UntilDue() uint32 {
	if len(e.namedOracles) > 0 || (len(e.next.Oracles) > 0 && (e.config.Thorough || e.config.Seeds.Remain())) {
		return 0
	}
	return e.Sampler.UntilDue()
}

// prepare settles how the next input runs. Its first run computes a pattern of its coverage only if the gate or the oracles
// need one.
func (e *Engine) prepare() {
	e.Sampler.Schedule(&e.next)
	e.next.Always = e.namedOracles
	if e.config.Thorough || e.config.Seeds.Remain() {
		e.next.Always = e.next.Oracles
	}
	switch kind, oracles := gates[e.Spec.Settings.Gate], len(e.next.Oracles) > len(e.namedOracles) && !e.config.Thorough; {
	case e.next.Gated:
		e.runner.SetGate(kind, e.Spec.Settings.GateAudit/100)
	case oracles || (kind != abi.GateOff && e.Sampler.LearnsPatterns()):
		e.runner.SetGate(cmp.Or(kind, abi.GatePattern), 0)
	default:
		e.runner.SetGate(abi.GateOff, 0)
	}
}

// Pin fixes the store from now on. "auto" gives the choice back to the policy.
func (e *Engine) Pin(name string) error {
	store, err := config.ParseStore(name)
	if err != nil {
		return err
	}
	if needed := e.Spec.StoreForOptions(store); needed != store {
		return fmt.Errorf("%s needs the %s store: take it out of ASAN_OPTIONS", e.Spec.ASan.Lifetimes(), needed)
	}
	if err := e.Spec.RequireStore(store); err != nil {
		return err
	}
	e.Sampler.Pin(store)
	e.runner.LimitLookups(e.Sampler.Lookups())
	e.writeTrace("the store was set to " + string(store))
	return nil
}
