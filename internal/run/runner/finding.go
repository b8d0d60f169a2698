package runner

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/diagnose/leaks"
	"github.com/sanshift/sanshift/internal/run/judge"
)

func (h *Host) clearCause() {
	h.block.Run.Cause, h.block.Run.Answer = abi.CauseNone, abi.AnswerSeen
	h.block.Reports.Recorded, h.block.Reports.Taken, h.block.Reports.TextSize, h.block.Reports.Findings[0].Complete = 0, 0, 0, 0
	h.block.Run.Leaked, h.block.Run.CrashSite, h.block.Run.Duplicate = 0, 0, 0
}

// readCause notes why the runtime ended a run, and what it has to say.
func (h *Host) readCause(r *judge.Run) {
	switch r.Cause = h.block.Run.Cause; {
	case r.Cause == abi.CauseNone:
	case r.Cause == abi.CauseFailure:
		r.Failure = fmt.Errorf("the %s variant %s", r.Variant.Name, unix.ByteSliceToString(h.block.Reports.Message[:]))
	case r.Variant.Stock != nil:
		printed := h.block.Reports.Text[:min(int(h.block.Reports.TextSize), len(h.block.Reports.Text))]
		r.Report, r.Pid = h.Reporter.Symbolizer(r.Variant).Rename(string(printed)), os.Getpid()
	case h.block.Reports.Recorded > 0 && (r.Report == "" || h.block.Options.Serve != 0): // by hand they have been read as they came
		h.readRecorded(r, 0)
	}
	r.Leak = r.Cause == abi.CauseFinding && (leaks.AreIn(r.Report) || (r.Report == "" && h.block.Run.Leaked != 0))
	if h.block.Run.LeakSearchSkipped != 0 {
		h.Spec.WarnOnce("a search for leaks was left out, because a thread would not stop: have the program end its threads, or unblock their signals")
	}
}

// readRecorded explains what one of our own runtimes recorded.
func (h *Host) readRecorded(r *judge.Run, ticket uint32) {
	recorded := h.block.Reports.Findings[ticket%abi.MaxFindings]
	if r.Pid = int(recorded.Pid); recorded.Bug == abi.BugLeak {
		r.Report = explain.Leaks(&recorded, &h.block.Reports.LeakLists[ticket%abi.MaxFindings], h.Spec.Bundle.Program, h.Spec.LSan.MaxLeaks)
	} else {
		r.Report = explain.Report(&recorded, h.Spec.Bundle.Program)
	}
}
