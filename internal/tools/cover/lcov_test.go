package cover

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/internal/bundle/notes"
)

// function is a name, whether it is reached, and its lines, from the first.
type function struct {
	name   string
	inputs int
	lines  []int
}

func fileOf(path string, functions ...function) *SourceFile {
	f := newFile(path)
	for _, n := range functions {
		countFor(f.Functions, notes.SourceFunction{Path: path, Name: n.name, Line: n.lines[0]}).Inputs = n.inputs
		for _, line := range n.lines {
			if line > 0 {
				countFor(f.Lines, line).Inputs += n.inputs
			}
		}
	}
	return f
}

func TestFunctionsAgreeWithLines(t *testing.T) {
	const lambda = "_ZZ1fvENKUlvE_clEv"
	for want, functions := range map[string][]function{
		"1,a 3,b":                  {{"a", 0, []int{1, 2}}, {"b", 1, []int{3}}},
		"1,outer":                  {{"outer", 1, []int{1, 6}}, {"inner", 0, []int{2, 3}}, {"second", 0, []int{4, 5}}},
		"1,outer 2,inner 4,last":   {{"outer", 1, []int{1, 3}}, {"inner", 1, []int{2}}, {"last", 0, []int{4}}},
		"1,max<char> 1,max<int>":   {{"max<char>", 0, []int{1, 2}}, {"max<int>", 1, []int{1, 2}}},
		"1,get.1 2,get.2 3,p<a;b>": {{"get", 1, []int{1}}, {"get", 0, []int{2}}, {"p<a,b>", 0, []int{3}}},
		"2,.2":                     {{"initialiser", 1, []int{0, 1}}, {"", 1, []int{2}}},
		"2," + lambda:              {{"before", 0, []int{1}}, {lambda, 1, []int{2}}},
	} {
		var got []string
		for line := range strings.Lines(string(lcov([]*SourceFile{fileOf("/no/such/a.cpp", functions...)}, func(string) {}))) {
			if rest, found := strings.CutPrefix(line, "FN:"); found {
				got = append(got, strings.TrimSpace(rest))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestWhatGenhtmlCannotShowIsLeftOutWithAWarning(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "short.c"), []byte("one\ntwo"), 0o644); err != nil {
		t.Fatal(err)
	}
	var files []*SourceFile
	for _, name := range []string{"short.c", "deleted.c", "moved/away.c"} {
		files = append(files, fileOf(filepath.Join(dir, name), function{"f", 1, []int{2, 3}}, function{"g", 0, []int{4}}))
	}
	var warnings []string
	got := strings.ReplaceAll(string(lcov(files, func(w string) { warnings = append(warnings, w) })), dir, "")
	const want = "TN:\nSF:/short.c\nFN:2,f\nFNDA:1,f\nFNF:1\nFNH:1\nDA:2,1\nLF:1\nLH:1\nend_of_record\n" +
		"TN:\nSF:/moved/away.c\nFN:2,f\nFN:4,g\nFNDA:1,f\nFNDA:0,g\nFNF:2\nFNH:1\nDA:2,1\nDA:3,1\nDA:4,0\nLF:3\nLH:2\nend_of_record\n"
	if got != want || len(warnings) != 3 {
		t.Errorf("got\n%s%q", got, warnings)
	}
}
