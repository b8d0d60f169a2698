// Package sampler keeps the statistics of a workload, and applies the policy that chooses its store, reset and heap class. It
// says which input is due to have its accesses counted, to be timed under a challenger, or to be compared with a fork. It
// starts no process.
//
// Package profiler describes the policies.
package sampler

import (
	"fmt"
	"slices"
	"time"

	"github.com/sanshift/sanshift/gate"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/profiler"
)

const (
	keptSamples = 256
	// A sample is put off by up to so many inputs, to take it of one that ends well.
	maxSampleDelay = 16
	never          = 1 << 62
)

// Options is what a sampler works under.
type Options struct {
	Settings config.Settings
	// Policy overrides the one that the settings name.
	Policy profiler.Policy
	// Has says which variants the bundle has.
	Has func(*traits.Variant) bool
	// Loops is set for a harness with its own loop, and FindsLeaks if the user has asked for that.
	Loops, FindsLeaks bool
	// RunsOnce forbids any run that the input itself does not need.
	RunsOnce bool
}

// Sampler follows one engine. It is not safe for concurrent use.
type Sampler struct {
	config  Options
	options profiler.Options
	choice  profiler.Choice
	setup   judge.Setup // of the choice
	try     *judge.Setup
	samples []profiler.Sample
	usual   time.Duration
	// quickest is among the inputs that were judged and ended well.
	quickest time.Duration

	totals    profiler.Stats
	unchecked uint64
	// interval gathers the next sample, of which busy is the time.
	interval profiler.Sample
	busy     time.Duration

	sampleAt uint64 // an execution
	proofs   proofs
	gating   gating
}

// New begins with the best guess among what the config allows.
func New(t Options) *Sampler {
	if t.Policy == nil {
		t.Policy = map[string]profiler.Policy{"measured": profiler.Measured, "threshold": profiler.Threshold}[t.Settings.Policy]
	}
	s := &Sampler{config: t, sampleAt: uint64(t.Settings.SampleEvery), proofs: proofs{at: firstProof}}
	if t.RunsOnce {
		s.sampleAt, s.proofs.at = never, never
	}
	s.choice.HeapGiB = max(t.Settings.HeapGiB, 1)
	s.Pin(t.Settings.Store)
	return s
}

// Pin fixes the store from now on. config.Auto gives the choice back to the policy.
func (s *Sampler) Pin(store profiler.Store) {
	s.config.Settings.Store = store
	s.options = s.config.offer()
	s.choose(profiler.Choice{Store: s.options.Stores[0], Reset: s.options.Resets[0], HeapGiB: s.choice.HeapGiB}, nil)
}

func (s *Sampler) choose(c profiler.Choice, try *profiler.Choice) {
	s.choice, s.setup, s.try = c, setupOf(c, c.HeapGiB), nil
	if try != nil {
		s.try = new(setupOf(*try, c.HeapGiB))
	}
}

func setupOf(c profiler.Choice, heapGiB int) judge.Setup {
	reuse := judge.Fresh
	if c.Reset == profiler.Rewind {
		reuse = judge.Reused
	}
	return judge.SetupOf(variants.Named(c.Store), heapGiB, reuse)
}

// Lookups is how many look-ups an input may make in a store that pays for each, before it moves to the default store. 0 is no
// limit.
func (s *Sampler) Lookups() (limit uint64) {
	for _, store := range s.options.Stores[1:] {
		limit = max(limit, variants.Named(store).Lookups)
	}
	return limit
}

// Usual is how long an input takes.
func (s *Sampler) Usual() time.Duration { return s.usual }

// Resample has the next input sampled.
func (s *Sampler) Resample() { s.sampleAt = min(s.sampleAt, s.totals.Executions+1) }

// Schedule says how the next input is to run, and what is due with it.
func (s *Sampler) Schedule(c *judge.Case) {
	n := s.totals.Executions + 1
	c.Store, c.Gated, c.Count, c.Challenger = s.setup, s.gated(), n >= s.sampleAt, s.try
	c.Prove = s.rewinds() && n >= s.proofs.at
	c.EdgeHistory, c.IgnoresEdges = s.proofs.edges, s.proofs.ignoresEdges
}

func (s *Sampler) rewinds() bool { return s.choice.Reset == profiler.Rewind }

// NearProof reports whether the next proof will have to repeat the input that has just been counted.
func (s *Sampler) NearProof() bool { return s.rewinds() && s.totals.Executions+Recent >= s.proofs.at }

