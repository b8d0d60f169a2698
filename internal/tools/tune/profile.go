package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/profiler"
)

// formatVersion is that of the JSON that profile and tune print.
const formatVersion = 1

// Profile is where a corpus's time goes.
type Profile struct {
	Version int `json:"version"`
	Inputs  int `json:"inputs"`
	// These are of the settings as they are. UncheckedNs is with no check, and Crashes counts inputs.
	ExecNs      float64 `json:"exec_ns"`
	UncheckedNs float64 `json:"unchecked_ns"`
	Rewound     float64 `json:"rewound"`
	NotRewound  string  `json:"not_rewound,omitempty"`
	RSSBytes    uint64  `json:"rss_bytes"`
	Crashes     int     `json:"crashes"`
	// SkippedStartUpNs is paid once, and so is no cause.
	SkippedStartUpNs float64 `json:"skipped_start_up_ns"`
	// Causes add up to ExecNs. The largest comes first.
	Causes   []TimeShare `json:"causes"`
	Variants []Cost      `json:"variants"`

	program       string
	circumstances circumstances
	moments       []moment
}

// Cost is one store and reset's means, for an execution. The program asks the same of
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

// RunProfile finds the causes under the settings as they are, and then measures each store and reset, or those that the settings pin.
func RunProfile(ctx context.Context, s Workload) (*Profile, error) {
	settings, err := config.Load(s.Settings)
	if err != nil {
		return nil, err
	}
	all, err := choices(s.Bundle, settings)
	if err != nil {
		return nil, err
	}
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	p := &Profile{Version: formatVersion, Inputs: len(s.inputs)}
	if err := s.explain(ctx, settings, p); err != nil {
		return nil, err
	}
	s.Progress(1, len(all)+2)
	counts, err := s.count(ctx)
	if err != nil {
		return nil, err
	}
	s.Progress(2, len(all)+2)
	for i, choice := range all {
		cost := counts
		err := s.with(ctx, map[string]string{"store": string(choice.Store), "reset": string(choice.Reset)}, func(r *replayer) error {
			if err := r.warm(ctx, s.inputs, true, 0); err != nil {
				return err
			}
			m, err := r.measure(ctx, time.Second/4)
			cost.Store, cost.Reset, cost.ExecNs, cost.RSSBytes, cost.PageFaults, cost.Rewound = choice.Store, choice.Reset, m.execNs(), r.peakRSS, m.pageFaults, m.rewound
			return err
		})
		if err != nil {
			return nil, err
		}
		p.Variants = append(p.Variants, cost)
		s.Progress(i+3, len(all)+2)
	}
	return p, nil
}

// unchecked are the settings under which, after one pass, no input is checked.
var unchecked = map[string]string{"gate": "pattern", "gate_use": "always", "gate_audit": "0"}

// explain keeps to one store, so that the frames are of one variant. It times the inputs apart from watching them, which slows them.
func (s *Workload) explain(ctx context.Context, settings config.Settings, p *Profile) error {
	steady := map[string]string{}
	if settings.Store == config.Auto {
		steady["store"] = variants.Default.Name
	}
	if settings.Reset == config.Auto && variants.Named(cmp.Or(profiler.Store(steady["store"]), settings.Store)).Stock == nil {
		steady["reset"] = string(profiler.Rewind)
	}
	return s.with(ctx, steady, func(r *replayer) error {
		maps.Copy(steady, unchecked)
		return s.with(ctx, steady, func(baseline *replayer) error {
			if err := errors.Join(r.warm(ctx, s.inputs, true, 0), baseline.warm(ctx, s.inputs, true, 0)); err != nil || len(r.inputs) == 0 {
				return err
			}
			if err := p.time(ctx, r, baseline); err != nil {
				return err
			}
			return p.findCauses(ctx, r)
		})
	})
}

// time takes the two in turn, and goes by the medians.
func (p *Profile) time(ctx context.Context, r, baseline *replayer) error {
	var checkedNs, uncheckedNs []float64
	for range 5 {
		ours, err := r.measure(ctx, time.Second/8)
		if err != nil {
			return err
		}
		theirs, err := baseline.measure(ctx, time.Second/8)
		if err != nil {
			return err
		}
		p.circumstances.measurement, checkedNs, uncheckedNs = ours, append(checkedNs, ours.execNs()), append(uncheckedNs, theirs.execNs())
	}
	p.ExecNs, p.UncheckedNs = SpreadOf(checkedNs).Median, SpreadOf(uncheckedNs).Median
	p.circumstances.perSecond = 1e9 / p.ExecNs
	return nil
}

func (p *Profile) findCauses(ctx context.Context, r *replayer) error {
	p.program, p.Rewound, p.RSSBytes, p.Crashes = r.engine.Spec.Bundle.Program, p.circumstances.rewound, r.peakRSS, r.crashes
	if rewinding := r.engine.Rewinding(); rewinding.IsPoor() {
		p.NotRewound = rewinding.Cause
	}
	startUp, skipped := r.engine.Pool.StartUp()
	if p.circumstances.repeatsStartUp = !skipped || p.NotRewound != ""; !p.circumstances.repeatsStartUp {
		p.SkippedStartUpNs = float64(startUp)
	}
	moments, refusal, err := r.watch(ctx)
	if err != nil {
		return err
	}
	if refusal != nil {
		r.engine.Spec.Warn(fmt.Sprintf("the causes cannot be told, since the program cannot be traced (%v): allow ptrace, as --cap-add SYS_PTRACE does", refusal))
		return nil
	}
	if err := r.name(moments); err != nil {
		return err
	}
	p.moments, p.Causes = moments, p.circumstances.apportion(moments, p.UncheckedNs)
	for i, cause := range p.Causes {
		p.Causes[i].Advice = p.advise(cause)
	}
	return nil
}

// count samples every input that ends well.
func (s *Workload) count(ctx context.Context) (mean Cost, err error) {
	counted := 0.0
	err = s.with(ctx, map[string]string{"store": variants.Default.Name}, func(r *replayer) error {
		for _, input := range s.inputs {
			r.engine.Sampler.Resample()
			result, err := r.engine.Run(ctx, input, r.engine.DefaultTimeout())
			if err != nil {
				return err
			}
			if stats := r.engine.Stats(); result.Outcome == judge.OK {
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
