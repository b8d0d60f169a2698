package explain

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/diagnose/symbols"
)

// object says what lies at an address.
func (w *writer) object(at uint64, o *abi.NearestObject) {
	switch o.Place {
	case abi.PlaceHeap:
		w.heapObject(at, o)
	case abi.PlaceGlobal:
		// The symbolizer trades the module and offset for a line.
		w.linef("%s is located %s global variable '%s' defined in '%s' (%s) of size %d %s", address(at), relation(at, o),
			nameOf(o), unix.ByteSliceToString(o.Source[:]), address(o.Begin), o.Size, whereIs(w.frame(o.Begin)))
	case abi.PlaceStack:
		w.stackObject(at, o)
	case abi.PlaceUnknown:
	}
}

func nameOf(global *abi.NearestObject) string {
	return symbols.Demangle(unix.ByteSliceToString(global.Name[:]))
}

func (w *writer) threads() {
	for i := range w.Threads {
		if t := &w.Threads[i]; t.Number != 0 {
			w.linef("Thread T%d created by T%d here:", t.Number, t.Trace.Thread)
			w.stack(&t.Trace)
		}
	}
}

func relation(at uint64, o *abi.NearestObject) string {
	switch {
	case at < o.Begin:
		return fmt.Sprintf("%d bytes before", o.Begin-at)
	case at >= o.Begin+o.Size:
		return fmt.Sprintf("%d bytes after", at-o.Begin-o.Size)
	default:
		return fmt.Sprintf("%d bytes inside of", at-o.Begin)
	}
}

func (w *writer) heapObject(at uint64, o *abi.NearestObject) {
	w.linef("%s is located %s %d-byte region [%s,%s)", address(at), relation(at, o), o.Size, address(o.Begin), address(o.Begin+o.Size))
	if o.Freed != 0 {
		w.linef("freed by thread T%d here:", o.Released.Thread)
		w.stack(&o.Released)
		w.WriteString("previously ")
	}
	w.linef("allocated by thread T%d here:", o.Allocated.Thread)
	w.stack(&o.Allocated)
}

func (w *writer) stackObject(at uint64, o *abi.NearestObject) {
	if o.Begin == 0 {
		w.linef("Address %s is located in stack of thread T%d", address(at), w.Trace.Thread)
		return
	}
	offset := at - o.Begin
	w.linef("Address %s is located in stack of thread T%d at offset %d in frame", address(at), w.Trace.Thread, int64(offset))
	w.stack(&abi.Trace{Depth: 1, PCs: [abi.MaxFrames]uint64{o.FramePC}})
	begin := offset
	if w.Bug == abi.BugAccess && w.Other != 0 {
		begin = w.Other - o.Begin
	}
	variables := parseFrame(unix.ByteSliceToString(o.Name[:]))
	w.linef("  This frame has %d object(s):", len(variables))
	for i, v := range variables {
		// The redzone between two variables is split between them.
		from, to := uint64(0), ^uint64(0)
		if i > 0 {
			from = (variables[i-1].end + v.begin + 1) / 2
		}
		if i+1 < len(variables) {
			to = (v.end + variables[i+1].begin + 1) / 2
		}
		note := ""
		if subject := offset - (w.Address - w.arrayBegin()); from <= subject && subject < to {
			note = fmt.Sprintf(" <== Memory access at offset %d %s this variable", int64(offset), v.verbFor(begin, begin+max(w.Size, 1)))
		}
		w.linef("    [%d, %d) %s%s", v.begin, v.end, v.name, note)
	}
}

type variable struct {
	begin, end uint64
	name       string
}

func (v variable) verbFor(begin, end uint64) string {
	switch {
	case int64(end) <= int64(v.begin): // it may lie before the frame
		return "underflows"
	case begin < v.begin:
		return "partially underflows"
	case begin >= v.end:
		return "overflows"
	case end > v.end:
		return "partially overflows"
	default:
		return "is inside"
	}
}

// parseFrame reads ASan's description of a frame: a count, and then each
// variable's offset, size, length of name, and name with an optional :line.
func parseFrame(description string) (variables []variable) {
	_, rest, _ := strings.Cut(description, " ")
	for {
		words := strings.SplitN(strings.TrimPrefix(rest, " "), " ", 4)
		if len(words) < 4 {
			return variables
		}
		begin, _ := strconv.ParseUint(words[0], 10, 64)
		size, _ := strconv.ParseUint(words[1], 10, 64)
		length, err := strconv.Atoi(words[2])
		if err != nil || length < 0 || length > len(words[3]) {
			return variables
		}
		name, line, hasLine := strings.Cut(words[3][:length], ":")
		name = "'" + name + "'"
		if hasLine {
			name += " (line " + line + ")"
		}
		variables, rest = append(variables, variable{begin, begin + size, name}), words[3][length:]
	}
}
