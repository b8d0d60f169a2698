package formats

import (
	"regexp"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

// releasedLines reads a list that a release's commands gave.
func releasedLines(t *testing.T, name string) []string {
	return strings.Split(strings.TrimSpace(kit.Read(t, released("release1", name))), "\n")
}

func TestEveryReleasedCommandAndFlagExists(t *testing.T) {
	t.Parallel()
	for _, line := range releasedLines(t, "flags.txt") {
		words := strings.Fields(line)
		// As the last word, a flag that takes a value lacks it.
		o := kit.Run(t, "", "sanshift", words[0], "--help", words[1])
		exists := o.Status == 0 && strings.Contains(o.Stdout, "sanshift "+words[0])
		if takesValue := len(words) > 2; takesValue {
			exists = strings.Contains(o.Stderr, "needs an argument")
		}
		if !exists {
			t.Errorf("sanshift %s: %v", line, o)
		}
	}
	kit.Succeed(t, "", "sanshift", "--version")
}

func TestEveryReleasedSettingIsAccepted(t *testing.T) {
	t.Parallel()
	valid := regexp.MustCompile(`(?m)^ok +settings `)
	// The release's own list leaves out those that are no settings of a run.
	others := []string{"SANSHIFT_CONFIG=" + released("e4c5222", "best.yaml"), "SANSHIFT_ORACLES=undefined,memory", "SANSHIFT_CLANG=clang-19"}
	for _, setting := range append(releasedLines(t, "settings.txt"), others...) {
		if o := kit.Run(t, t.TempDir(), setting, "sanshift", "doctor"); !valid.MatchString(o.Stdout) {
			t.Errorf("%s: %v", setting, o)
		}
	}
	if o := kit.Run(t, "", "SANSHIFT_WRONG=1", "sanshift", "doctor"); valid.MatchString(o.Stdout) {
		t.Errorf("the doctor accepts any name, so this test shows nothing: %v", o)
	}
}

func TestAConfigWithASecondDocumentIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "two.yaml", "store: rbtree\n---\nstore: none\n")
	if o := kit.Run(t, dir, "SANSHIFT_CONFIG=two.yaml", kit.Greet(t), kit.Write(t, dir, "input", "NAME=Ada")); o.Status == 0 || !strings.Contains(o.Stderr, "two.yaml: line 2: a second document") {
		t.Error(o)
	}
}
