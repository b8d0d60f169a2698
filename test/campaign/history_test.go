package campaign

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/test/kit"
)

func TestABugIsNewThenOpenThenFixedThenRegressed(t *testing.T) {
	t.Parallel()
	dir, broken, fixed := t.TempDir(), hardSecrets(t, "-DOLD"), hardSecrets(t, "-DFIXED")
	found := time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)
	kit.Check(t, os.Chtimes(kit.Write(t, dir, "crashes/amber", kit.Key+"amber"), found, found))
	kit.Write(t, dir, "crashes/flaky", "nothing")
	triage := func(bundle string) (kit.BugList, string) {
		o := kit.Succeed(t, dir, "sanshift", "triage", bundle, "crashes", "-o", "bugs", "--", "@@")
		return kit.ListIn(t, dir, "bugs"), o.Stdout
	}
	list, _ := triage(broken)
	first, began := list.Bugs[0], list.Build
	if first.State != "new" || first.Since != began || first.Access != "WRITE" || first.Size != 1 || !first.FirstSeen.Equal(found) {
		t.Errorf("got %+v", first)
	}
	if list, _ = triage(broken); list.Bugs[0].State != "open" || !list.Bugs[0].LastSeen.Equal(found) {
		t.Errorf("got %+v", list)
	}
	for range 2 {
		list, text := triage(fixed)
		if len(list.Bugs) != 0 || len(list.Fixed) != 1 || list.Fixed[0].Since != list.Build || len(list.Fixed[0].Crashes) != 1 || len(list.Unrepeated) != 1 || !strings.Contains(text, "\n# bugs: 0") {
			t.Fatalf("got %+v", list)
		}
		if _, err := os.Stat(filepath.Dir(first.Input)); err == nil || kit.Read(t, dir, "bugs/fixed", first.ID, "input") != kit.Key+"amber" || !strings.Contains(text, "# fixed: "+first.ID) {
			t.Errorf("its folder has not moved, or it is not named: %s", text)
		}
	}
	// A list that is copied into the known bugs hides no regression.
	kit.Succeed(t, dir, "cp", "bugs/bugs.txt", "known")
	o := kit.Run(t, dir, "sanshift", "triage", broken, "crashes", "-o", "bugs", "--known", "known", "--", "@@")
	if list = kit.ListIn(t, dir, "bugs"); o.Status.ExitStatus() != 3 || list.Bugs[0].State != "regressed" || list.Bugs[0].Since != began || list.Bugs[0].Input != first.Input || len(list.Fixed) != 0 {
		t.Errorf("got %+v, %v", list, o)
	}

	kit.Write(t, dir, "bugs/bugs.json", `{"version": 1, "bugs": [{"id": "../../x"}]}`)
	if o := kit.Succeed(t, dir, "sanshift", "triage", broken, "crashes", "-o", "bugs", "--", "@@"); !strings.Contains(o.Stderr, "bugs.json.damaged") {
		t.Error(o)
	}
}

func TestALeakIsNotFixedByNotLooking(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "crashes/any", "x")
	kit.Write(t, dir, "p.c", "#include <stdio.h>\n#include <stdlib.h>\nvoid *volatile p; int main(void) { p = malloc(SIZE); p = 0; return !getchar(); }")
	kit.Shell(t, dir, `for size in 5 6; do sanshift-cc -g -DSIZE=$size p.c -o p$size; sanshift build -q --stores minshadow p$size; done
		sanshift triage p5.fuzz crashes -o bugs --detect-leaks; sanshift triage p6.fuzz crashes -o bugs`)
	if list := kit.ListIn(t, dir, "bugs"); len(list.Fixed) != 0 || len(list.Earlier) != 1 || list.Earlier[0].State != "open" {
		t.Errorf("got %+v", list)
	}
}

func TestOneFaultIsOneEntry(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), kit.BundleOf(t, "faults", "sanshift-cc -O1 -g faults.c")
	for _, input := range "abcdefghijkl" {
		kit.Write(t, dir, "crashes/"+string(input), string(input))
	}
	o := kit.Succeed(t, dir, "sanshift", "triage", bundle, "crashes", "-o", "bugs", "--detect-leaks")
	ids, entries := map[string]string{}, map[string]string{}
	for _, b := range kit.ListedBugs(t, dir, "bugs") {
		input := filepath.Base(b.Crashes[0])
		ids[input], entries[input] = b.ID, b.VariantOf
		if b.VariantOf == "" {
			entries[input] = b.ID
		} else if !strings.Contains(o.Stdout, "\n    "+b.ID+" "+b.Type) {
			t.Errorf("%s is under no other: %v", b.ID, o)
		}
	}
	if len(ids) != 12 || entries["a"] != entries["b"] || entries["c"] != entries["d"] || !strings.Contains(o.Stdout, "# bugs: 10;") {
		t.Errorf("got %v: %v", entries, o)
	}
	var levels []string
	for _, level := range regexp.MustCompile(`"level": "(\w+)",\s+"locations"`).FindAllStringSubmatch(kit.Read(t, dir, "bugs/bugs.sarif"), -1) {
		levels = append(levels, level[1])
	}
	kinds := ""
	for _, b := range kit.ListedBugs(t, dir, "bugs") {
		kinds += map[string]string{"WRITE": "w", "READ": "r"}[b.Access] + map[string]string{"ABRT": "a", "memory-leak": "l"}[b.Type]
	}
	if !regexp.MustCompile(`^w+r+aal$`).MatchString(kinds) || strings.Join(slices.Compact(levels), " ") != "error note" {
		t.Errorf("got the order %s, and the levels %q", kinds, levels)
	}
	// An id covers its line. It does not cover another use of its object.
	for known, want := range map[string]string{"b": "not known: 9", "c": "not known: 10", "cd": "not known: 9", "adcefghijkl": "not known: 0"} {
		text := ""
		for _, input := range known {
			text += ids[string(input)] + "\n"
		}
		if o := kit.Run(t, dir, "sanshift", "triage", bundle, "crashes", "-o", "bugs", "--detect-leaks", "--known", kit.Write(t, dir, "known", text)); !strings.Contains(o.Stdout, want) || (o.Status == 0) != (want == "not known: 0") {
			t.Errorf("with %s known: %v", known, o)
		}
	}
}

