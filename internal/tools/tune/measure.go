// Package tune measures a bundle on a corpus: where the time goes, and which settings save some.
package tune

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/replay"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/run/sampler"
	"github.com/sanshift/sanshift/internal/text/once"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// Workload is what is measured.
type Workload struct {
	engine.Job
	// Corpus is what the results call the Files.
	Corpus string
	Files  []corpus.File
	// Progress is told of each step.
	Progress func(done, total int)

	inputs [][]byte
	limit  int
}

// load also has each warning given only once, however many engines have it to give.
func (s *Workload) load(ctx context.Context) error {
	s.Warn = once.Each(s.Warn)
	if _, err := replay.Probe(ctx, s.Job, s.Files); err != nil {
		return err
	}
	s.limit = replay.InputLimit(s.Job)
	for _, file := range s.Files {
		if input, err := file.Read(s.limit); err != nil {
			s.Warn(err.Error())
		} else {
			s.inputs = append(s.inputs, input)
		}
	}
	if s.inputs == nil {
		return errors.New("no input can be run: see the warnings above")
	}
	return nil
}

// replayer runs the corpus round and round in one engine.
type replayer struct {
	engine *engine.Engine
	// inputs are those that are timed.
	inputs [][]byte
	// These are of the first pass. If that was cut short, hopeless is set.
	crashes, timeouts int
	peakRSS           uint64
	cleanTime         time.Duration
	hopeless          bool
}

// with runs a function on an engine that has more settings.
func (s *Workload) with(ctx context.Context, more map[string]string, use func(*replayer) error) error {
	e, err := engine.Open(ctx, s.With(more), engine.Config{Wiring: runner.Wiring{InputLimit: s.limit}})
	if err != nil {
		return err
	}
	return errors.Join(use(&replayer{engine: e}), e.Close())
}

// warm makes one pass, unless the inputs that end well take longer than the patience, if there is any. It keeps those, and
// the crashing ones if asked. The others would measure only a limit.
func (r *replayer) warm(ctx context.Context, inputs [][]byte, keepCrashes bool, patience time.Duration) error {
	for _, input := range inputs {
		if r.hopeless = patience > 0 && r.cleanTime > patience; r.hopeless {
			break
		}
		result, err := r.engine.Run(ctx, input, r.engine.DefaultTimeout())
		if err != nil {
			return err
		}
		switch result.Outcome {
		case judge.OK:
			r.inputs, r.cleanTime, r.peakRSS = append(r.inputs, input), r.cleanTime+result.Took, max(r.peakRSS, r.engine.Pool.Peaks().RSSBytes)
		case judge.Crash:
			r.crashes++
			if keepCrashes {
				r.inputs = append(r.inputs, input)
			}
		case judge.Timeout:
			r.timeouts++
		case judge.OutOfMemory:
		}
	}
	return nil
}

// settlingSamples is how many let the policy try a challenger and move to it, as it would early in a campaign.
const settlingSamples = 8

func (r *replayer) settle(ctx context.Context) error {
	for i := 0; i < settlingSamples && len(r.inputs) > 0; i++ {
		r.engine.Sampler.Resample()
		if _, err := r.engine.Run(ctx, r.inputs[i%len(r.inputs)], r.engine.DefaultTimeout()); err != nil {
			return err
		}
	}
	return nil
}

// measurement has means for an execution.
type measurement struct {
	perSecond, pageFaults float64
	// These are shares: of the executions, and of the time.
	rewound, inChild float64
}

func (m measurement) execNs() float64 {
	if m.perSecond == 0 {
		return 0
	}
	return 1e9 / m.perSecond
}

// measure makes whole passes for at least the duration.
func (r *replayer) measure(ctx context.Context, duration time.Duration) (m measurement, err error) {
	before, started, inChild := r.engine.Stats(), time.Now(), time.Duration(0)
	for len(r.inputs) > 0 && time.Since(started) < duration {
		for _, input := range r.inputs {
			if _, err := r.engine.Run(ctx, input, r.engine.DefaultTimeout()); err != nil {
				return m, err
			}
			inChild += r.engine.Pool.InChild()
		}
	}
	elapsed, after := time.Since(started), r.engine.Stats()
	if runs := float64(after.Executions - before.Executions); runs > 0 {
		m = measurement{runs / elapsed.Seconds(), float64(after.PageFaults-before.PageFaults) / runs, float64(after.Rewound-before.Rewound) / runs, inChild.Seconds() / elapsed.Seconds()}
	}
	return m, nil
}

// Spread is the median of some runs, and their extremes.
type Spread struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

// SpreadOf sums up values, of which there is at least one.
func SpreadOf(values []float64) Spread {
	return Spread{sampler.Median(values), slices.Min(values), slices.Max(values)}
}
