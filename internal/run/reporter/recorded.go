package reporter

import (
	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
)

// Explain writes the report of a finding that one of our runtimes has recorded. The list goes with a leak.
func (r *Reporter) Explain(f *abi.RawFinding, list *abi.LeakList) string {
	if f.Bug == abi.BugLeak {
		return explain.Leaks(f, list, r.Bundle.Program, r.MaxLeaks)
	}
	return explain.Report(f, r.Bundle.Program)
}

// Answer does what a program asks of a sanitizer, and what takes symbols: it prints a stack or a profile, or names a function.
func (r *Reporter) Answer(v *traits.Variant, q *abi.Questions, f *abi.RawFinding, list *abi.LeakList) {
	switch pid := int(f.Pid); q.Question {
	case abi.AskStack:
		r.Print(r.New(v, pid, explain.Stack(f, r.Bundle.Program)))
	case abi.AskProfile:
		r.Print(r.New(v, pid, explain.Profile(f, list, r.Bundle.Program)))
	case abi.AskSymbol:
		text := r.DescribeFrame(v, unix.ByteSliceToString(q.Text[:]), explain.FrameOf(f, r.Bundle.Program))
		q.Text[copy(q.Text[:len(q.Text)-1], text)] = 0
	case abi.AskOracles, abi.AskReturns: // those concern processes
	}
}
