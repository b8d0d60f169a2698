package test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/internal/engine"
)

// The release's list was made with llvm-symbolizer. It has C++, a shared library and an oracle's finding.
func TestBugsHaveTheirIDsAndLinesWithoutLLVM(t *testing.T) {
	t.Parallel()
	eachReleasedProgram(t, func(t *testing.T, dir, bundle string) {
		succeed(t, dir, "PATH=/nowhere", filepath.Join(shared, "sanshift"), "triage", bundle, "crashes", "-o", "bugs", "--", "@@")
		if got, want := bugNames(listedBugs(t, dir, "bugs")), bugNames(listedBugs(t, released("."))); !maps.Equal(got, want) {
			t.Errorf("got %q\nwant %q", got, want)
		}
		for id, line := range map[string]string{"f812e26b": "in act /src/release/prog/main.c:45", "d8300cc8": "in in_library /src/release/prog/library.c:3"} {
			if text := read(t, dir, "bugs", id, "report.txt"); !strings.Contains(text, line) {
				t.Errorf("want %q in\n%s", line, text)
			}
		}
	})
}

func TestFramesCanBeNamedAsTheFirstReleaseDid(t *testing.T) {
	t.Parallel()
	e := openEngine(t, released("prog.fuzz"), engine.Config{}, "@@")
	r, err := e.Run(t.Context(), []byte("u"), e.DefaultTimeout()*10)
	check(t, err)
	var got []string
	for _, f := range r.Finding.Formerly() {
		got = append(got, fmt.Sprint(f.Places()[0].Function, ":", f.Places()[0].Line))
	}
	if want := []string{"_ZN5parts5firstIiEET_PVS1_:0", "int parts::first<int>(int volatile*):3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
