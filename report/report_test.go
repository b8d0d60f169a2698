package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func top(stack []Frame) string {
	for _, f := range stack {
		if strings.HasSuffix(f.File, "a.cpp") {
			return fmt.Sprintf("%s:%d", f.Function, f.Line)
		}
	}
	return "-"
}

// The reports in testdata are as LLVM 19's sanitizers printed them.
func TestRealReports(t *testing.T) {
	for name, want := range map[string]string{
		"freed":         "AddressSanitizer heap-use-after-free READ 4 Box<int>::get(int) const:3 main:5 main:6",
		"segv":          "AddressSanitizer SEGV READ 0 main:7 - -",
		"leak":          "LeakSanitizer memory-leak  0 main:5 - -",
		"uninitialised": "MemorySanitizer use-of-uninitialized-value  0 main:11 - -",
		"overflow":      "UndefinedBehaviorSanitizer signed-integer-overflow  0 main:9 - -",
	} {
		text, err := os.ReadFile(filepath.Join("testdata", name+".txt"))
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{"the program's own output\n" + string(text) + "and more\n", strings.ReplaceAll(string(text), "\n", "\r\n")} {
			r, err := Parse(text)
			if err != nil {
				t.Fatal(err)
			}
			got := fmt.Sprintln(r.Sanitizer, r.Bug, r.Access, r.Size, top(r.Stack), top(r.Allocated), top(r.Freed))
			if got != want+"\n" || strings.Contains(r.Text, "own output") || strings.Contains(r.Text, "and more") || (name == "segv" && r.Address != 8) {
				t.Errorf("%s: got %s%+v", name, got, r)
			}
		}
	}
	if _, err := Parse("ERROR: all is well\n"); !errors.Is(err, ErrNoReport) {
		t.Errorf("got %v", err)
	}
}

func TestFrames(t *testing.T) {
	for line, want := range map[string]Frame{
		"    #0 0x1f in f(int, char) const /my src/a.cc:3:14":        {PC: 31, Function: "f(int, char) const", File: "/my src/a.cc", Line: 3, Column: 14},
		"    #1 0x1f in operator/(A, B) a.cc:3":                      {PC: 31, Function: "operator/(A, B)", File: "a.cc", Line: 3},
		"    #2 0x1f in _start (/bin/p+0x20) (BuildId: 12ab)":        {PC: 31, Function: "_start", Module: "/bin/p", Offset: 32},
		"    #3 0x1f in (anonymous namespace)::g() (lib (2).so+0x2)": {PC: 31, Function: "(anonymous namespace)::g()", Module: "lib (2).so", Offset: 2},
		"    #4 0x1f  (/memfd:p (deleted)+0x20)":                     {PC: 31, Module: "/memfd:p (deleted)", Offset: 32},
	} {
		if got, ok := ParseFrame(line); got != want || !ok {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*.txt")
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(r.Text); err != nil || again.Bug != r.Bug || len(again.Stack) != len(r.Stack) || !strings.Contains(text, r.Text) {
			t.Errorf("got %+v and then %+v, %v", r, again, err)
		}
	})
}

// Bugs' ids are made from these stacks.
func TestStacksLeaveOutReplacementsAndTheOriginsOfThreads(t *testing.T) {
	r, err := Parse("==1==ERROR: AddressSanitizer: heap-use-after-free on address 0x10\n" +
		"    #0 0x1 in operator delete[] " + Replacement + "\n    #1 0x1 in f a.c:1\n\n" +
		"previously allocated by thread T1 here:\n    <empty stack>\n\nThread T1 created by T0 here:\n    #0 0x2 in main a.c:2\n")
	if err != nil || len(r.Stack) != 1 || r.Stack[0].Function != "f" || r.Allocated != nil {
		t.Errorf("got %+v, %v", r, err)
	}
}