// UntilDue is how many inputs a child may answer by itself before a sample or a proof needs the parent.
func (s *Sampler) UntilDue() uint32 {
	due := s.sampleAt
	if s.rewinds() {
		due = min(due, s.proofs.at-min(s.proofs.at, Recent))
	}
	return uint32(min(due-min(due, s.totals.Executions+1), 1<<30))
}

// Drifted reports whether so many inputs, which took so long, are unlike those of the last sample, and have been so for a while.
func (s *Sampler) Drifted(inputs uint64, took time.Duration) bool {
	return s.config.Settings.Policy == "measured" && len(s.samples) > 0 && inputs >= 16 && took > time.Second/2 &&
		profiler.Drifted(uint64(took)/inputs, uint64(s.usual))
}

// SampleDue reports whether the input that has just been counted is to end a sample.
func (s *Sampler) SampleDue(v *judge.Verdict) bool {
	n := s.totals.Executions
	return n >= s.sampleAt && (v.Outcome == judge.OK || n >= s.sampleAt+maxSampleDelay)
}

// Sample ends the interval, and asks the policy. It gives the reason if the choice has changed.
func (s *Sampler) Sample(v *judge.Verdict, heapBytes, rssBytes uint64) (reason string, err error) {
	n, every := s.totals.Executions, uint64(s.config.Settings.SampleEvery)
	s.sampleAt = n - n%every + every

	sample := s.interval
	sample.Choice, sample.Counters, sample.RSSBytes = s.choice, s.totals.Counters, rssBytes
	sample.ExecNs, sample.HeapBytes = uint64(s.busy)/max(sample.Executions, 1), max(sample.HeapBytes, heapBytes)
	if v.Outcome == judge.OK {
		sample.Counters, sample.Trial = v.Counters, s.trialOf(v)
	}
	s.interval, s.busy, s.usual = profiler.Sample{}, 0, time.Duration(sample.ExecNs)
	s.totals.Counters, s.totals.RSSBytes, s.totals.ExecNs = sample.Counters, sample.RSSBytes, sample.ExecNs
	s.samples = append(s.samples[max(0, len(s.samples)+1-keptSamples):], sample)
	return s.apply(s.config.Policy(s.samples, s.options))
}

func (s *Sampler) trialOf(v *judge.Verdict) *profiler.Trial {
	if s.try == nil {
		return nil
	}
	challenger := profiler.Choice{Store: profiler.Store(s.try.Variant.Name), Reset: profiler.Fork, HeapGiB: s.choice.HeapGiB}
	if s.try.Reuse == judge.Reused {
		challenger.Reset = profiler.Rewind
	}
	return &profiler.Trial{Challenger: challenger, IncumbentNs: uint64(v.Incumbent), ChallengerNs: uint64(v.Challenger), CostNs: uint64(v.TrialCost)}
}

func (s *Sampler) apply(d profiler.Decision) (reason string, err error) {
	d.HeapGiB = max(d.HeapGiB, 1)
	if s.config.Settings.HeapGiB != 0 {
		d.HeapGiB = s.config.Settings.HeapGiB
	}
	for _, c := range []*profiler.Choice{&d.Choice, d.Try} {
		if c != nil && (!slices.Contains(s.options.Stores, c.Store) || !slices.Contains(s.options.Resets, c.Reset)) {
			return "", fmt.Errorf("the policy chose %s with %s, which it was not offered: choose from its options", c.Store, c.Reset)
		}
	}
	if d.Choice == s.choice {
		d.Reason = ""
	}
	s.choose(d.Choice, d.Try)
	return d.Reason, nil
}

// offer is what the policy may choose from, the best guess first.
func (t Options) offer() profiler.Options {
	o := profiler.Options{Stores: []profiler.Store{t.Settings.Store}, Resets: []profiler.Reset{t.Settings.Reset}}
	if t.Settings.Store == config.Auto {
		o.Stores = []profiler.Store{profiler.Store(variants.Default.Name)}
		for _, v := range variants.Stores() {
			if v.Automatic() && v != variants.Default && t.Has(v) {
				o.Stores = append(o.Stores, profiler.Store(v.Name))
			}
		}
	}
	automatic := t.Settings.Reset == config.Auto
	if automatic {
		o.Resets = []profiler.Reset{profiler.Rewind, profiler.Fork}
	}
	// Leaks are looked for at exit, and a stock runtime can reuse a child only in a harness's loop.
	if variants.Named(o.Stores[0]).Stock != nil && (t.FindsLeaks || (automatic && !t.Loops && t.Settings.Gate == gate.Off)) {
		o.Resets = []profiler.Reset{profiler.Fork}
	}
	return o
}
