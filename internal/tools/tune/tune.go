package tune

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/bundle"
)

// Tuning is the result of a plan.
type Tuning struct {
	Version int    `json:"version"`
	Bundle  string `json:"bundle"`
	Corpus  string `json:"corpus"`
	Inputs  int    `json:"inputs"`
	Repeats int    `json:"repeats"`
	// Best is the recommended settings, and Defaults those that it was held against. Changes are where they differ.
	Best     map[string]string `json:"best"`
	Defaults map[string]string `json:"defaults"`
	Changes  map[string]string `json:"changes"`
	// Gain is the closest contender's over the defaults, whether or not that is recommended. It is absent if none came close.
	Gain *Gain `json:"gain,omitempty"`
	// FindsLess says why Best does, if the user has asked for that.
	FindsLess string `json:"finds_less,omitempty"`
	// Rows are sorted, the fastest first.
	Rows []*Row `json:"results"`
}

// Row is one combination's result.
type Row struct {
	Settings  map[string]string `json:"settings"`
	PerSecond Spread            `json:"execs_per_second"`
	Runs      int               `json:"runs"`
	// RSSBytes is the peak of the process that runs the inputs, over one pass.
	RSSBytes   uint64  `json:"rss_bytes"`
	PageFaults float64 `json:"page_faults"`
	Crashes    int     `json:"crashes"`
	Timeouts   int     `json:"timeouts"`
	// Note says that the row is recommended, or why it cannot be.
	Note string `json:"note,omitempty"`

	speeds []float64
	// gain is set once it has run in turn with the defaults.
	gain *Gain
	// cutShort is set if it was too slow to be given a whole pass.
	cutShort bool
}

func (r *Row) add(m measurement) {
	r.speeds = append(r.speeds, m.perSecond)
	r.PerSecond, r.Runs, r.PageFaults = SpreadOf(r.speeds), len(r.speeds), m.pageFaults
}

// Name is how a row's settings differ from the defaults.
func (t *Tuning) Name(r *Row) string {
	return cmp.Or(spell(differences(r.Settings, t.Defaults), "=", " "), "the defaults")
}

func differences(settings, from map[string]string) map[string]string {
	changes := maps.Clone(settings)
	maps.DeleteFunc(changes, func(key, value string) bool { return from[key] == value })
	return changes
}

func spell(settings map[string]string, is, and string) string {
	var words []string
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(settings))) {
		words = append(words, key+is+settings[key])
	}
	return strings.Join(words, and)
}

// race measures every row once, the close ones again, and at last the fastest in turn with the defaults.
// Any other row that still seems faster than the answer also runs in turn with the defaults, since a single run says as much of the machine as of the row.
type race struct {
	Workload
	*plan
	*Tuning
	baseline *Row
	// patience is how long a first pass may take.
	patience time.Duration
	steps    int
}

const (
	// A row is dropped during its first pass if that takes so many times the defaults', and so much longer.
	hopelessFactor = 3
	hopelessMargin = 100 * time.Millisecond
	// duelRounds is how many times the repeats the last two get.
	duelRounds = 4
)

// Run answers a plan, whose path may be empty. With mayFindLess, what finds less may be recommended.
func Run(ctx context.Context, s Workload, planPath string, mayFindLess bool) (*Tuning, error) {
	b, err := bundle.Open(s.Bundle, s.Bundle)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	p, err := readPlan(planPath, s.Settings, b.Has)
	if err != nil {
		return nil, err
	}
	p.mayFindLess, s.Settings = mayFindLess, p.defaults()
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	r := &race{Workload: s, plan: p, baseline: &Row{Settings: s.Settings}}
	r.Tuning = &Tuning{Version: formatVersion, Bundle: s.Bundle, Corpus: s.Corpus, Inputs: len(s.inputs), Repeats: p.repeats, Defaults: s.Settings, Rows: []*Row{r.baseline}}
	for _, settings := range p.combinations() {
		if !maps.Equal(settings, r.Defaults) {
			r.Rows = append(r.Rows, &Row{Settings: settings})
		}
	}
	return r.Tuning, r.run(ctx)
}

func (r *race) step() {
	r.steps = min(r.steps+1, r.allSteps())
	r.Progress(r.steps, r.allSteps())
}

func (r *race) allSteps() int { return len(r.Rows) + r.repeats - 1 + duelRounds*r.repeats }

func (r *race) run(ctx context.Context) error {
	for _, row := range r.Rows {
		if err := r.measureAnew(ctx, row); err != nil {
			return err
		}
		r.step()
		if r.baseline.PerSecond.Max == 0 {
			return errors.New("every input times out, crashes or runs out of memory: check the program's arguments, or raise --timeout-ms")
		}
	}
	for round := range r.repeats - 1 {
		for _, row := range r.contenders(round) {
			if err := r.measureAnew(ctx, row); err != nil {
				return err
			}
		}
		r.step()
	}
	if left := r.contenders(r.repeats); len(left) > 0 {
		if err := r.duel(ctx, left[0], r.repeats); err != nil {
			return err
		}
	}
	for rival := r.rival(); rival != nil; rival = r.rival() {
		if err := r.duel(ctx, rival, 1); err != nil {
			return err
		}
	}
	for r.steps < r.allSteps() {
		r.step()
	}
	r.conclude()
	return nil
}

// ready has an engine warm and settled.
func (r *race) ready(ctx context.Context, row *Row, use func(*replayer) error) error {
	return r.with(ctx, row.Settings, func(e *replayer) error {
		if err := e.warm(ctx, r.inputs, false, r.patience); err != nil {
			return err
		}
		if row.Runs == 0 {
			row.Crashes, row.Timeouts, row.RSSBytes, row.cutShort = e.crashes, e.timeouts, e.peakRSS, e.hopeless
		}
		r.patience = cmp.Or(r.patience, hopelessFactor*e.cleanTime+hopelessMargin)
		if e.hopeless {
			return use(e)
		}
		return cmp.Or(e.settle(ctx), use(e))
	})
}

func (r *race) measureAnew(ctx context.Context, row *Row) error {
	return r.ready(ctx, row, func(e *replayer) error {
		if e.hopeless {
			row.add(measurement{perSecond: float64(len(e.inputs)) / e.cleanTime.Seconds()})
			return nil
		}
		// One short measurement is enough for a row that is far behind.
		m, err := e.measure(ctx, r.duration/8)
		if err == nil && m.perSecond*hopelessFactor > r.baseline.PerSecond.Median {
			m, err = e.measure(ctx, r.duration)
		}
		row.add(m)
		return err
	})
}

// duel takes new measurements, since those that made a row the fastest were partly luck.
func (r *race) duel(ctx context.Context, contender *Row, engines int) error {
	r.patience = time.Hour
	var ratios []float64
	// How fast an engine is depends on where its pages happen to lie, so each serves only a few rounds.
	for range engines {
		err := r.ready(ctx, r.baseline, func(theirs *replayer) error {
			return r.ready(ctx, contender, func(ours *replayer) error {
				for round := range duelRounds {
					var speeds [2]float64
					for _, side := range []int{round % 2, 1 - round%2} {
						m, err := []*replayer{theirs, ours}[side].measure(ctx, r.duration)
						if err != nil {
							return err
						}
						[]*Row{r.baseline, contender}[side].add(m)
						speeds[side] = m.perSecond
					}
					ratios = append(ratios, speeds[1]/speeds[0])
					r.step()
				}
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	contender.gain = gainOf(ratios)
	contender.gain.Settings = differences(contender.Settings, r.Defaults)
	return nil
}
