package triage

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/report"
)

var (
	foundByOracle = regexp.MustCompile(`^sanshift: found by the (\S+) oracle`)
	globalLine    = regexp.MustCompile(`is located .* global variable '([^']*)'`)
	localLine     = regexp.MustCompile(`(?m)^\s+\[\d+, \d+\) '([^']*)'.* <== `)
	ownerLine     = regexp.MustCompile(`is located in stack of .* in frame\n(.*)`)
)

// describe adds to a bug what only its whole report says.
func (t *Triage) describe(r *bugs.Bug, text string) {
	extra := ""
	if found := foundByOracle.FindStringSubmatch(text); found != nil {
		extra = found[1]
	} else if strings.Contains(text, variants.Undefined.Stock.Sign) { // the same check, in the program's own code
		extra = variants.Undefined.Name
	} else if strings.Contains(text, explain.OverrunHint) {
		extra = bugs.NeedsBounds
	}
	r.Made, r.Conditions, r.Circumstances.Source = t.Build.Made, t.Checks.Shown(r, extra), t.sources.lines
	if parsed, err := report.Parse(text); err == nil && r.Type != bugs.Leak && !r.IsStall() {
		r.Message, r.Access, r.Size, r.Circumstances.Object = parsed.Message, parsed.Access, parsed.Size, objectIn(parsed)
	}
	r.Allocation, r.Causes = r.Circumstances.Object.Allocation(), bugs.CausesOf(r.Type, r.Circumstances)
}

func objectIn(r *report.Report) bugs.Object {
	match := func(pattern *regexp.Regexp) string { return append(pattern.FindStringSubmatch(r.Text), "", "")[1] }
	owner, _ := report.ParseFrame(match(ownerLine))
	o := bugs.Object{Allocated: ownFrames(r.Allocated), Freed: ownFrames(r.Freed), Global: match(globalLine), Local: match(localLine), Owner: owner.Function}
	// A jump from a heap block is the one overrun that is seen in any function which has been handed the pointer.
	o.IsNamedThere = strings.Contains(r.Text, explain.OverrunHint) && r.Bug != "heap-buffer-overflow"
	return o
}

func ownFrames(stack []report.Frame) []report.Frame {
	return slices.DeleteFunc(slices.Clone(stack), func(f report.Frame) bool { return explain.SourceFrame{Frame: f}.IsSystem() })
}
