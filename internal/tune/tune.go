package tune

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bundle"
)

// Tuning is the result of a plan.
type Tuning struct {
	Version int    `json:"version"`
	Bundle  string `json:"bundle"`
	Corpus  string `json:"corpus"`
	Inputs  int    `json:"inputs"`
	Repeats int    `json:"repeats"`
	// Best is the recommended settings.
	Best map[string]string `json:"best"`
	// Rows are sorted, the fastest first.
	Rows []Row `json:"results"`
}

// Row is one combination's result.
type Row struct {
	Settings   map[string]string `json:"settings"`
	PerSecond  Spread            `json:"execs_per_second"`
	RSSBytes   uint64            `json:"rss_bytes"`
	PageFaults float64           `json:"page_faults"`
	Crashes    int               `json:"crashes"`
	Timeouts   int               `json:"timeouts"`
	// Note says why the row is recommended, or why it cannot be.
	Note string `json:"note,omitempty"`
}

// Name is the row's settings, on one line.
func (r Row) Name() string {
	var words []string
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(r.Settings))) {
		if key != "gate" || r.Settings[key] != "off" {
			words = append(words, key+"="+r.Settings[key])
		}
	}
	return strings.Join(words, " ")
}

// Run measures every combination of a plan, in turn and repeatedly, so that a
// slow spell of the machine hits all alike. The plan's path may be empty.
func Run(ctx context.Context, s Subject, planPath string) (*Tuning, error) {
	b, err := bundle.Open(s.Bundle, s.Bundle)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	p, err := readPlan(planPath, s.Settings, b.Has)
	if err != nil {
		return nil, err
	}
	combinations := p.combinations()
	s.Settings = combinations[0]
	if err := s.load(); err != nil {
		return nil, err
	}
	t := &Tuning{Version: formatVersion, Bundle: s.Bundle, Corpus: s.Corpus, Inputs: len(s.inputs), Repeats: p.repeats, Rows: make([]Row, len(combinations))}
	speeds := make([][]float64, len(combinations))
	for round := range p.repeats {
		for i, settings := range combinations {
			m, err := s.measure(ctx, settings, p.duration)
			if err != nil {
				return nil, err
			}
			speeds[i] = append(speeds[i], m.perSecond)
			t.Rows[i] = Row{settings, SpreadOf(speeds[i]), max(m.rssBytes, t.Rows[i].RSSBytes), m.pageFaults, m.crashes, m.timeouts, ""}
			s.Progress(round*len(combinations)+i+1, p.repeats*len(combinations))
		}
	}
	return t, t.recommend()
}

// recommend takes the fastest row among those that did all the work.
func (t *Tuning) recommend() error {
	slices.SortStableFunc(t.Rows, func(a, b Row) int { return cmp.Compare(b.PerSecond.Median, a.PerSecond.Median) })
	fewest := slices.MinFunc(t.Rows, func(a, b Row) int { return a.Timeouts - b.Timeouts }).Timeouts
	if fewest == t.Inputs {
		return errors.New("every input times out: check the program's arguments, or raise --timeout-ms")
	}
	most := slices.MaxFunc(t.Rows, func(a, b Row) int { return a.Crashes - b.Crashes }).Crashes
	for i := range t.Rows {
		row := &t.Rows[i]
		switch {
		case row.Timeouts > fewest:
			row.Note = "more timeouts"
		case t.Best == nil:
			t.Best, row.Note = row.Settings, "recommended"
		}
		if row.Crashes < most {
			row.Note = strings.TrimPrefix(row.Note+", finds fewer crashes", ", ")
		}
	}
	return nil
}
