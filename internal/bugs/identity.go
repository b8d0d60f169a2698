package bugs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/sanshift/sanshift/report"
)

// TopFrames is how many of the program's own frames tell bugs apart.
const TopFrames = 3

// Identify gives the bug of a type and a stack, of which the system's frames have been taken out.
func Identify(kind string, stack []Frame) Bug {
	// libFuzzer's own reports begin in its handlers.
	for strings.HasPrefix(kind, "fuzz-target-") && len(stack) > 0 && strings.HasPrefix(stack[0].Function, "fuzzer::") {
		stack = stack[1:]
	}
	var parts []string
	if kind == StackOverflow {
		stack = recurring(stack)
		stack = stack[:min(len(stack), TopFrames)]
	} else if len(stack) > 0 && kind != Hang { // a loop has no one line
		parts = append(parts, spot(stack[0]))
	}
	r := Bug{Type: kind, Description: Description{Frames: []report.Frame{}, Circumstances: Circumstances{Stack: stack}}}
	for _, f := range stack[:min(len(stack), TopFrames)] {
		r.Frames, parts = append(r.Frames, f.Frame), append(parts, NameOf(f.Frame))
	}
	r.ID = fmt.Sprintf("%08x", uint32(xxh3.HashString(kind+"\n"+strings.Join(parts, "\n"))))
	return r
}

// spot tells two bugs of one function apart. A line is counted from the
// function's first, so that edits elsewhere keep a known bug known.
func spot(f Frame) string {
	if f.Line == 0 {
		return fmt.Sprintf("%#x", f.Offset)
	}
	// Users have ids of such code that count from the file's top. The sign keeps those from standing for another line.
	if f.IsAmended {
		return fmt.Sprintf("%+d", f.Line-f.StartLine)
	}
	return fmt.Sprint(f.Line - f.StartLine)
}

// recurring gives the functions of a runaway recursion, by name. Where the stack happened to end says nothing.
func recurring(stack []Frame) (cycle []Frame) {
	seen := map[string]int{}
	for _, f := range stack {
		seen[NameOf(f.Frame)]++
		if seen[NameOf(f.Frame)] == 3 {
			cycle = append(cycle, f)
		}
	}
	if cycle == nil { // one huge frame
		return stack
	}
	slices.SortFunc(cycle, func(a, b Frame) int { return strings.Compare(NameOf(a.Frame), NameOf(b.Frame)) })
	return cycle
}
