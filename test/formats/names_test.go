package formats

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/test/kit"
)

// The release's list was made with llvm-symbolizer. It has C++, a shared library and an oracle's finding.
func TestBugsHaveTheirIDsAndLinesWithoutLLVM(t *testing.T) {
	t.Parallel()
	dir, bundle := unpackReleased(t, "release1"), storedProgram(t, "prog", "")
	kit.Succeed(t, dir, "PATH=/nowhere", filepath.Join(kit.Shared, "sanshift"), "triage", bundle, "crashes", "-o", "bugs", "--", "@@")
	if got, want := bugNames(kit.ListedBugs(t, dir, "bugs")), bugNames(kit.ListedBugs(t, kit.Testdata, "release1")); !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	for id, line := range map[string]string{"f812e26b": "in act %s/main.c:45", "d8300cc8": "in in_library %s/library.c:3"} {
		kit.WantPhrases(t, kit.Read(t, dir, "bugs", id, "report.txt"), fmt.Sprintf(line, filepath.Dir(bundle)))
	}
}

func TestFramesCanBeNamedAsForFormerIDs(t *testing.T) {
	t.Parallel()
	e := kit.OpenEngine(t, storedProgram(t, "prog", ""), engine.Config{}, "@@")
	r, err := e.Run(t.Context(), []byte("u"), e.DefaultTimeout()*10)
	kit.Check(t, err)
	var got []string
	f := r.Report
	for _, f.Symbolizer = range f.Symbolizer.Former() {
		got = append(got, fmt.Sprint(f.TopStack()[0].Function, ":", f.TopStack()[0].Line))
	}
	if want := []string{"_ZN5parts5firstIiEET_PVS1_:0", "int parts::first<int>(int volatile*):3", "int parts::first<int>(int volatile*):3"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStockASanHasItsLinesWithoutLLVM(t *testing.T) {
	t.Parallel()
	input := kit.Write(t, t.TempDir(), "input", "NAME=000000000000")
	var stacks [2][]string
	for i, path := range []string{os.Getenv("PATH"), "/nowhere"} {
		for _, f := range kit.WantBug(t, kit.Run(t, "", "PATH="+path, "SANSHIFT_STORE=asan", kit.Greet(t), input), "heap-buffer-overflow").Stack {
			stacks[i] = append(stacks[i], fmt.Sprint(f.Function, " ", filepath.Base(f.File), ":", f.Line))
		}
	}
	if !slices.Equal(stacks[0], stacks[1]) || !slices.Contains(stacks[1], "copy_name greet.c:10") {
		t.Errorf("got %q with LLVM, and %q without", stacks[0], stacks[1])
	}
}

// buildWithLineTables makes p.fuzz of a source, and the crashes of two_lines.cpp.
func buildWithLineTables(t *testing.T, dir, source string) {
	kit.Write(t, dir, "p.cpp", source)
	kit.Shell(t, dir, `sanshift-c++ -O1 -gline-tables-only p.cpp -o p; sanshift build -q --stores minshadow p
		mkdir -p crashes; printf a >crashes/a; printf b >crashes/b`)
}

// The bug on line 8 lies 5 lines into its function, so a former id of the one on line 5 could be taken for it.
func TestLineTablesAloneGiveIDsThatOutlastEdits(t *testing.T) {
	t.Parallel()
	const formerOfLine5, formerOfLine8 = "68aa5682", "8e6be237"
	dir, source := t.TempDir(), kit.Read(t, kit.Testdata, "two_lines.cpp")
	wantKnown := func(id string, line int) (byLine map[int]string) {
		t.Helper()
		list, byLine := t.TempDir(), map[int]string{}
		kit.WantWords(t, kit.Run(t, dir, "sanshift", "triage", "p.fuzz", "crashes", "-o", list, "--known", kit.Write(t, dir, "known", id)), 3, "bugs that are not known")
		for _, b := range kit.ListedBugs(t, list) {
			if byLine[b.Frames[0].Line] = b.ID; b.Known != (b.Frames[0].Line == line) {
				t.Errorf("%s is to cover line %d alone: %+v", id, line, b)
			}
		}
		return byLine
	}
	buildWithLineTables(t, dir, source)
	wantKnown(formerOfLine5, 5)
	today := wantKnown(formerOfLine8, 8)
	wantKnown(today[8], 8)
	buildWithLineTables(t, dir, "\n\n"+source)
	wantKnown(today[5], 7)
}

func TestAReleasedBugWithAFormerIDPassesItsHistoryOn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Succeed(t, dir, "tar", "-xzf", released("e4c5222", "line-tables.tar.gz"))
	was := kit.ListedBugs(t, dir, "bugs")
	buildWithLineTables(t, dir, kit.Read(t, kit.Testdata, "two_lines.cpp"))
	kit.Succeed(t, dir, "sanshift", "triage", "p.fuzz", "crashes", "-o", "bugs")
	now := kit.AllOf(kit.ListIn(t, dir, "bugs"))
	if len(was) != 2 || len(now) != 2 {
		t.Fatalf("%+v became %+v", was, now)
	}
	for _, old := range was {
		isHeir := func(b kit.ListedBug) bool {
			return b.ID != old.ID && b.Frames[0].Line == old.Frames[0].Line && b.FirstSeen.Equal(old.FirstSeen)
		}
		if !slices.ContainsFunc(now, isHeir) {
			t.Errorf("%+v has no heir among %+v", old, now)
		}
	}
}
