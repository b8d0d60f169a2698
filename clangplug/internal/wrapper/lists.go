package wrapper

import (
	"fmt"
	"strings"

	"github.com/sanshift/sanshift/internal/text/textfile"
)

// readCoverageList reads one of AFL++'s allow or deny lists, and gives it as the
// plugin takes it: a "src:GLOB" or "fun:GLOB" on each line. As in AFL++, a
// pattern matches the end of a name.
func readCoverageList(variable, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	content, err := textfile.Read(path, textfile.Small)
	if err != nil {
		return "", fmt.Errorf("%s: %w: name a file of sources and functions", variable, err)
	}
	var entries []string
	number := 0
	for line := range strings.Lines(string(content)) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if line = strings.Join(strings.Fields(line), ""); line == "" {
			continue
		}
		kind, pattern, tagged := strings.Cut(line, ":")
		if !tagged {
			kind, pattern = "src", line
		}
		switch strings.ToLower(kind) {
		case "src", "source":
			entries = append(entries, "src:*"+pattern)
		case "fun", "function":
			entries = append(entries, "fun:*"+pattern)
		default:
			return "", fmt.Errorf("%s:%d: %q is of no known kind: begin the line with src: or fun:", path, number, line) //nolint:staticcheck // the colon is part of the cure
		}
	}
	// A list in clang's format pairs its real entries with "src:*" or "fun:*", which here would match everything.
	if len(entries) > 1 {
		entries = withoutCatchAll(entries)
	}
	return strings.Join(entries, "\n"), nil
}

func withoutCatchAll(entries []string) (specific []string) {
	for _, entry := range entries {
		if !strings.HasSuffix(entry, ":**") {
			specific = append(specific, entry)
		}
	}
	if specific == nil {
		return entries
	}
	return specific
}
