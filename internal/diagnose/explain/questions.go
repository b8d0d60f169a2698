package explain

import (
	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/report"
)

// What libFuzzer has a sanitizer print or look up, apart from findings.

// Stack writes the recorded one alone.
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

// Name gives a frame the innermost function that it lies in.
func (s *Symbolizer) Name(frame report.Frame) report.Frame {
	if places := s.SourceFrames([]report.Frame{frame})[0]; len(places) > 0 {
		return places[0].Frame
	}
	return frame
}
