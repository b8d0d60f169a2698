package leaks

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/report"
)

// Suppressions are LeakSanitizer's: patterns for the function, file or module of any frame.
type Suppressions []*regexp.Regexp

var wildcards = strings.NewReplacer(`\*`, ".*")

// ParseSuppressions reads lines of the form "leak:PATTERN". In a pattern, * stands for any text, and ^ and $ for the ends.
func ParseSuppressions(text string) (all Suppressions, err error) {
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		kind, pattern, _ := strings.Cut(line, ":")
		if pattern = strings.TrimSpace(pattern); !strings.EqualFold(strings.TrimSpace(kind), "leak") || pattern == "" {
			return nil, fmt.Errorf("line %d is %.80q: write leak:PATTERN", i+1, line)
		}
		inner := strings.TrimSuffix(strings.TrimPrefix(pattern, "^"), "$")
		compiled, err := regexp.Compile(strings.Replace(pattern, inner, wildcards.Replace(regexp.QuoteMeta(inner)), 1))
		if err != nil {
			return nil, fmt.Errorf("line %d: %w: save the file as UTF-8", i+1, err)
		}
		all = append(all, compiled)
	}
	return all, nil
}

func (s Suppressions) matches(text string) bool {
	return text != "" && slices.ContainsFunc(s, func(pattern *regexp.Regexp) bool { return pattern.MatchString(text) })
}

// Match finds a frame by which the leak is suppressed.
func (s Suppressions) Match(l Leak) (frame report.Frame, ok bool) {
	for i, frame := range l.Stack {
		for _, p := range l.SourceFrames[i] {
			if s.matches(p.Function) || s.matches(p.File) || s.matches(p.Module) {
				return frame, true
			}
		}
	}
	return frame, l.HasUnknownModule && s.matches("<unknown module>")
}
