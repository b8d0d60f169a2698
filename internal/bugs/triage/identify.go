package triage

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/report"
)

// identify names the bugs behind a crash: one, or else each leak that is no consequence of another.
func identify(crash engine.Result) (found []bugs.Bug) {
	kind := unix.SignalName(crash.Status.Signal())
	if crash.Report == nil {
		return []bugs.Bug{newRecord(kind, nil)}
	}
	if r, err := report.Parse(crash.Report.Text); err == nil {
		kind = r.Bug
	}
	for _, leak := range crash.Report.Leaks() {
		if r := newRecord(kind, slices.Concat(leak.SourceFrames...)); leak.IsCause && !slices.ContainsFunc(found, func(other bugs.Bug) bool { return other.ID == r.ID }) {
			found = append(found, r)
		}
	}
	if found == nil {
		return []bugs.Bug{newRecord(kind, crash.Report.TopStack())}
	}
	return found
}

func newRecord(kind string, places []explain.SourceFrame) bugs.Bug {
	isAssertion := slices.ContainsFunc(places, func(p explain.SourceFrame) bool { return strings.Contains(p.Function, "__assert_fail") })
	isDeliberate := !isAssertion && slices.Contains([]string{"ABRT", "ILL", "TRAP", "fuzz-target-exited", "deadly-signal", report.Panic}, kind)
	var stack []bugs.Frame
	for _, p := range slices.DeleteFunc(places, explain.SourceFrame.IsSystem) {
		stack = append(stack, bugs.Frame(p))
	}
	r := bugs.Identify(kind, stack)
	r.Circumstances.IsDeliberate = isDeliberate
	return r
}
