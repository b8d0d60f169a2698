package triage

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/engine"
	"github.com/sanshift/sanshift/internal/explain"
	"github.com/sanshift/sanshift/report"
)

// leakType is the Type of a leak.
const leakType = "memory-leak"

// Bug is a group of crashes.
type Bug struct {
	// ID is a hash of the type and the top frames. Users keep it in files, so its recipe is a stored format.
	ID     string         `json:"id"`
	Type   string         `json:"type"`
	Frames []report.Frame `json:"frames"`
	Known  bool           `json:"known"`
	// Input is the smallest one found, and Report what it prints. Both are paths.
	Input      string   `json:"input"`
	InputBytes int      `json:"input_bytes"`
	Report     string   `json:"report"`
	Command    string   `json:"command"`
	Crashes    []string `json:"crashes"`
	// IsUnrepeated is set if the bug is known only by the report of a run with many inputs, of which Input was the last.
	IsUnrepeated bool `json:"unrepeated,omitempty"`

	// isSequence is set if Input is a folder of inputs, because no single one is known that shows the bug.
	isSequence bool
}

func nameOf(f report.Frame) string {
	if f.Function != "" {
		return f.Function
	}
	return fmt.Sprintf("%s+%#x", filepath.Base(f.Module), f.Offset)
}

// IsLeak reports whether the bug is one.
func (b *Bug) IsLeak() bool { return b.Type == leakType }

// identify names the bugs behind a crash: one, or else each leak that is no consequence of another.
func identify(crash engine.Result) (bugs []*Bug) {
	kind := unix.SignalName(crash.Status.Signal())
	if crash.Finding == nil {
		return []*Bug{newBug(kind, nil)}
	}
	if r, err := report.Parse(crash.Finding.Text); err == nil {
		kind = r.Bug
	}
	for _, leak := range crash.Finding.Leaks() {
		if b := newBug(kind, slices.Concat(leak.Places...)); leak.IsCause && withID(bugs, b.ID) == nil {
			bugs = append(bugs, b)
		}
	}
	if bugs == nil {
		return []*Bug{newBug(kind, crash.Finding.Places())}
	}
	return bugs
}

func withID(bugs []*Bug, id string) *Bug {
	if at := slices.IndexFunc(bugs, func(b *Bug) bool { return b.ID == id }); at >= 0 {
		return bugs[at]
	}
	return nil
}

func newBug(kind string, places []explain.Place) *Bug {
	b := &Bug{Type: kind, Frames: []report.Frame{}}
	places = slices.DeleteFunc(places, explain.Place.IsSystem)
	// libFuzzer's own reports begin in its handlers.
	for strings.HasPrefix(kind, "fuzz-target-") && len(places) > 0 && strings.HasPrefix(places[0].Function, "fuzzer::") {
		places = places[1:]
	}
	var parts []string
	if b.Type == "stack-overflow" {
		places = recurring(places)
	} else if len(places) > 0 {
		parts = append(parts, spot(places[0]))
	}
	for _, p := range places[:min(len(places), explain.TopFrames)] {
		b.Frames, parts = append(b.Frames, p.Frame), append(parts, nameOf(p.Frame))
	}
	b.ID = fmt.Sprintf("%08x", uint32(xxh3.HashString(b.Type+"\n"+strings.Join(parts, "\n"))))
	return b
}

// spot tells two bugs of one function apart. A line is counted from the
// function's first, so that edits elsewhere keep a known bug known.
func spot(p explain.Place) string {
	if p.Line == 0 {
		return fmt.Sprintf("%#x", p.Offset)
	}
	return fmt.Sprint(p.Line - p.StartLine)
}

// recurring gives the functions of a runaway recursion, by name. Where the stack happened to end says nothing.
func recurring(places []explain.Place) (cycle []explain.Place) {
	seen := map[string]int{}
	for _, p := range places {
		if seen[nameOf(p.Frame)]++; seen[nameOf(p.Frame)] == 3 {
			cycle = append(cycle, p)
		}
	}
	if cycle == nil { // one huge frame
		return places
	}
	slices.SortFunc(cycle, func(a, b explain.Place) int { return strings.Compare(nameOf(a.Frame), nameOf(b.Frame)) })
	return cycle
}

// Where is the top frame.
func (b *Bug) Where() string {
	if len(b.Frames) == 0 {
		return "an unknown place"
	}
	top := b.Frames[0]
	if top.Line == 0 {
		return nameOf(top)
	}
	return fmt.Sprintf("%s %s:%d", top.Function, top.File, top.Line)
}

// String is one line, which a file of known bugs may hold as it is.
func (b *Bug) String() string { return Printable(fmt.Sprintf("%s %s in %s", b.ID, b.Type, b.Where())) }
