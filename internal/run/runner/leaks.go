package runner

import (
	"fmt"

	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/diagnose/leaks"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/text/textfile"
	"github.com/sanshift/sanshift/profiler"
	"github.com/sanshift/sanshift/report"
)

// openLeaks reads LSAN_OPTIONS and the suppressions.
func (h *Host) openLeaks() (err error) {
	if h.LSan, err = config.ParseLSan(h.ASan, h.Bundle.LSanOptions, h.Getenv("LSAN_OPTIONS")); err != nil || !h.LSan.On {
		h.ASan[config.DetectLeaks] = "0"
		return err
	}
	if h.suppressions, err = leaks.ParseSuppressions(h.Bundle.Suppressions); err != nil {
		return fmt.Errorf("__lsan_default_suppressions: %w", err)
	}
	if h.LSan.Suppressions == "" {
		return nil
	}
	text, err := textfile.Read(h.LSan.Suppressions, textfile.Small)
	if err != nil {
		return fmt.Errorf("%w: check suppressions in LSAN_OPTIONS", err)
	}
	more, err := leaks.ParseSuppressions(string(text))
	if err != nil {
		return fmt.Errorf("%s: %w", h.LSan.Suppressions, err)
	}
	h.suppressions = append(h.suppressions, more...)
	return nil
}

// StoreForOptions is the store itself if that can do what ASAN_OPTIONS asks, or else the one that takes its place.
func (h *Host) StoreForOptions(store profiler.Store) profiler.Store {
	switch v := variants.Named(store); {
	case h.ASan.Lifetimes() == "":
		return store
	case h.Bundle.Guest.Static != nil: // no store of it can, which RequireStore then says
		return profiler.Store(variants.Reference.Name)
	case v != nil && !v.Lifetimes:
		return profiler.Store(variants.Default.Name)
	default:
		return store
	}
}

// MayIgnoreLeaks reports whether some leaks may turn out not to count. Telling which takes their stacks.
func (h *Host) MayIgnoreLeaks() bool {
	return h.LSan.On && (len(h.suppressions) > 0 || h.Settings.LeaksOnce)
}

func (h *Host) rulesFor(v *traits.Variant) leaks.Rules {
	return leaks.Rules{Variant: v.Name, Program: h.Bundle.Program}
}

func (h *Host) leaksOf(r *judge.Run) []leaks.Leak {
	return leaks.Parse(r.Report, func(frames []report.Frame) [][]explain.SourceFrame {
		places := h.symbolizer(r.Variant).SourceFrames(frames)
		// A suppression may name the program by its path.
		for i, frame := range frames {
			for j := range places[i] {
				if frame.Module == h.Bundle.Program {
					places[i][j].Module = h.Bundle.Source.Path
				}
			}
		}
		return places
	})
}

// MatchLeaks compares a run's leaks with those that do not count, and gives the runtime a rule for each that matches.
func (h *Host) MatchLeaks(r *judge.Run) (m judge.LeakMatch) {
	m.NewRule, m.AllIgnorable = h.Suppress(r)
	// Our runtime first looks again with the suppressions' rules. A leak that takes several inputs is the judge's to shorten first.
	if h.Settings.LeaksOnce && len(r.After) == 0 && (!m.NewRule || r.Variant.Stock != nil) {
		m.FirstSeen = h.IgnoreLeaks(r)
		m.NewRule, m.AllIgnorable = m.FirstSeen, true
	}
	return m
}

// Suppress makes rules of the run's leaks that are suppressed. It says whether any rule is new, and whether all causes have one.
func (h *Host) Suppress(r *judge.Run) (added, all bool) {
	if len(h.suppressions) == 0 {
		return false, false
	}
	all = true
	for _, l := range h.leaksOf(r) {
		if frame, ok := h.suppressions.Match(l); ok {
			added = h.block.LeakRules.Add(h.rulesFor(r.Variant).ForFrame(frame)) || added
		} else if l.IsCause {
			all = false
		}
	}
	return added, all
}

// IgnoreLeaks makes rules of the causes of the run's leaks, and says whether any is new.
func (h *Host) IgnoreLeaks(r *judge.Run) (added bool) {
	for _, l := range h.leaksOf(r) {
		if _, suppressed := h.suppressions.Match(l); l.IsCause && !suppressed {
			added = h.block.LeakRules.Add(h.rulesFor(r.Variant).ForStack(l)) || added
		}
	}
	return added
}

// LearnRules has the variant's reused workers begin in a new template, which records stacks and spares blocks from their birth.
func (p *Pool) LearnRules(v *traits.Variant) {
	for setup, t := range p.templates {
		if setup.Variant == v && setup.Reuse == judge.Reused {
			t.stop()
		}
	}
}
