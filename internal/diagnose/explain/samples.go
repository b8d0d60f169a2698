package explain

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/report"
)

// coldPart ends the name of the piece that gcc has moved out of a function.
var coldPart = regexp.MustCompile(`\.cold(\.\d+)?$| \(\.cold(\.\d+)?\)$`)

// call is one of the program's own functions on a stack. An inlined one counts too.
type call struct {
	function string
	frame    report.Frame
}

// sampledStack is a stack, outermost call first. A deep one has lost its beginning.
type sampledStack struct {
	calls []call
	deep  bool
}

// shared gives the frames that all stacks have, innermost first: they end in the function that loops, and not in what that calls.
func (s *Symbolizer) shared(stacks [][]report.Frame) (frames []report.Frame) {
	var samples []sampledStack
	for _, stack := range stacks {
		// During the last step of an exception, libgcc has the frames half unwound.
		if calls := s.callsOf(stack); calls != nil && !strings.HasPrefix(filepath.Base(stack[0].Module), "libgcc_s.so") {
			samples = append(samples, sampledStack{calls, len(stack) == abi.MaxFrames})
		}
	}
	// If all samples are the same, the thread is blocked, and the library's frames show in what.
	if len(stacks) > 0 && !slices.ContainsFunc(stacks, func(other []report.Frame) bool { return !slices.Equal(other, stacks[0]) }) {
		for i, places := range s.SourceFrames(stacks[0]) {
			if slices.ContainsFunc(places, func(p SourceFrame) bool { return !p.IsSystem() }) {
				break
			}
			frames = append(frames, stacks[0][i])
		}
	}
	for _, c := range slices.Backward(sharedCalls(samples)) {
		frames = append(frames, c.frame)
	}
	return frames
}

func (s *Symbolizer) callsOf(stack []report.Frame) (calls []call) {
	for _, p := range slices.Backward(slices.Concat(s.SourceFrames(stack)...)) {
		if p.IsSystem() {
			continue
		}
		function := coldPart.ReplaceAllString(p.Function, "")
		if function == "" { // its start stands for it, in the report too
			start := s.startOfFunction(site{p.Module, p.Offset})
			p.PC, p.Offset, function = p.PC-p.Offset+start, start, fmt.Sprint(p.Module, start)
		}
		calls = append(calls, call{function, p.Frame})
	}
	return calls
}

// sharedCalls gives the calls with which all samples begin. How deep a recursion happens to be makes no difference.
func sharedCalls(samples []sampledStack) (shared []call) {
	root := rootOf(samples)
	for _, s := range samples {
		at := slices.IndexFunc(s.calls, func(c call) bool { return c.function == root })
		if at < 0 { // it is on another stack, or in code that cannot be unwound
			continue
		}
		calls, same := withoutCycles(s.calls[at:]), 0
		if shared == nil {
			shared = calls
		}
		for same < min(len(shared), len(calls)) && shared[same].function == calls[same].function {
			if coldPart.MatchString(shared[same].frame.Function) { // a report names the function's main part, if it can
				shared[same] = calls[same]
			}
			same++
		}
		shared = shared[:same]
	}
	return shared
}

// rootOf is where most samples begin. With a deep one, it is the function that recurs in most.
func rootOf(samples []sampledStack) string {
	begins, recurs := map[string]int{}, map[string]int{}
	for _, s := range samples {
		begins[s.calls[0].function]++
		seen := map[string]int{}
		for _, c := range s.calls {
			seen[c.function]++
			if s.deep && seen[c.function] == 2 {
				recurs[c.function]++
			}
		}
	}
	if len(recurs) > 0 {
		begins = recurs
	}
	root := ""
	for _, function := range slices.Sorted(maps.Keys(begins)) {
		if begins[function] > begins[root] {
			root = function
		}
	}
	return root
}

// withoutCycles takes a function that is called again for the same call.
func withoutCycles(calls []call) (path []call) {
	for _, c := range calls {
		if at := slices.IndexFunc(path, func(outer call) bool { return outer.function == c.function }); at >= 0 {
			path = path[:at]
		}
		path = append(path, c)
	}
	return path
}
