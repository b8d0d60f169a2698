package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/metadata"
	"github.com/sanshift/sanshift/profiler"
)

const (
	keptSamples = 256
	// A sample is put off by up to so many inputs, to take it of one that ends well.
	maxSampleDelay = 16
	// Rewinding is checked at growing distances, up to this many executions.
	maxProofDistance = 8192
	never            = 1 << 62
)

// sampler is the engine's account of its workload.
type sampler struct {
	choice  profiler.Choice
	options profiler.Options
	samples []profiler.Sample
	try     *profiler.Choice
	timeout time.Duration
	usual   time.Duration // how long an input takes

	totals    profiler.Stats
	unchecked uint64
	// interval gathers the next sample, of which busy is the time.
	interval profiler.Sample
	busy     time.Duration
	// seen are the block's running totals, as far as they have been counted.
	seen struct{ answered, busyNs, rewound, faults uint64 }

	sampleAt, proveAt uint64 // executions
}

func (e *Engine) startSampling() {
	s := e.Settings
	e.offer(s.Store)
	e.choice = profiler.Choice{Store: e.options.Stores[0], Reset: e.options.Resets[0], HeapGiB: max(s.HeapGiB, 1)}
	if e.Policy == nil {
		e.Policy = map[string]profiler.Policy{"measured": profiler.Measured, "threshold": profiler.Threshold}[s.Policy]
	}
	e.sampleAt, e.proveAt = uint64(s.SampleEvery), 2
	// There is nothing to choose from, and a second run would log everything twice.
	if e.inspecting() {
		e.sampleAt, e.proveAt = never, never
	}
}

// offer sets what the policy may choose from, the best guess first.
func (e *Engine) offer(store profiler.Store) {
	e.options = profiler.Options{Stores: []profiler.Store{store}, Resets: []profiler.Reset{e.Settings.Reset}}
	e.block.Options.TreeBudget = 0
	if store == config.Auto {
		// Tokens cannot poison the heap that lies far from any object, so they find less than ASan.
		e.options.Stores = []profiler.Store{profiler.MinShadow}
		if e.Bundle.Has(string(profiler.RBTree)) {
			e.options.Stores = append(e.options.Stores, profiler.RBTree)
		}
		e.block.Options.TreeBudget = treeBudget
	}
	if e.Settings.Reset == config.Auto {
		e.options.Resets = []profiler.Reset{profiler.Rewind, profiler.Fork}
	}
	// Leaks are looked for at exit, and stock ASan can reuse a worker only in a harness's loop.
	if (store == profiler.ASan && e.asan.On("detect_leaks")) || (store == profiler.ASan && e.Settings.Reset == config.Auto && !e.Bundle.Loops && !e.gated()) {
		e.options.Resets = []profiler.Reset{profiler.Fork}
	}
}

// Pin fixes the store from now on. "auto" gives the choice back to the policy.
func (e *Engine) Pin(name string) error {
	store, err := config.ParseStore(name)
	if err != nil {
		return err
	}
	if option := e.asan.NeedsStock(); option != "" && store != profiler.ASan {
		return fmt.Errorf("%s needs the asan store: take it out of ASAN_OPTIONS", option)
	}
	if err := e.requireStore(store); err != nil {
		return err
	}
	e.offer(store)
	e.choice.Store, e.choice.Reset, e.try = e.options.Stores[0], e.options.Resets[0], nil
	e.writeTrace("the store was set to " + string(store))
	return nil
}

// Resample has the next input sampled.
func (e *Engine) Resample() { e.sampleAt = min(e.sampleAt, e.totals.Executions+1) }

// untilDue is how many inputs may run before one needs the parent.
func (e *Engine) untilDue() uint32 {
	due := e.sampleAt
	if e.choice.Reset == profiler.Rewind {
		due = min(due, e.proveAt)
	}
	return uint32(min(due-min(due, e.totals.Executions+1), 1<<30))
}

// beginFirstRuns and countFirstRuns bracket first runs, so that second runs do not count.
func (e *Engine) beginFirstRuns() {
	e.seen.rewound, e.seen.faults = e.block.Run.Rewound, e.block.Run.Faults
}

func (e *Engine) countFirstRuns() {
	rewound := e.block.Run.Rewound - e.seen.rewound
	e.totals.Rewound += rewound
	e.totals.PageFaults += e.block.Run.Faults - e.seen.faults
	e.interval.Rewound += rewound
	e.beginFirstRuns()
}

// countLeased takes in the inputs that a child answered by itself.
func (e *Engine) countLeased() {
	run := &e.block.Run
	answered := run.Answered - e.seen.answered
	e.totals.Executions += answered
	e.interval.Executions += answered
	e.busy += time.Duration(run.BusyNs - e.seen.busyNs)
	if e.gated() {
		e.unchecked += answered
	}
	e.seen.answered, e.seen.busyNs = run.Answered, run.BusyNs
	e.countFirstRuns()
}

