package shell

import (
	"os/exec"
	"testing"
)

func TestAShellReadsWordsBack(t *testing.T) {
	for _, word := range []string{"", "plain", "it's", "$(false) `x` *", "a\nb", "~", "#"} {
		if out, err := exec.Command("sh", "-c", "printf '[%s]' "+Word(word)).Output(); err != nil || string(out) != "["+word+"]" {
			t.Errorf("%q came back as %q, %v", word, out, err)
		}
	}
}
