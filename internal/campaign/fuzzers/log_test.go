package fuzzers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestALogStaysSmallAndKeepsItsEnd(t *testing.T) {
	path, warned := filepath.Join(t.TempDir(), "main.log"), ""
	to, stop, err := openLog(path, path+".1", func(message string) { warned += message }, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(to, strings.Repeat("x", 3*maxLog), "\nsanshift: warning: careful\nsanshift: the end")
	cause := stop()
	last, _ := os.ReadFile(path)
	before, _ := os.ReadFile(path + ".1")
	if cause != "the end" || warned != "careful" || !strings.HasSuffix(string(last), "the end") || len(last) > maxLog || len(before) != maxLog {
		t.Errorf("got %q, %q, and files of %d and %d bytes", cause, warned, len(last), len(before))
	}
}
