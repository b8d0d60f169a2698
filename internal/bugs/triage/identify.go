package triage

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/report"
)

// identify names the bugs behind a crash: one, or else each leak that is no consequence of another.
func identify(crash engine.Result) (found []bugs.Record) {
	kind := unix.SignalName(crash.Status.Signal())
	if crash.Finding == nil {
		return []bugs.Record{newRecord(kind, nil)}
	}
	if r, err := report.Parse(crash.Finding.Text); err == nil {
		kind = r.Bug
	}
	for _, leak := range crash.Finding.Leaks() {
		if r := newRecord(kind, slices.Concat(leak.Places...)); leak.IsCause && withID(found, r.ID) == nil {
			found = append(found, r)
		}
	}
	if found == nil {
		return []bugs.Record{newRecord(kind, crash.Finding.Places())}
	}
	return found
}

// formerIDs gives today's id for each that the first release may have given a crash. It had others without LLVM.
func formerIDs(crash engine.Result) map[string]string {
	now, ids := identify(crash), map[string]string{}
	if crash.Finding == nil {
		return nil
	}
	for _, crash.Finding = range crash.Finding.Formerly() {
		if then := identify(crash); len(then) == len(now) {
			for i := range then {
				ids[then[i].ID] = now[i].ID
			}
		}
	}
	return ids
}

func withID(records []bugs.Record, id string) *bugs.Record {
	if at := slices.IndexFunc(records, func(r bugs.Record) bool { return r.ID == id }); at >= 0 {
		return &records[at]
	}
	return nil
}

func newRecord(kind string, places []explain.Place) bugs.Record {
	isAssertion := slices.ContainsFunc(places, func(p explain.Place) bool { return strings.Contains(p.Function, "__assert_fail") })
	isDeliberate := !isAssertion && slices.Contains([]string{"ABRT", "ILL", "TRAP", "fuzz-target-exited", "deadly-signal"}, kind)
	places = slices.DeleteFunc(places, explain.Place.IsSystem)
	// libFuzzer's own reports begin in its handlers.
	for strings.HasPrefix(kind, "fuzz-target-") && len(places) > 0 && strings.HasPrefix(places[0].Function, "fuzzer::") {
		places = places[1:]
	}
	var parts []string
	if kind == bugs.StackOverflow {
		places = recurring(places)
	} else if len(places) > 0 && kind != bugs.Hang { // a loop has no one line
		parts = append(parts, spot(places[0]))
	}
	r, stack := bugs.Record{Type: kind}, []report.Frame{}
	for _, p := range places {
		stack = append(stack, p.Frame)
	}
	if r.Frames = stack[:min(len(stack), explain.TopFrames)]; kind == bugs.StackOverflow {
		stack = r.Frames
	}
	for _, f := range r.Frames {
		parts = append(parts, bugs.NameOf(f))
	}
	r.ID = fmt.Sprintf("%08x", uint32(xxh3.HashString(kind+"\n"+strings.Join(parts, "\n"))))
	r.Lines = bugs.LinesOf(kind, stack, isDeliberate)
	return r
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
		if seen[bugs.NameOf(p.Frame)]++; seen[bugs.NameOf(p.Frame)] == 3 {
			cycle = append(cycle, p)
		}
	}
	if cycle == nil { // one huge frame
		return places
	}
	slices.SortFunc(cycle, func(a, b explain.Place) int { return strings.Compare(bugs.NameOf(a.Frame), bugs.NameOf(b.Frame)) })
	return cycle
}

var foundByOracle = regexp.MustCompile(`^sanshift: found by the (\S+) oracle`)

// describe adds to a bug what only its whole report says.
func (t *Triage) describe(r *bugs.Record, text string) {
	r.Made, r.Needs = t.Build.Made, []string{t.origin()}
	if oracle := foundByOracle.FindStringSubmatch(text); oracle != nil {
		r.Needs = append(r.Needs, oracle[1])
	}
	switch r.Type {
	case bugs.Leak:
		r.Needs = append(r.Needs, config.DetectLeaks)
	case "stack-use-after-return":
		r.Needs = append(r.Needs, config.DetectAfterReturn)
	}
	if parsed, err := report.Parse(text); err == nil && r.Type != bugs.Leak && !r.IsStall() {
		r.Access, r.Size = parsed.Access, parsed.Size
		r.Allocation = bugs.AllocationOf(slices.DeleteFunc(parsed.Allocated, func(f report.Frame) bool { return explain.Place{Frame: f}.IsSystem() }))
	}
}

// origin counts as a check, since a bug has other frames without source, or cannot be seen at all.
func (t *Triage) origin() string {
	if t.engine.Bundle.Emulated() {
		return "binary"
	}
	return "source"
}

// canShow reports whether this triage has all the checks that a bug needs.
func (t *Triage) canShow(r *bugs.Record) bool {
	has := map[string]bool{t.origin(): true, config.DetectLeaks: t.engine.LSan.On, config.DetectAfterReturn: t.engine.ASan.On(config.DetectAfterReturn)}
	for _, oracle := range t.engine.Oracles() {
		has[oracle.Name] = true
	}
	return !slices.ContainsFunc(r.Needs, func(check string) bool { return !has[check] }) && (r.Type != bugs.Leak || t.engine.LSan.On)
}