func TestABugsFolderCanBeHandedOn(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"--", "@@"}, nil} {
		dir, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "a gift")
		kit.Write(t, dir, "crashes/a", "first")
		kit.Succeed(t, dir, append([]string{"sanshift", "triage", kit.BugsBundle(t), "crashes", "-o", "bugs"}, args...)...)
		kit.Succeed(t, dir, "cp", "-r", "bugs/772b2e05", elsewhere)
		kit.Check(t, os.RemoveAll(dir))
		text := kit.Read(t, elsewhere, "report.txt")
		if len(kit.FilesBelow(t, elsewhere)) != 2 || !regexp.MustCompile(`(?m)^> +\d+ \| .*// first overflow$`).MatchString(text) || !strings.Contains(text, "allocated in main") {
			t.Errorf("got %q in %v", text, kit.FilesNamed(t, elsewhere, "*"))
		}
		lines := strings.Split(strings.TrimSpace(text), "\n")
		flags, line := lines[len(lines)-3], lines[len(lines)-1]
		kit.Shell(t, elsewhere, fmt.Sprintf("clang -w %s %s/bugs.c -o %s", flags, kit.Testdata, regexp.MustCompile(` \./\S+`).FindString(line)))
		kit.WantBug(t, kit.Run(t, elsewhere, "sh", "-c", line), "heap-buffer-overflow")
		if strings.Contains(strings.ReplaceAll(line, " ./", " "), "/") {
			t.Error(line)
		}
	}
}

func TestHangsAndWantsOfMemoryAreFindings(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), kit.BundleOf(t, "stalls-listed", "sanshift-cc -O1 -g -pthread stalls.c")
	kit.Write(t, dir, "out/default/plot_data", "")
	kit.Write(t, dir, "out/default/hangs/id:000000", "spin")
	kit.Write(t, dir, "out/default/hangs/id:000001", "nothing of the kind")
	kit.Write(t, dir, "out/default/out-of-memory/1,out-of-memory", "hoard")
	line := []string{"sanshift", "triage", bundle, "out", "-o", "bugs", "--timeout-ms", "300", "--rss-limit-mb", "100"}
	o := kit.Succeed(t, dir, append(line, "--known", kit.Write(t, dir, "known", ""))...)
	list := kit.ListIn(t, dir, "bugs")
	if len(list.Bugs) != 0 || kit.TopsOf(list.Stalls) != "much spin" || !strings.Contains(o.Stdout, " timeout in spin ") || !strings.Contains(o.Stdout, " out-of-memory in much ") || strings.Contains(o.Stderr, "no input crashes") {
		t.Fatalf("got %+v, %v", list, o)
	}
	if o := kit.Run(t, dir, append(line, "--fail-on", "Hangs")...); o.Status.ExitStatus() != 3 || !strings.Contains(o.Stdout, "not known: 1;") {
		t.Error(o)
	}
	kit.Succeed(t, dir, append(line, "--fail-on", "hangs,out-of-memory", "--known", kit.Write(t, dir, "known", kit.Read(t, dir, "bugs/bugs.txt")))...)
	kit.WantRefusal(t, kit.Run(t, dir, append(line, "--fail-on", "all")...), "--fail-on", "hangs")
}

func TestACampaignListsAHangAndBoundsItsCrashes(t *testing.T) {
	t.Parallel()
	s := inFolder(t)
	worker := s.Start("out", hardSecrets(t, "-DOLD"), []string{"junk"}, "--fail-on", "hangs", "--known", kit.Write(t, s.Dir, "known", ""))
	kit.Eventually(t, "it fuzzed", func() bool { return s.Status().Executions > 0 })
	for i := range 70 {
		kit.Write(t, s.Dir, fmt.Sprint("out/main/crashes/id:9", i), kit.Key+"amber")
	}
	kit.Write(t, s.Dir, "out/main/hangs/id:9", kit.Key+"spin")
	kit.Write(t, s.Dir, "out/main/unrepeated/1,unrepeated", "crashed once")
	s.AwaitSaying("out", "timeout in spin")
	code, list := s.Stop(worker), kit.ListIn(t, s.Dir, "out/bugs")
	if kept, _ := filepath.Glob(filepath.Join(s.Dir, "out/main/crashes/id*")); code != 3 || len(kept) != 50 || len(list.Bugs[0].Crashes) != 50 || kit.TopsOf(s.Status().Stalls) != "spin" {
		t.Errorf("it ended with %d, and kept %d: %+v", code, len(kept), list)
	}
	kit.Succeed(t, s.Dir, "sanshift", "triage", hardSecrets(t, "-DOLD"), s.URL, "-o", "bugs", "--", "@@")
	if list := kit.ListIn(t, s.Dir, "bugs"); len(list.Unrepeated) != 1 || kit.Read(t, s.Dir, list.Unrepeated[0]) != "crashed once" || len(list.Stalls) != 1 {
		t.Errorf("got %+v", list)
	}
}
