package engine

import (
	"strings"
	"testing"
)

func TestTheProgramIsGivenTheFileThatIsWritten(t *testing.T) {
	for args, want := range map[string]string{
		"@@":              "input",
		"--in=@@,raw":     "--in=input,raw",
		"@@.png:ro":       "input.png:ro",
		"-o @@.out @@":    "-o input.out input",
		"@@.c -o @@.c.so": "input.c -o input.c.so",
	} {
		j := Job{Args: strings.Fields(args)}
		if got := strings.Join(j.Argv(j.FileName())[1:], " "); got != want {
			t.Errorf("%s: got %s, with the file %s", args, got, j.FileName())
		}
	}
}
