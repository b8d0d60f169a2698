package tune

import (
	"context"
	"time"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/variants"
	"github.com/sanshift/sanshift/profiler"
)

// formatVersion is that of the JSON that profile and tune print.
const formatVersion = 1

// Profile is where a corpus's time goes.
type Profile struct {
	Version  int    `json:"version"`
	Inputs   int    `json:"inputs"`
	Variants []Cost `json:"variants"`
}

// Cost is one variant's means, for an execution. The program asks the same of
// every store, so the three counts are the same for all.
type Cost struct {
	Store      profiler.Store `json:"store"`
	Reset      profiler.Reset `json:"reset"`
	ExecNs     float64        `json:"exec_ns"`
	Accesses   float64        `json:"accesses"`
	Inserts    float64        `json:"inserts"`
	Deletes    float64        `json:"deletes"`
	RSSBytes   uint64         `json:"rss_bytes"`
	PageFaults float64        `json:"page_faults"`
	// Rewound is the share of executions that needed no new process.
	Rewound float64 `json:"rewound"`
}

// choices lists the bundle's stores with each reset that means something for them.
func choices(path string, settings config.Settings) (all []profiler.Choice, err error) {
	b, err := bundle.Open(path, path)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	for _, store := range config.Stores {
		for _, reset := range []profiler.Reset{profiler.Rewind, profiler.Fork} {
			possible := b.Has(string(store)) && (variants.Named(store).Stock == nil || reset == profiler.Fork || b.Loops || settings.Reset == reset)
			wanted := (settings.Store == config.Auto || settings.Store == store) && (settings.Reset == config.Auto || settings.Reset == reset)
			if wanted && (possible || settings.Store == store) {
				all = append(all, profiler.Choice{Store: store, Reset: reset})
			}
		}
	}
	return all, nil
}

// RunProfile measures each variant, or those that the settings pin.
func RunProfile(ctx context.Context, s Subject) (*Profile, error) {
	settings, err := config.Load(s.Settings)
	if err != nil {
		return nil, err
	}
	all, err := choices(s.Bundle, settings)
	if err != nil {
		return nil, err
	}
	if err := s.load(); err != nil {
		return nil, err
	}
	counts, err := s.count(ctx)
	if err != nil {
		return nil, err
	}
	s.Progress(1, len(all)+1)
	p := &Profile{Version: formatVersion, Inputs: len(s.inputs)}
	for i, choice := range all {
		m, err := s.measure(ctx, map[string]string{"store": string(choice.Store), "reset": string(choice.Reset)}, time.Second/2)
		if err != nil {
			return nil, err
		}
		cost := counts
		cost.Store, cost.Reset, cost.RSSBytes, cost.PageFaults, cost.Rewound = choice.Store, choice.Reset, m.rssBytes, m.pageFaults, m.rewound
		if m.perSecond > 0 {
			cost.ExecNs = 1e9 / m.perSecond
		}
		p.Variants = append(p.Variants, cost)
		s.Progress(i+2, len(all)+1)
	}
	return p, nil
}

// count samples every input that ends well.
func (s *Subject) count(ctx context.Context) (mean Cost, err error) {
	counted := 0.0
	err = s.with(ctx, map[string]string{"store": variants.Default.Name}, func(server *forksrv.Server) error {
		for _, input := range s.inputs {
			server.Resample()
			result, err := server.Run(ctx, input)
			if err != nil {
				return err
			}
			if stats := server.Stats(); result.Outcome == forksrv.OK {
				counted++
				mean.Accesses += (float64(stats.Accesses) - mean.Accesses) / counted
				mean.Inserts += (float64(stats.Inserts) - mean.Inserts) / counted
				mean.Deletes += (float64(stats.Deletes) - mean.Deletes) / counted
			}
		}
		return nil
	})
	return mean, err
}
