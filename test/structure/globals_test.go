package structure

import (
	"path"
	"regexp"
	"strings"
	"testing"
)

func TestAPointerToWhatOutlivesARewindSaysSo(t *testing.T) {
	assignment := regexp.MustCompile(`[^>\w](\w+) = (?:reserve_not_rewound\(|\([\w *]+\)SYS\(shmat)`)
	// The type may be a struct that is defined in place.
	declaration := regexp.MustCompile(`(?m)^(?:static |extern )?NOT_REWOUND [\w ]+(?:\{\n(?: .*\n|\n)*\} )?\*(\w+);`)
	files, marked := sources(t, ".c", ".h"), map[string]bool{}
	for name, text := range files {
		for _, found := range declaration.FindAllStringSubmatch(text, -1) {
			if path.Ext(name) == ".h" {
				marked[found[1]] = true
			} else {
				marked[name+" "+found[1]] = true
			}
		}
	}
	count := 0
	for name, text := range files {
		if strings.HasPrefix(name, "emulator/plugin/") { // it lies outside the guest, and is never rewound
			continue
		}
		for _, found := range assignment.FindAllStringSubmatch(text, -1) {
			count++
			if !marked[found[1]] && !marked[name+" "+found[1]] {
				t.Errorf("%s: %s is not declared NOT_REWOUND", name, found[1])
			}
		}
	}
	if count < 20 {
		t.Errorf("found only %d such pointers", count)
	}
}
