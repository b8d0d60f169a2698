// Package explain turns what a variant recorded into a report in ASan's format,
// and gives the frames of a report their names.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/text/shell"
	"github.com/sanshift/sanshift/metadata"
	"github.com/sanshift/sanshift/report"
)

// writer builds one report.
type writer struct {
	strings.Builder
	*abi.RawFinding
	program string
}

func (w *writer) linef(format string, args ...any) { fmt.Fprintf(w, format+"\n", args...) }

func address(value uint64) string { return fmt.Sprintf("0x%012x", value) }

// Report writes the report as an unsymbolized ASan would. Frames in the
// program itself are given the program's name as their module.
func Report(f *abi.RawFinding, program string, withScariness bool) string {
	w := &writer{RawFinding: f, program: program}
	f.PC = cmp.Or(f.PC, f.Trace.PCs[0])
	name, headline := w.headline()
	if f.Bug == abi.BugSignal || f.Bug == abi.BugStackOverflow {
		w.linef("AddressSanitizer:DEADLYSIGNAL")
	}
	w.linef("=================================================================")
	w.linef("==%d==ERROR: AddressSanitizer: %s", f.Pid, headline)
	w.details()
	if withScariness {
		score, reasons := w.scariness(name)
		w.linef("SCARINESS: %d (%s)", score, reasons)
	}
	w.stack(&f.Trace)
	w.overrunArray()
	if f.Bug != abi.BugODR {
		w.object(f.Address, &f.Object)
	}
	if f.Bug == abi.BugPointerPair {
		w.object(f.Other, &f.Second)
	}
	w.threads()
	w.overrunHints()
	if option := switches[name]; option != "" && f.Overrun.Site.Kind == abi.ArrayNone {
		w.linef("HINT: if you don't care about these errors you may set ASAN_OPTIONS=%s=0", option)
	}
	w.linef("SUMMARY: AddressSanitizer: %s %s", name, summaryOf(w.frame(f.Trace.PCs[0])))
	w.shadow()
	return w.String()
}

// switches are the options that turn off the checks which some working programs fail.
var switches = map[string]string{
	"alloc-dealloc-mismatch": "alloc_dealloc_mismatch", "new-delete-type-mismatch": "new_delete_type_mismatch",
	"container-overflow": "detect_container_overflow", "odr-violation": "detect_odr_violation",
}

var (
	allocators   = map[abi.Origin]string{abi.OriginMalloc: "malloc", abi.OriginNew: "operator new", abi.OriginNewArray: "operator new []"}
	deallocators = map[abi.Origin]string{abi.OriginMalloc: "free", abi.OriginNew: "operator delete", abi.OriginNewArray: "operator delete []"}
)

// headline gives the bug's name for the summary, and the first line's account of it.
func (w *writer) headline() (name, text string) {
	at, thread := address(w.Address), fmt.Sprintf("T%d", w.Trace.Thread)
	registers := fmt.Sprintf("pc %s bp %s sp %s", address(w.PC), address(w.BP), address(w.SP))
	switch w.Bug {
	case abi.BugAccess:
		name = metadata.Kind(w.Kind).Bug()
		return name, fmt.Sprintf("%s on address %s at %s", name, at, registers)
	case abi.BugSignal:
		name = strings.TrimPrefix(unix.SignalName(syscall.Signal(w.Signal)), "SIG")
		return name, fmt.Sprintf("%s on unknown address %s (%s %s)", name, at, registers, thread)
	case abi.BugStackOverflow:
		return "stack-overflow", fmt.Sprintf("stack-overflow on address %s (%s %s)", at, registers, thread)
	case abi.BugDoubleFree:
		return "double-free", fmt.Sprintf("attempting double-free on %s in thread %s:", at, thread)
	case abi.BugBadFree:
		return "bad-free", fmt.Sprintf("attempting free on address which was not malloc()-ed: %s in thread %s", at, thread)
	case abi.BugMismatch:
		return "alloc-dealloc-mismatch", fmt.Sprintf("alloc-dealloc-mismatch (%s vs %s) on %s",
			allocators[w.Object.Origin], deallocators[abi.Origin(w.Other)], at)
	case abi.BugNewDelete:
		return "new-delete-type-mismatch", fmt.Sprintf("new-delete-type-mismatch on %s in thread %s:", at, thread)
	case abi.BugOverlap:
		name = unix.ByteSliceToString(w.Function[:]) + "-param-overlap"
		return name, fmt.Sprintf("%s: memory ranges [%s,%s) and [%s, %s) overlap", name, at, address(w.Address+w.Size),
			address(w.Other), address(w.Other+w.Other2))
	case abi.BugNegativeSize:
		return "negative-size-param", fmt.Sprintf("negative-size-param: (size=%d)", int64(w.Size))
	case abi.BugUsableSize:
		name = unix.ByteSliceToString(w.Function[:])
		return "bad-" + name, fmt.Sprintf("attempting to call %s() for pointer which is not owned: %s", name, at)
	case abi.BugAlignment:
		return "invalid-allocation-alignment", fmt.Sprintf("invalid allocation alignment: %d, alignment must be a power of two (thread %s)", w.Other, thread)
	case abi.BugAlignedAlloc:
		return "invalid-aligned-alloc-alignment", fmt.Sprintf("invalid alignment requested in aligned_alloc: %d, alignment must be a power "+
			"of two and the requested size %#x must be a multiple of alignment (thread %s)", w.Other, w.Size, thread)
	case abi.BugPosixAlign:
		return "invalid-posix-memalign-alignment", fmt.Sprintf("invalid alignment requested in posix_memalign: %d, alignment must be a "+
			"power of two and a multiple of sizeof(void*) == 8 (thread %s)", w.Other, thread)
	case abi.BugSizeOverflow:
		name = unix.ByteSliceToString(w.Function[:])
		return name + "-overflow", fmt.Sprintf("%s parameters overflow: count * size (%d * %d) cannot be represented in type size_t (thread %s)",
			name, w.Size, w.Other, thread)
	case abi.BugTooBig:
		return "allocation-size-too-big", fmt.Sprintf("requested allocation size %#x exceeds maximum supported size of %#x (thread %s)", w.Size, w.Other, thread)
	case abi.BugOutOfMemory:
		return "out-of-memory", fmt.Sprintf("out of memory: allocator is trying to allocate %#x bytes", w.Size)
	case abi.BugODR:
		return "odr-violation", fmt.Sprintf("odr-violation (%s):", at)
	case abi.BugContainer:
		return "bad-__sanitizer_annotate_contiguous_container", "bad parameters to __sanitizer_annotate_contiguous_container:"
	case abi.BugPointerPair:
		return "invalid-pointer-pair", fmt.Sprintf("invalid-pointer-pair: %s %s", at, address(w.Other))
	case abi.BugResident:
		return "rss-limit-exceeded", fmt.Sprintf("hard rss limit exhausted (%dMb vs %dMb)", w.Other>>20, w.Size>>20)
	case abi.BugPanic:
		return report.Panic, report.Panic + ": " + cmp.Or(shell.Printable(strings.ToValidUTF8(unix.ByteSliceToString(w.Message[:]), "")), "with no message")
	case abi.BugLeak, abi.BugQuestion: // other functions write those
	}
	return "unknown-crash", "unknown-crash on address " + at
}

