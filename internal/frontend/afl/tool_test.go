package afl

import (
	"strings"
	"testing"
)

func TestTheProgramsOfAFuzzerAreReadFromItsCommandLine(t *testing.T) {
	for line, want := range map[string]string{
		"afl-fuzz -i in -o out -- ./a -c b":        "./a",
		"/opt/afl-fuzz -i in -o out ./a -c b":      "./a",
		"afl-fuzz-5 -c log -w asan -wmsan -- a @@": "a log asan msan",
		"afl-fuzz -Dc log -x -words a":             "a log",
		"afl-fuzz -c first -c0 a":                  "a",
		"afl-fuzz -i - -c - a":                     "a",
		"afl-fuzz -L -1 -c log a":                  "a log",
		"afl-fuzz -L -c log -L -- a":               "a log",
		"afl-tmin -e -i crash -x -o small -- a @@": "a",
		"afl-fuzz -c":                              "",
		"libafl-fuzz --input-dir in -c log -- a":   "",
		"afl-showmap -c -o map -- a":               "",
	} {
		if got := strings.Join(parseTool(strings.Fields(line)).programs(), " "); got != want {
			t.Errorf("%s: got %q", line, got)
		}
	}
}
