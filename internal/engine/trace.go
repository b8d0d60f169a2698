package engine

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/profiler"
)

// traceVersion is the format of a trace line.
const traceVersion = 1

// Stats gives the totals so far, and the last sample.
func (e *Engine) Stats() profiler.Stats {
	s := e.totals
	s.Version, s.Choice, s.Checked = traceVersion, e.choice, s.Executions-e.unchecked
	if why := whyNotRewound(&e.block.Run); why != "" {
		s.NotRewound = why
	}
	if len(e.samples) == 0 {
		s.ExecNs, s.RSSBytes = uint64(e.busy)/max(s.Executions, 1), e.block.Run.PeakRSS
	}
	return s
}

func (h *host) openTrace() (err error) {
	if h.Settings.Trace == "" {
		return nil
	}
	h.trace, err = os.OpenFile(h.Settings.Trace, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return fmt.Errorf("cannot write the trace: %w: check SANSHIFT_TRACE", err)
	}
	h.onClose(h.trace.Close)
	return nil
}

func (e *Engine) writeTrace(reason string) {
	line := e.Stats()
	if line.Reason = reason; e.Observe != nil {
		e.Observe(line)
	}
	e.appendToTrace(line)
}

// appendToTrace only warns of a failure: a full disk is no reason to end a campaign.
func (h *host) appendToTrace(line profiler.Stats) {
	if h.trace == nil {
		return
	}
	if err := json.NewEncoder(h.trace).Encode(line); err != nil {
		h.warnOnce(fmt.Sprintf("the trace is losing lines: %v: free some space", err))
	}
}

func whyNotRewound(run *control.Run) string {
	if run.Spent == control.SpentSystemCall {
		return fmt.Sprintf("system call %d cannot be undone", run.SpentBy)
	}
	return map[control.Spent]string{
		control.SpentUnsupported: "the kernel offers no Syscall User Dispatch or no pagemap",
		control.SpentThreads:     "the program started a thread",
		control.SpentFork:        "the program called fork or exec",
		control.SpentDlopen:      "the program called dlopen",
		control.SpentLimits:      "the program changed a resource limit",
		control.SpentMapping:     "the program removed or replaced a mapping from before the input",
		control.SpentDescriptors: "the program used descriptors in a way that cannot be undone",
		control.SpentSignals:     "the program took over SIGSYS (SIGTRAP under an emulator), or made too many timers",
	}[run.Spent]
}
