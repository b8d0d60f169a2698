package sampler

import (
	"cmp"
	"time"

	"github.com/sanshift/sanshift/gate"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/profiler"
)

// CountAnswered takes in the inputs that a child answered by itself, of which some have crashed.
func (s *Sampler) CountAnswered(inputs, crashes uint64, took time.Duration) {
	s.totals.Crashes += crashes
	s.totals.Executions += inputs
	s.interval.Executions += inputs
	s.busy += took
	if s.gated() {
		s.unchecked += inputs
	}
	s.weighGate(inputs, took, judge.Checking{})
}

func (s *Sampler) gated() bool { return s.config.Settings.Gate != gate.Off && !s.gating.paused() }

// weighGate skips a gate that audits every input: that is a measurement, and has no speed to gain.
func (s *Sampler) weighGate(inputs uint64, took time.Duration, check judge.Checking) {
	if settings := &s.config.Settings; settings.Gate != gate.Off && !settings.GateStays && settings.GateAudit < 100 {
		s.gating.note(inputs, took, check)
	}
}

// CountWork takes in what first runs have needed.
func (s *Sampler) CountWork(rewound, faults uint64) {
	s.totals.Rewound += rewound
	s.interval.Rewound += rewound
	s.totals.PageFaults += faults
}

// CountSaved counts an input that was saved as unrepeated.
func (s *Sampler) CountSaved() { s.totals.Unrepeated++ }

// Count takes in an input that was judged, and whose first run took so long.
func (s *Sampler) Count(v *judge.Verdict, took time.Duration) {
	s.totals.Executions++
	s.interval.Executions++
	s.interval.OverBudget += uint64(v.OverBudget)
	s.interval.HeapBytes = max(s.interval.HeapBytes, uint64(v.HeapGiB)<<30)
	if v.Unchecked {
		s.unchecked++
	}
	if v.Audited {
		s.totals.Audited++
	}
	if v.EdgeHistory != nil {
		s.proofs.edges = *v.EdgeHistory
	}
	s.weighGate(1, took, v.Checking)
	switch v.Outcome {
	case judge.OK:
		s.quickest = min(cmp.Or(s.quickest, took), took)
		s.busy += took
		if len(s.samples) == 0 {
			s.usual = s.busy / time.Duration(s.interval.Executions)
		}
	case judge.Crash:
		s.totals.Crashes++
		if v.Audited {
			s.totals.AuditFindings++
		}
	case judge.Timeout:
		s.totals.Timeouts++
	case judge.OutOfMemory:
		s.totals.OutOfMemory++
	}
}

// Executions is the count so far.
func (s *Sampler) Executions() uint64 { return s.totals.Executions }

// Stats gives the totals so far, and the last sample. Before there is one, the peak given stands in for its memory.
func (s *Sampler) Stats(peakRSS uint64) profiler.Stats {
	stats := s.totals
	stats.Choice, stats.Checked, stats.Pinned = s.choice, stats.Executions-s.unchecked, s.config.Settings.Store != config.Auto
	if len(s.samples) == 0 {
		stats.ExecNs, stats.RSSBytes = uint64(s.busy)/max(stats.Executions, 1), peakRSS
	}
	return stats
}
