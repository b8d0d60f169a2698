package explain

import (
	"fmt"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/report"
)

// What a program or libFuzzer has a sanitizer print or look up, apart from findings.

// Stack writes the finding's stack, without a report around it.
func Stack(f *abi.RawFinding, program string) string {
	w := &writer{RawFinding: f, program: program}
	w.stack(&f.Trace)
	return w.String()
}

// Profile writes where the live blocks come from.
func Profile(f *abi.RawFinding, list *abi.LeakList, program string) string {
	w := &writer{RawFinding: f, program: program}
	w.linef("Live Heap Allocations: %d bytes in %d chunks; showing the top %d unique contexts", list.Bytes, list.Blocks, list.Count)
	for _, use := range list.Leaks[:min(list.Count, abi.MaxLeaks)] {
		w.linef("%d byte(s) (%d%%) in %d allocation(s)", use.Bytes, use.Bytes*100/max(list.Bytes, 1), use.Blocks)
		w.stack(&use.Trace)
	}
	return w.String()
}

// FrameOf is the recorded pc, with its module.
func FrameOf(f *abi.RawFinding, program string) report.Frame {
	return (&writer{RawFinding: f, program: program}).frame(f.PC)
}

// Address describes what lies at the finding's address.
func Address(f *abi.RawFinding, program string) string {
	w := &writer{RawFinding: f, program: program}
	if f.Object.Place == abi.PlaceUnknown {
		w.linef("AddressSanitizer can not describe address in more detail (wild memory access suspected).")
	}
	w.object(f.Address, &f.Object)
	w.threads()
	return w.String()
}

// Statistics writes how full the heap is.
func Statistics(f *abi.RawFinding) string {
	return fmt.Sprintf("Stats: %d bytes live in %d chunks\nStats: %dM of heap mapped\n", f.Size, f.Other, f.Other2>>20)
}

// BugName is what a summary would call the bug that a question is about.
func BugName(question *abi.RawFinding) string {
	f := *question
	f.Bug = f.Subject
	name, _ := (&writer{RawFinding: &f}).headline()
	return name
}

// StackOf gives the frames of the recorded stack.
func StackOf(f *abi.RawFinding, program string) []report.Frame {
	return (&writer{RawFinding: f, program: program}).framesOf(&f.Trace)
}

// GlobalName is that of the variable that a finding is about.
func GlobalName(f *abi.RawFinding) string { return nameOf(&f.Object) }

// Variable gives a frame the name and the line of the global variable at its address. It fails if there is none.
func (s *Symbolizer) Variable(frame report.Frame) (named report.Frame, ok bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	v := s.module(frame.Module).Variable(frame.Offset, "")
	frame.Function, frame.File, frame.Line = v.Function, v.File, v.Line
	return frame, v.Function != ""
}
