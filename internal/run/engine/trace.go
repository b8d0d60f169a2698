package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/profiler"
)

// traceVersion is the format of a trace line.
const traceVersion = 1

// TraceFile is the file that the settings name, if any.
type TraceFile struct {
	spec *runner.Spec
	file *os.File
}

// OpenTrace opens it until the host is closed.
func OpenTrace(h *runner.Host) (t TraceFile, err error) {
	t.spec = h.Spec
	if h.Spec.Settings.Trace == "" {
		return t, nil
	}
	if t.file, err = os.OpenFile(h.Spec.Settings.Trace, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err != nil {
		return t, fmt.Errorf("cannot write the trace: %w: check SANSHIFT_TRACE", err)
	}
	h.OnClose(t.file.Close)
	return t, nil
}

// Append only warns of a failure: a full disk is no reason to end a campaign.
func (t TraceFile) Append(line profiler.Stats) {
	line.Version = traceVersion
	if t.file == nil {
		return
	}
	if err := json.NewEncoder(t.file).Encode(line); err != nil {
		t.spec.WarnOnce(fmt.Sprintf("the trace is losing lines: %v: free some space", err))
	}
}

// Stats gives the totals so far, and the last sample.
func (e *Engine) Stats() profiler.Stats {
	e.CollectUsage()
	peaks := e.runner.Peaks()
	s := e.Sampler.Stats(peaks.RSSBytes)
	s.Version, s.NotRewound = traceVersion, cmp.Or(peaks.NotRewound, e.notRewound)
	return s
}

// StatsWith adds what a lease that is still out has done.
func (e *Engine) StatsWith(leased runner.Usage) profiler.Stats {
	s := e.Stats()
	s.Executions, s.Crashes, s.Rewound, s.PageFaults = s.Executions+leased.Answered, s.Crashes+leased.Crashes, s.Rewound+leased.Rewound, s.PageFaults+leased.Faults
	if !e.next.Gated {
		s.Checked += leased.Answered
	}
	return s
}

func (e *Engine) writeTrace(reason string) {
	line := e.Stats()
	line.Reason = reason
	if e.config.Observe != nil {
		e.config.Observe(line)
	}
	e.trace.Append(line)
}