func (e *Engine) count(r Result, took time.Duration) {
	e.totals.Executions++
	e.interval.Executions++
	switch r.Outcome {
	case OK:
		e.busy += took
		if len(e.samples) == 0 {
			e.usual = e.busy / time.Duration(e.interval.Executions)
		}
	case Crash:
		e.totals.Crashes++
	case Timeout:
		e.totals.Timeouts++
	case OutOfMemory:
		e.totals.OutOfMemory++
	}
}

// profile does what is due after an input, by running it some more.
func (e *Engine) profile(r Result) error {
	if e.block.Plugins.Crowded != 0 {
		e.warnOnce("a library found no room in the coverage map, and shares edges: build the bundle with a larger --plugin-edges")
	}
	n, repeatable := e.totals.Executions, r.Outcome == OK
	prove := repeatable && n >= e.proveAt && e.choice.Reset == profiler.Rewind
	sample := n >= e.sampleAt && (repeatable || n >= e.sampleAt+maxSampleDelay)
	if !prove && !sample {
		return nil
	}
	copy(e.savedMap, e.Coverage)
	defer copy(e.Coverage, e.savedMap)
	if prove {
		e.proveAt = n + min(3*n, maxProofDistance)
		if err := e.proveRewind(r); err != nil {
			return err
		}
	}
	if !sample {
		return nil
	}
	every := uint64(e.Settings.SampleEvery)
	e.sampleAt = n - n%every + every
	return e.sample(repeatable)
}

func (e *Engine) sample(repeatable bool) (err error) {
	s, run := e.interval, &e.block.Run
	s.Choice, s.Counters = e.choice, e.totals.Counters
	s.ExecNs = uint64(e.busy) / max(s.Executions, 1)
	s.HeapBytes = max(s.HeapBytes, run.HeapPeak)
	// A forked worker is gone by now, and its template has noted its peak.
	if first := e.lanes[e.firstLane()]; first != nil && first.mailbox.Worker > 0 {
		s.RSSBytes = profiler.RSS(int(first.mailbox.Worker))
	}
	if s.RSSBytes == 0 {
		s.RSSBytes = run.PeakRSS
	}
	e.totals.NotRewound = whyNotRewound(run)
	if repeatable {
		if s.Counters, err = e.countAccesses(); err == nil && e.try != nil {
			s.Trial, err = e.trial(*e.try)
		}
		if err != nil {
			return err
		}
	}
	run.HeapPeak, run.PeakRSS, run.Spent = 0, 0, control.SpentNot
	e.interval, e.busy, e.usual = profiler.Sample{}, 0, time.Duration(s.ExecNs)
	e.totals.Counters, e.totals.RSSBytes, e.totals.ExecNs = s.Counters, s.RSSBytes, s.ExecNs
	e.samples = append(e.samples[max(0, len(e.samples)+1-keptSamples):], s)
	return e.apply(e.Policy(e.samples, e.options))
}

func (e *Engine) apply(d profiler.Decision) error {
	if d.HeapGiB = max(d.HeapGiB, 1); e.Settings.HeapGiB != 0 {
		d.HeapGiB = e.Settings.HeapGiB
	}
	for _, c := range []*profiler.Choice{&d.Choice, d.Try} {
		if c != nil && (!slices.Contains(e.options.Stores, c.Store) || !slices.Contains(e.options.Resets, c.Reset)) {
			return fmt.Errorf("the policy chose %s with %s, which it was not offered: choose from its options", c.Store, c.Reset)
		}
	}
	if d.Choice == e.choice {
		d.Reason = ""
	}
	e.choice, e.try = d.Choice, d.Try
	e.writeTrace(d.Reason)
	return nil
}

// countAccesses runs the input in the one variant that counts, so that the others need not.
func (e *Engine) countAccesses() (metadata.Counters, error) {
	run := &e.block.Run
	key := e.with("counter", e.choice.Reset == profiler.Rewind && run.Looped == 0)
	// Starting the template counts too.
	if _, err := e.lane(key); err != nil {
		return metadata.Counters{}, err
	}
	run.Accesses, run.Inserts, run.Deletes = 0, 0, 0
	_, err := e.attempt(key, ours, control.GateOff)
	return metadata.Counters{Accesses: run.Accesses, Inserts: run.Inserts, Deletes: run.Deletes}, err
}

// trial times the current input under both choices. The best of three runs is
// free of a cold start and of most noise.
func (e *Engine) trial(challenger profiler.Choice) (*profiler.Trial, error) {
	started := time.Now()
	challenger.HeapGiB = e.choice.HeapGiB
	var best [2]time.Duration
	for i, choice := range []profiler.Choice{e.choice, challenger} {
		best[i] = time.Hour
		for range 3 {
			a, err := e.attempt(keyFor(choice), ours, control.GateOff)
			if err != nil {
				return nil, err
			}
			if !a.clean() {
				break
			}
			best[i] = min(best[i], a.took)
		}
	}
	return &profiler.Trial{Challenger: challenger, IncumbentNs: uint64(best[0]), ChallengerNs: uint64(best[1]), CostNs: uint64(time.Since(started))}, nil
}
