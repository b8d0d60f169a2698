package reporter

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/report"
)

// Explain writes the report of a finding that one of our runtimes has recorded. The list goes with a leak.
func (r *Reporter) Explain(f *abi.RawFinding, list *abi.LeakList) string {
	if f.Bug == abi.BugLeak {
		return explain.Leaks(f, list, r.Bundle.Program, r.Listing)
	}
	return explain.Report(f, r.Bundle.Program, r.ASan.On("print_scariness"))
}

// Answer does what a program asks of a sanitizer, and what takes symbols or prose.
func (r *Reporter) Answer(v *traits.Variant, q *abi.Questions, f *abi.RawFinding, list *abi.LeakList) {
	given, program := unix.ByteSliceToString(q.Text[:]), r.Bundle.Program
	show := func(text string) { r.write(r.New(v, int(f.Pid), text), "", f.Listeners) }
	reply := func(texts ...string) { clear(q.Text[copy(q.Text[:len(q.Text)-2], strings.Join(texts, "\x00")):]) }
	switch q.Question {
	case abi.AskStack:
		show(explain.Stack(f, program))
	case abi.AskProfile:
		show(explain.Profile(f, list, program))
	case abi.AskAddress:
		show(explain.Address(f, program))
	case abi.AskStatistics:
		show(explain.Statistics(f))
	case abi.AskSymbol:
		reply(r.describeFrame(v, given, explain.FrameOf(f, program))...)
	case abi.AskGlobal:
		reply(r.describeVariable(v, given, explain.FrameOf(f, program)))
	case abi.AskBugName:
		reply(explain.BugName(f))
	case abi.AskOption:
		reply(r.ASan[given])
	case abi.AskSuppressed:
		q.IsSuppressed = 0
		if r.IsSuppressed(v, f.Subject, f) {
			q.IsSuppressed = 1
		}
	case abi.AskUndefined, abi.AskSource:
		r.answerUndefined(v, q, f)
	case abi.AskOracles, abi.AskReturns, abi.AskRefusal: // those concern processes
	}
}

// describeFrame fills in a format of __sanitizer_symbolize_pc, once for each function that was inlined there.
func (r *Reporter) describeFrame(v *traits.Variant, format string, frame report.Frame) (texts []string) {
	if r.ASan.On("symbolize") {
		for _, place := range r.Symbolizer(v).SourceFrames([]report.Frame{frame})[0] {
			texts = append(texts, r.styleOf(v).Describe(format, place.Frame))
		}
	}
	if texts == nil {
		return []string{r.styleOf(v).Describe(format, frame)}
	}
	return texts
}

func (r *Reporter) describeVariable(v *traits.Variant, format string, at report.Frame) string {
	if named, ok := r.Symbolizer(v).Variable(at); ok {
		return r.styleOf(v).Describe(format, named)
	}
	return ""
}
