package sampler

import (
	"time"

	"github.com/sanshift/sanshift/gate"
	"github.com/sanshift/sanshift/internal/judge"
	"github.com/sanshift/sanshift/profiler"
)

// CountAnswered takes in the inputs that a child answered by itself.
func (s *Sampler) CountAnswered(inputs uint64, took time.Duration) {
	s.totals.Executions += inputs
	s.interval.Executions += inputs
	s.busy += took
	if s.terms.Settings.Gate != gate.Off {
		s.unchecked += inputs
	}
}

// CountWork takes in what first runs have needed.
func (s *Sampler) CountWork(rewound, faults uint64) {
	s.totals.Rewound += rewound
	s.interval.Rewound += rewound
	s.totals.PageFaults += faults
}

// CountSaved takes in an input that was saved apart.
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
	switch v.Outcome {
	case judge.OK:
		if s.busy += took; len(s.samples) == 0 {
			s.usual = s.busy / time.Duration(s.interval.Executions)
		}
	case judge.Crash:
		if s.totals.Crashes++; v.Audited {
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
	stats.Choice, stats.Checked = s.choice, stats.Executions-s.unchecked
	if len(s.samples) == 0 {
		stats.ExecNs, stats.RSSBytes = uint64(s.busy)/max(stats.Executions, 1), peakRSS
	}
	return stats
}
