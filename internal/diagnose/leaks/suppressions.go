package leaks

import (
	"fmt"

	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/report"
)

// Suppressions are LeakSanitizer's: patterns for the function, file or module of any frame.
type Suppressions explain.Patterns

// ParseSuppressions reads lines of the form "leak:PATTERN".
func ParseSuppressions(text string) (Suppressions, error) {
	all, err := explain.ParsePatterns(text, "leak")
	return Suppressions(all["leak"]), err
}

func (s Suppressions) matches(text string) bool { return explain.Patterns(s).Match(text) }

// Match finds a frame by which the leak is suppressed.
func (s Suppressions) Match(l Leak) (frame report.Frame, ok bool) {
	if s.matches(l.Allocator) { // in a rule it passes for a module
		return report.Frame{Module: l.Allocator}, true
	}
	for i, frame := range l.Stack {
		for _, p := range l.SourceFrames[i] {
			if s.matches(p.Function) || s.matches(p.File) || s.matches(p.Module) {
				return frame, true
			}
		}
	}
	return frame, l.HasUnknownModule && s.matches("<unknown module>")
}

// Tally is LeakSanitizer's table of what each pattern has matched. A leak counts for the first one.
func (s Suppressions) Tally(all []Leak) string {
	const rule = "-----------------------------------------------------\n"
	table := rule + "Suppressions used:\n  count      bytes template\n"
	for i, pattern := range s {
		var blocks, bytes uint64
		for _, l := range all {
			_, earlier := s[:i].Match(l)
			if _, ok := s[i : i+1].Match(l); ok && !earlier {
				blocks, bytes = blocks+l.Blocks, bytes+l.Bytes
			}
		}
		if blocks > 0 {
			table += fmt.Sprintf("%7d %10d %s\n", blocks, bytes, pattern.Text)
		}
	}
	return table + rule + "\n"
}
