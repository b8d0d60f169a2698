// Package tune measures a bundle on a corpus under different settings.
package tune

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/corpus"
)

// Subject is what is measured.
type Subject struct {
	forksrv.Options
	Corpus string
	// Progress is told of each step.
	Progress func(done, total int)

	inputs [][]byte
}

func (s *Subject) load() error {
	settings, err := config.Load(s.Settings)
	if err == nil {
		s.inputs, err = corpus.Load(s.Corpus, settings.MaxInputBytes)
	}
	return err
}

// with runs a function on a server that has more settings.
func (s *Subject) with(ctx context.Context, more map[string]string, use func(*forksrv.Server) error) error {
	o := s.Options
	o.Settings = map[string]string{}
	maps.Copy(o.Settings, s.Settings)
	maps.Copy(o.Settings, more)
	server, err := forksrv.Start(ctx, o)
	if err != nil {
		return err
	}
	return errors.Join(use(server), server.Close())
}

// measurement is one server's figures.
type measurement struct {
	perSecond, pageFaults float64
	rssBytes              uint64
	rewound               float64 // a share
	crashes, timeouts     int     // in one pass over the corpus
}

// measure makes one pass to warm up, and then whole passes for at least the duration.
// Inputs that time out would measure only the timeout, so they run just once.
func (s *Subject) measure(ctx context.Context, settings map[string]string, duration time.Duration) (m measurement, err error) {
	err = s.with(ctx, settings, func(server *forksrv.Server) error {
		var ending [][]byte
		for _, input := range s.inputs {
			result, err := server.Run(ctx, input)
			if err != nil {
				return err
			}
			if result.Outcome == forksrv.Timeout {
				m.timeouts++
				continue
			}
			if ending = append(ending, input); result.Outcome == forksrv.Crash {
				m.crashes++
			}
		}
		before, started := server.Stats(), time.Now()
		for len(ending) > 0 && time.Since(started) < duration {
			for _, input := range ending {
				if _, err := server.Run(ctx, input); err != nil {
					return err
				}
			}
		}
		elapsed, after := time.Since(started), server.Stats()
		if runs := float64(after.Executions - before.Executions); runs > 0 {
			m.perSecond, m.rssBytes = runs/elapsed.Seconds(), after.RSSBytes
			m.pageFaults, m.rewound = float64(after.PageFaults-before.PageFaults)/runs, float64(after.Rewound-before.Rewound)/runs
		}
		return nil
	})
	return m, err
}

// Spread is the median of some runs, and their extremes.
type Spread struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

// SpreadOf sums up values, of which there is at least one.
func SpreadOf(values []float64) Spread {
	values = slices.Sorted(slices.Values(values))
	n := len(values)
	return Spread{(values[n/2] + values[(n-1)/2]) / 2, values[0], values[n-1]}
}