func (w *writer) details() {
	access := map[abi.Access]string{abi.AccessRead: "READ", abi.AccessWrite: "WRITE"}[w.Access]
	switch {
	case w.Bug == abi.BugAccess:
		// An access that faulted has no known width.
		w.linef("%s of size %d at %s thread T%d", access, max(w.Size, 1), address(w.Address), w.Trace.Thread)
	case w.Bug == abi.BugSignal && w.Signal == int32(unix.SIGSEGV) && w.Other2 != 0:
		w.linef("==%d==Hint: this fault was caused by a dereference of a high value address, which the kernel does not name.", w.Pid)
	case w.Bug == abi.BugSignal && access != "":
		if w.Address == w.PC {
			w.linef("==%d==Hint: PC is at a non-executable region. Maybe a wild jump?", w.Pid)
		}
		w.linef("==%d==The signal is caused by a %s memory access.", w.Pid, access)
		if w.Address < 4096 {
			w.linef("==%d==Hint: address points to the zero page.", w.Pid)
		}
	case w.Bug == abi.BugODR:
		for i, o := range []*abi.NearestObject{&w.Object, &w.Second} {
			w.linef("  [%d] size=%d '%s' %s", i+1, o.Size, nameOf(o), unix.ByteSliceToString(o.Source[:]))
		}
		w.linef("The first was registered at:")
	case w.Bug == abi.BugNewDelete:
		w.linef("  object passed to delete has wrong type:")
		if w.Size != 0 {
			w.linef("  size of the allocated type:   %d bytes;\n  size of the deallocated type: %d bytes.", w.Object.Size, w.Size)
		}
		if w.Other != uint64(w.Object.Alignment) {
			w.linef("  alignment of the allocated type:   %s;\n  alignment of the deallocated type: %s.", alignment(uint64(w.Object.Alignment)), alignment(w.Other))
		}
	}
}

func alignment(bytes uint64) string {
	if bytes == 0 {
		return "default-aligned"
	}
	return fmt.Sprint(bytes, " bytes")
}

func (w *writer) frame(pc uint64) report.Frame {
	for i := range w.Modules {
		if m := &w.Modules[i]; m.Begin <= pc && pc < m.End {
			return report.Frame{PC: pc, Module: cmp.Or(unix.ByteSliceToString(m.Path[:]), w.program), Offset: pc - m.Bias}
		}
	}
	return report.Frame{PC: pc}
}

func (w *writer) framesOf(t *abi.Trace) (frames []report.Frame) {
	for _, pc := range t.PCs[:min(t.Depth, abi.MaxFrames)] {
		frames = append(frames, w.frame(pc))
	}
	return frames
}

func (w *writer) stack(t *abi.Trace) {
	frames := w.framesOf(t)
	if function := unix.ByteSliceToString(t.Function[:]); function != "" {
		// Like an inlined function, it shares its caller's address.
		frames = slices.Insert(frames, 0, report.Frame{PC: t.PCs[0], Function: function, File: report.Replacement})
	}
	w.frames(frames)
}

func (w *writer) frames(stack []report.Frame) {
	for i, f := range stack {
		w.linef("%s", lineOf(i, f))
	}
	if len(stack) == 0 {
		w.linef("    <empty stack>")
	}
	w.linef("")
}

func (w *writer) shadow() {
	if w.Shadow == [len(w.Shadow)]byte{} {
		return
	}
	const row = 16 * metadata.Granule
	w.linef("Shadow bytes around the buggy address:")
	first := w.Address/row*row - 5*row
	for r := range uint64(len(w.Shadow) / 16) {
		text := []byte(fmt.Sprintf("  %s: % x ", address(first+r*row), w.Shadow[r*16:r*16+16]))
		if r == 5 {
			at := len(text) - 3*16 - 1 + 3*int(w.Address%row/metadata.Granule)
			copy(text, "=>")
			text[at], text[at+3] = '[', ']'
		}
		w.linef("%s", strings.TrimRight(string(text), " "))
	}
}
