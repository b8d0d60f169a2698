package explain

import (
	"cmp"
	"slices"

	"github.com/sanshift/sanshift/internal/abi"
)

// CycleNote follows the stack of an indirect leak that no other explains.
const CycleNote = "It is part of a cycle that nothing else holds."

// Listing is what LSAN_OPTIONS does to a report.
type Listing struct {
	// Most is how many leaks it has, or 0 for all.
	Most int
	// Objects adds the addresses of each leak's first blocks.
	Objects bool
}

// Leaks writes the report as an unsymbolized LeakSanitizer would.
func Leaks(f *abi.RawFinding, list *abi.LeakList, program string, listing Listing) string {
	w := &writer{RawFinding: f, program: program}
	var leaks []abi.Leak
	unlisted := list.Blocks
	for _, leak := range list.Leaks[:min(list.Count, abi.MaxLeaks)] {
		unlisted -= leak.Blocks
		// The runtime tells the threads apart.
		if at := slices.IndexFunc(leaks, func(l abi.Leak) bool {
			return l.Loss == leak.Loss && l.Trace.PCs == leak.Trace.PCs && l.Trace.Function == leak.Trace.Function
		}); at >= 0 {
			leaks[at].Blocks += leak.Blocks
			leaks[at].Bytes += leak.Bytes
		} else {
			leaks = append(leaks, leak)
		}
	}
	slices.SortStableFunc(leaks, func(a, b abi.Leak) int { return cmp.Or(cmp.Compare(a.Loss, b.Loss), cmp.Compare(b.Bytes, a.Bytes)) })

	w.linef("\n=================================================================")
	w.linef("==%d==ERROR: LeakSanitizer: detected memory leaks\n", f.Pid)
	omitted := 0
	if most := listing.Most; 0 < most && most < len(leaks) {
		w.linef("The %d top leak(s):", most)
		leaks, omitted = leaks[:most], len(leaks)-most
	}
	for _, leak := range leaks {
		kind := "Indirect"
		if leak.Loss == abi.LossDirect {
			kind = "Direct"
		}
		w.linef("%s leak of %d byte(s) in %d object(s) allocated from:", kind, leak.Bytes, leak.Blocks)
		w.stack(&leak.Trace)
		if leak.Loss == abi.LossCycle {
			w.linef("%s\n", CycleNote)
		}
		if listing.Objects {
			w.leakedObjects(leak.Objects[:])
		}
	}
	if omitted > 0 {
		w.linef("Omitting %d more leak(s).", omitted)
	}
	if unlisted > 0 {
		w.linef("Too many leaks! %d object(s) from other stacks are not listed.", unlisted)
	}
	w.linef("SUMMARY: AddressSanitizer: %d byte(s) leaked in %d allocation(s).", list.Bytes, list.Blocks)
	return w.String()
}

func (w *writer) leakedObjects(objects []abi.LeakedObject) {
	w.linef("Objects leaked above:")
	for _, o := range objects {
		if o.Begin != 0 {
			w.linef("%s (%d bytes)", address(o.Begin), o.Size)
		}
	}
	w.linef("")
}
