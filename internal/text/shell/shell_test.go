package shell

import (
	"os/exec"
	"slices"
	"testing"
)

func TestAShellReadsWordsBack(t *testing.T) {
	for _, word := range []string{"", "plain", "it's", "$(false) `x` *", "a\nb", "~", "#"} {
		if out, err := exec.Command("sh", "-c", "printf '[%s]' "+Word(word)).Output(); err != nil || string(out) != "["+word+"]" {
			t.Errorf("%q came back as %q, %v", word, out, err)
		}
	}
}

func TestSplitUndoesLine(t *testing.T) {
	words := []string{"plain", "", "it's $HOME", "a\nb", "<", `back\'slash`, "''"}
	if got := Split(Line(words...)); !slices.Equal(got, words) {
		t.Errorf("got %q", got)
	}
}
