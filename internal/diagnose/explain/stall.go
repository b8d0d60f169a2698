package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/report"
)

// otherUses is how many stacks follow the first in a report of too little memory.
const otherUses = 3

// Stall is what was sampled of a child that hangs or runs out of memory.
type Stall struct {
	Program string
	Pid     int
	// Samples are the stacks of one thread, in their order. Asleep is set if that mostly slept before the first.
	Samples [][]report.Frame
	Asleep  bool
	// Request, if not 0, is the size that was refused at the first sample. Bug says why, if the heap was not full.
	Request uint64
	Bug     abi.BugFamily
	// Uses are the stacks with the most of the Live bytes.
	Uses           []HeapUse
	Live, Resident uint64
}

// HeapUse is the live blocks of one stack.
type HeapUse struct {
	Blocks, Bytes uint64
	Stack         []report.Frame
}

// Add takes a sampled stack, or a refused request. The list goes with a heap profile.
func (s *Stall) Add(f *abi.RawFinding, list *abi.LeakList) {
	w := &writer{RawFinding: f, program: s.Program}
	s.Pid, s.Request, s.Bug, s.Samples = int(f.Pid), f.Size, f.Bug, append(s.Samples, w.framesOf(&f.Trace))
	if list != nil && f.Bug == abi.BugQuestion {
		s.Live = list.Bytes
		for _, use := range list.Leaks[:min(list.Count, abi.MaxLeaks)] {
			s.Uses = append(s.Uses, HeapUse{use.Blocks, use.Bytes, w.framesOf(&use.Trace)})
		}
	}
}

// LiesInHeap reports whether live blocks account for the memory. Redzones and their shadow make the smallest weigh many times their size.
func (s *Stall) LiesInHeap() bool {
	const overhead = 32
	weight := s.Live
	for _, use := range s.Uses {
		weight += overhead * use.Blocks
	}
	return len(s.Uses) > 0 && weight >= s.Resident/4
}

// heaviest moves the use that names the bug to the front. Of those that are close, as a node
// and its content may be, it takes the same one whichever is ahead at the moment.
func heaviest(uses []HeapUse) []HeapUse {
	near := slices.DeleteFunc(slices.Clone(uses), func(u HeapUse) bool { return u.Bytes < uses[0].Bytes-uses[0].Bytes/16 })
	first := slices.MinFunc(near, func(a, b HeapUse) int { return slices.CompareFunc(a.Stack, b.Stack, compareSites) })
	return append([]HeapUse{first}, slices.DeleteFunc(slices.Clone(uses), func(u HeapUse) bool { return slices.Equal(u.Stack, first.Stack) })...)
}

func compareSites(a, b report.Frame) int {
	return cmp.Or(strings.Compare(a.Module, b.Module), cmp.Compare(a.Offset, b.Offset))
}

// Timeout writes the report of a hang.
func (s *Symbolizer) Timeout(stall *Stall, limit time.Duration) string {
	samples := stall.Samples
	if stall.Asleep {
		samples = whileWaiting(samples)
	}
	return stallReport(stall, "timeout", fmt.Sprint("timeout after ", limit), "It does not leave:", s.shared(samples), nil)
}

// whileWaiting drops what came after the first sample's wait, if the samples have cut that short for good.
func whileWaiting(samples [][]report.Frame) [][]report.Frame {
	const longestRound = 8
	last := len(samples) - 1
	for last > 0 && !slices.Equal(samples[last], samples[0]) {
		last--
	}
	if last == 0 || last < len(samples)-longestRound {
		return samples[:last+1]
	}
	return samples
}

// OutOfMemory writes the report of a run that has passed the limit of resident bytes, filled its heap, or asked for too much at once.
func (s *Symbolizer) OutOfMemory(stall *Stall, limit uint64) string {
	const bug = "out-of-memory"
	headline := fmt.Sprintf("%s: over the limit of %d MiB", bug, limit>>20)
	if stall.Request != 0 {
		headline = fmt.Sprintf("%s: a request for %d bytes cannot be served", bug, stall.Request)
	}
	switch {
	case stall.Request != 0 && (len(stall.Uses) == 0 || stall.Request >= stall.Uses[0].Bytes):
		return stallReport(stall, bug, headline, "It comes from:", stall.Samples[0], stall.Uses)
	case len(stall.Uses) > 0 && (stall.Request != 0 || stall.LiesInHeap()):
		uses := heaviest(stall.Uses)
		return stallReport(stall, bug, headline, uses[0].heading(stall.Live), uses[0].Stack, uses[1:])
	default:
		return stallReport(stall, bug, headline, "Little of that is on the heap. It grows in:", s.shared(stall.Samples), nil)
	}
}

func (u HeapUse) heading(live uint64) string {
	return fmt.Sprintf("%d byte(s) (%d%%) in %d live allocation(s) come from:", u.Bytes, u.Bytes*100/max(live, 1), u.Blocks)
}

func stallReport(stall *Stall, bug, headline, heading string, stack []report.Frame, others []HeapUse) string {
	w := &writer{}
	w.linef("=================================================================")
	w.linef("==%d==ERROR: AddressSanitizer: %s", stall.Pid, headline)
	if len(stack) == 0 {
		w.linef("There is no stack: the program gave none.\n")
		w.linef("SUMMARY: AddressSanitizer: %s", bug)
		return w.String()
	}
	w.linef("%s", heading)
	w.frames(stack)
	for _, use := range others[:min(len(others), otherUses)] {
		w.linef("%s", use.heading(stall.Live))
		w.frames(use.Stack)
	}
	w.linef("SUMMARY: AddressSanitizer: %s %s", bug, summaryOf(stack[0]))
	return w.String()
}
