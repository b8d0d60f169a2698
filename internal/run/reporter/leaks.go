package reporter

import (
	"fmt"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/diagnose/leaks"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/text/textfile"
	"github.com/sanshift/sanshift/report"
)

// ReadSuppressions takes those that the program has built in, and those of the file that LSAN_OPTIONS names, if any.
func ReadSuppressions(builtIn, path string) (leaks.Suppressions, error) {
	all, err := leaks.ParseSuppressions(builtIn)
	if err != nil {
		return nil, fmt.Errorf("__lsan_default_suppressions: %w", err)
	}
	if path == "" {
		return all, nil
	}
	text, err := textfile.Read(path, textfile.Small)
	if err != nil {
		return nil, fmt.Errorf("%w: check suppressions in LSAN_OPTIONS", err)
	}
	more, err := leaks.ParseSuppressions(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return append(all, more...), nil
}

// MayIgnoreLeaks reports whether some leaks may turn out not to count. Telling which takes their stacks.
func (r *Reporter) MayIgnoreLeaks() bool { return len(r.Suppressions) > 0 || r.LeaksOnce }

func (r *Reporter) rulesFor(v *traits.Variant) leaks.Rules {
	return leaks.Rules{Variant: v.Name, Program: r.Bundle.Program}
}

func (r *Reporter) leaksOf(run *judge.Run) []leaks.Leak {
	return leaks.Parse(run.Report, func(frames []report.Frame) [][]explain.SourceFrame {
		places := r.Symbolizer(run.Variant).SourceFrames(frames)
		// A suppression may name the program by its path.
		for i, frame := range frames {
			for j := range places[i] {
				if frame.Module == r.Bundle.Program {
					places[i][j].Module = r.Bundle.Source.Path
				}
			}
		}
		return places
	})
}

// MatchLeaks compares a run's leaks with those that do not count, and gives the runtime a rule for each that matches.
func (r *Reporter) MatchLeaks(run *judge.Run) (m judge.LeakMatch) {
	m.NewRule, m.AllIgnorable = r.Suppress(run)
	// Our runtime first looks again with the suppressions' rules. A leak that takes several inputs is the judge's to shorten first.
	if r.LeaksOnce && len(run.After) == 0 && (!m.NewRule || run.Variant.Stock != nil) {
		m.FirstSeen = r.IgnoreLeaks(run)
		m.NewRule, m.AllIgnorable = m.FirstSeen, true
	}
	return m
}

// Suppress makes rules of the run's leaks that are suppressed. It says whether any rule is new, and whether all causes have one.
func (r *Reporter) Suppress(run *judge.Run) (added, all bool) {
	if len(r.Suppressions) == 0 {
		return false, false
	}
	all = true
	for _, l := range r.leaksOf(run) {
		if frame, ok := r.Suppressions.Match(l); ok {
			added = r.Rules.Add(r.rulesFor(run.Variant).ForFrame(frame)) || added
		} else if l.IsCause {
			all = false
		}
	}
	return added, all
}

// TellSuppressed writes how much each suppression has matched of the run's leaks.
func (r *Reporter) TellSuppressed(run *judge.Run, listeners abi.Listeners) {
	r.write(r.New(run.Variant, run.Pid, r.Suppressions.Tally(r.leaksOf(run))), "", listeners)
}

// IgnoreLeaks makes rules of the causes of the run's leaks, and says whether any is new.
func (r *Reporter) IgnoreLeaks(run *judge.Run) (added bool) {
	for _, l := range r.leaksOf(run) {
		if _, suppressed := r.Suppressions.Match(l); l.IsCause && !suppressed {
			added = r.Rules.Add(r.rulesFor(run.Variant).ForStack(l)) || added
		}
	}
	return added
}
