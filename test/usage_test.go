package test

import (
	"regexp"
	"strings"
	"testing"
)

// releasedLines reads a list that a release's commands gave.
func releasedLines(t *testing.T, name string) []string {
	return strings.Split(strings.TrimSpace(read(t, released("release1", name))), "\n")
}

func TestEveryReleasedCommandAndFlagExists(t *testing.T) {
	t.Parallel()
	for _, line := range releasedLines(t, "flags.txt") {
		words := strings.Fields(line)
		// As the last word, a flag that takes a value lacks it.
		o := run(t, "", "sanshift", words[0], "--help", words[1])
		exists := o.status == 0 && strings.Contains(o.stdout, "sanshift "+words[0])
		if takesValue := len(words) > 2; takesValue {
			exists = strings.Contains(o.stderr, "needs an argument")
		}
		if !exists {
			t.Errorf("sanshift %s: %v", line, o)
		}
	}
	succeed(t, "", "sanshift", "--version")
}

func TestEveryReleasedSettingIsAccepted(t *testing.T) {
	t.Parallel()
	valid := regexp.MustCompile(`(?m)^ok +settings `)
	// The release's own list leaves out those that are no settings of a run.
	others := []string{"SANSHIFT_CONFIG=" + released("e4c5222", "best.yaml"), "SANSHIFT_ORACLES=undefined,memory", "SANSHIFT_CLANG=clang-19"}
	for _, setting := range append(releasedLines(t, "settings.txt"), others...) {
		if o := run(t, t.TempDir(), setting, "sanshift", "doctor"); !valid.MatchString(o.stdout) {
			t.Errorf("%s: %v", setting, o)
		}
	}
	if o := run(t, "", "SANSHIFT_WRONG=1", "sanshift", "doctor"); valid.MatchString(o.stdout) {
		t.Errorf("the doctor accepts any name, so this test shows nothing: %v", o)
	}
}

func TestAConfigWithASecondDocumentIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "two.yaml", "store: rbtree\n---\nstore: none\n")
	if o := run(t, dir, "SANSHIFT_CONFIG=two.yaml", greet(t), write(t, dir, "input", "NAME=Ada")); o.status == 0 || !strings.Contains(o.stderr, "two.yaml: line 2: a second document") {
		t.Error(o)
	}
}
