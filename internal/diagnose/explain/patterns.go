package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Patterns are those of one kind in a file of suppressions. In each, * stands for any text, and ^ and $ for the ends.
type Patterns []Pattern

// Pattern is one of those, with its text as the user wrote it.
type Pattern struct {
	Text     string
	compiled *regexp.Regexp
}

var wildcards = strings.NewReplacer(`\*`, ".*")

// ParsePatterns reads lines of the form "KIND:PATTERN", and sorts them by their kinds.
func ParsePatterns(text string, kinds ...string) (map[string]Patterns, error) {
	all := map[string]Patterns{}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		kind, pattern, _ := strings.Cut(line, ":")
		kind, pattern = strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(pattern)
		if !slices.Contains(kinds, kind) || pattern == "" {
			return nil, fmt.Errorf("line %d is %.80q: write %s:PATTERN", i+1, line, strings.Join(kinds, ":PATTERN or "))
		}
		inner := strings.TrimSuffix(strings.TrimPrefix(pattern, "^"), "$")
		compiled, err := regexp.Compile(strings.Replace(pattern, inner, wildcards.Replace(regexp.QuoteMeta(inner)), 1))
		if err != nil {
			return nil, fmt.Errorf("line %d: %w: save the file as UTF-8", i+1, err)
		}
		all[kind] = append(all[kind], Pattern{pattern, compiled})
	}
	return all, nil
}

// Match reports whether any of them is found in a text that is not empty.
func (p Patterns) Match(text string) bool {
	return text != "" && slices.ContainsFunc(p, func(pattern Pattern) bool { return pattern.compiled.MatchString(text) })
}
