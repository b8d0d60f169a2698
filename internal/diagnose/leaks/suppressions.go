package leaks

import (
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
