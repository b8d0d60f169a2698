package triage

import (
	"fmt"
	"strings"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/text/textfile"
	"github.com/sanshift/sanshift/internal/workdir"
)

// readKnown reads the ids that begin the lines of a file. The rest of a line is for people.
func readKnown(path string) (map[string]bool, error) {
	known := map[string]bool{}
	if path == "" {
		return known, nil
	}
	text, err := textfile.Read(path, textfile.Small)
	if err != nil {
		return nil, fmt.Errorf("%w: give --known a copy of bugs.txt, or an empty file", err)
	}
	for i, line := range strings.Split(string(text), "\n") {
		if version, found := strings.CutPrefix(strings.TrimSpace(line), workdir.ListHeading); found && version != fmt.Sprint(formatVersion) {
			return nil, fmt.Errorf("%s has format version %s, and this sanshift reads version %d: update sanshift", path, version, formatVersion)
		}
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(strings.ToLower(line))
		if len(words) == 0 {
			continue
		}
		if !bugs.IsID(words[0]) {
			return nil, fmt.Errorf("%s:%d: %.40q is no bug's id: copy the bug's line from bugs.txt, or begin a comment with #", path, i+1, words[0])
		}
		known[words[0]] = true
	}
	return known, nil
}
