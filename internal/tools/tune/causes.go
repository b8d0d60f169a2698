package tune

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
)

// The causes of an execution's time.
const (
	causeStartUp   = "start-up"
	causeProgram   = "program"
	causeChecks    = "checks"
	causeAllocator = "allocator"
	causeReset     = "reset"
	causeCalls     = "system calls"
	causeSecond    = "second runs"
	causeHandOver  = "hand-over"
)

var allCauses = []string{causeStartUp, causeProgram, causeChecks, causeAllocator, causeReset, causeCalls, causeSecond, causeHandOver}

// TimeShare is the part of an execution's time that has one cause.
type TimeShare struct {
	Name  string  `json:"name"`
	Ns    float64 `json:"ns"`
	Share float64 `json:"share"`
	// Functions are those of the program in which, or on whose behalf, most of it was spent.
	Functions []Function `json:"functions,omitempty"`
	Advice    string     `json:"advice,omitempty"`
}

// Function has a share of the whole execution.
type Function struct {
	Name  string  `json:"name"`
	Share float64 `json:"share"`
}

const (
	shownFunctions = 5
	// A new process takes up to so many page faults just to get going. Fewer than fewFaults cost nothing.
	forkFaults, fewFaults = 500, 10
)

// The runtime's functions that tell what it is doing.
var (
	waits     = regexp.MustCompile(`^(await_|answer|finish_request|read_through_signals|lease_)`)
	resets    = regexp.MustCompile(`^(call_on_stack|finish_input|run_next_input|begin_service|rewind_at_|become_child|leaks_|input_begin)`)
	allocates = regexp.MustCompile(`^(heap_|huge_|pages_(wipe|reuse|hide)|own_Z[nd]|(\w*_)?(malloc|calloc|realloc|free|memalign)$)`)
	calls     = regexp.MustCompile(`^(enter_call|handle_call|on_trap)`)
)

// circumstances are what a stack sample cannot show.
type circumstances struct {
	measurement
	// repeatsStartUp is set if each input runs the program's start-up, since there is no late snapshot.
	repeatsStartUp bool
}

// caller is the innermost function of the program, and ours are the runtime's functions within it.
func (m moment) caller() (function string, ours []string) {
	for _, f := range m.frames {
		if f.owner == inProgram {
			return f.function, ours
		}
		if f.owner == inRuntime {
			ours = append(ours, f.function)
		}
	}
	return "", ours
}

func (c circumstances) causeOf(m moment) string {
	_, ours := m.caller()
	within := func(functions *regexp.Regexp) bool { return slices.ContainsFunc(ours, functions.MatchString) }
	faulted := m.faulted && m.call == noCall && c.pageFaults > fewFaults
	switch {
	case m.Second:
		return causeSecond
	case !m.Running, within(waits):
		return causeHandOver
	case m.stack == nil, within(resets), faulted && c.rewound < 0.5 && c.pageFaults < forkFaults:
		return causeReset
	case m.InStartUp && c.repeatsStartUp:
		return causeStartUp
	case within(allocates), faulted:
		return causeAllocator
	case m.call != noCall, within(calls):
		return causeCalls
	case len(m.frames) > 0 && m.frames[0].owner == inRuntime:
		return causeChecks
	default:
		return causeProgram
	}
}

// weigh gives each moment's share of the time. On a busy machine the sampling thread runs mostly between inputs, and so
// overcounts the hand-over. That share is capped at the time that the child's own clock does not account for.
func (c circumstances) weigh(moments []moment) (shares []float64) {
	weights := map[bool]float64{}
	for _, m := range moments {
		weights[c.causeOf(m) == causeHandOver] += float64(m.weight)
	}
	between := weights[true] / (weights[true] + weights[false])
	if weights[false] > 0 {
		between = min(between, max(0, 1-c.inChild))
	}
	for _, m := range moments {
		if c.causeOf(m) == causeHandOver {
			shares = append(shares, between*float64(m.weight)/weights[true])
		} else {
			shares = append(shares, (1-between)*float64(m.weight)/weights[false])
		}
	}
	return shares
}

// apportion divides an execution's time by the moments, the largest part first. Inline checks look like
// the program, so the checks get at least what an unchecked run saves.
func (c circumstances) apportion(moments []moment, uncheckedNs float64) (causes []TimeShare) {
	shares, functions := map[string]float64{}, map[string]map[string]float64{}
	for i, share := range c.weigh(moments) {
		m := moments[i]
		cause := c.causeOf(m)
		shares[cause] += share
		if functions[cause] == nil {
			functions[cause] = map[string]float64{}
		}
		if caller, _ := m.caller(); caller != "" && cause != causeReset && cause != causeHandOver {
			functions[cause][caller] += share
		}
	}
	if inline := min(1-uncheckedNs/c.execNs()-shares[causeChecks], maxInlineShare*shares[causeProgram]); inline > 0 && uncheckedNs > 0 {
		for name, share := range functions[causeProgram] {
			functions[causeProgram][name] = share * (1 - inline/shares[causeProgram])
		}
		shares[causeChecks], shares[causeProgram] = shares[causeChecks]+inline, shares[causeProgram]-inline
	}
	for _, name := range allCauses {
		causes = append(causes, TimeShare{Name: name, Ns: shares[name] * c.execNs(), Share: shares[name], Functions: hottest(functions[name])})
	}
	slices.SortStableFunc(causes, func(a, b TimeShare) int { return cmp.Compare(b.Share, a.Share) })
	return causes
}

// maxInlineShare keeps a noisy baseline from blaming all of the program's time on its checks.
const maxInlineShare = 0.7

func hottest(shares map[string]float64) (functions []Function) {
	for _, name := range slices.Sorted(maps.Keys(shares)) {
		if shares[name] >= 0.01 {
			functions = append(functions, Function{name, shares[name]})
		}
	}
	slices.SortStableFunc(functions, func(a, b Function) int { return cmp.Compare(b.Share, a.Share) })
	return functions[:min(len(functions), shownFunctions)]
}
