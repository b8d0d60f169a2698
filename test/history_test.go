package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestABugIsNewThenOpenThenFixedThenRegressed(t *testing.T) {
	t.Parallel()
	dir, broken, fixed := t.TempDir(), hardSecrets(t, "-DOLD"), hardSecrets(t, "-DFIXED")
	found := time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)
	check(t, os.Chtimes(write(t, dir, "crashes/amber", key+"amber"), found, found))
	write(t, dir, "crashes/flaky", "nothing")
	triage := func(bundle string) (bugList, string) {
		o := succeed(t, dir, "sanshift", "triage", bundle, "crashes", "-o", "bugs", "--", "@@")
		return listIn(t, dir, "bugs"), o.stdout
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
		if _, err := os.Stat(filepath.Dir(first.Input)); err == nil || read(t, dir, "bugs/fixed", first.ID, "input") != key+"amber" || !strings.Contains(text, "# fixed: "+first.ID) {
			t.Errorf("its folder has not moved, or it is not named: %s", text)
		}
	}
	// A list that is copied into the known bugs hides no regression.
	succeed(t, dir, "cp", "bugs/bugs.txt", "known")
	o := run(t, dir, "sanshift", "triage", broken, "crashes", "-o", "bugs", "--known", "known", "--", "@@")
	if list = listIn(t, dir, "bugs"); o.status.ExitStatus() != 3 || list.Bugs[0].State != "regressed" || list.Bugs[0].Since != began || list.Bugs[0].Input != first.Input || len(list.Fixed) != 0 {
		t.Errorf("got %+v, %v", list, o)
	}

	write(t, dir, "bugs/bugs.json", `{"version": 1, "bugs": [{"id": "../../x"}]}`)
	if o := succeed(t, dir, "sanshift", "triage", broken, "crashes", "-o", "bugs", "--", "@@"); !strings.Contains(o.stderr, "bugs.json.damaged") {
		t.Error(o)
	}
}

func TestALeakIsNotFixedByNotLooking(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "crashes/any", "x")
	write(t, dir, "p.c", "#include <stdio.h>\n#include <stdlib.h>\nvoid *volatile p; int main(void) { p = malloc(SIZE); p = 0; return !getchar(); }")
	shell(t, dir, `for size in 5 6; do sanshift-cc -g -DSIZE=$size p.c -o p$size; sanshift build -q --stores minshadow p$size; done
		sanshift triage p5.fuzz crashes -o bugs --detect-leaks; sanshift triage p6.fuzz crashes -o bugs`)
	if list := listIn(t, dir, "bugs"); len(list.Fixed) != 0 || len(list.Earlier) != 1 || list.Earlier[0].State != "open" {
		t.Errorf("got %+v", list)
	}
}

func TestOneFaultIsOneEntry(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), bundleOf(t, "faults", "sanshift-cc -O1 -g faults.c")
	for _, input := range "abcdefgh" {
		write(t, dir, "crashes/"+string(input), string(input))
	}
	o := succeed(t, dir, "sanshift", "triage", bundle, "crashes", "-o", "bugs")
	ids, entries := map[string]string{}, map[string]string{}
	for _, b := range listedBugs(t, dir, "bugs") {
		input := filepath.Base(b.Crashes[0])
		if ids[input], entries[input] = b.ID, b.VariantOf; b.VariantOf == "" {
			entries[input] = b.ID
		} else if !strings.Contains(o.stdout, "\n    "+b.ID+" "+b.Type) {
			t.Errorf("%s is under no other: %v", b.ID, o)
		}
	}
	if len(ids) != 8 || entries["a"] != entries["b"] || entries["c"] != entries["d"] || !strings.Contains(o.stdout, "# bugs: 6;") {
		t.Errorf("got %v: %v", entries, o)
	}
	// An id covers its line. It does not cover another use of its object, which may be another fault.
	for known, want := range map[string]string{"b": "not known: 5", "c": "not known: 6", "cd": "not known: 5", "adcefgh": "not known: 0"} {
		text := ""
		for _, input := range known {
			text += ids[string(input)] + "\n"
		}
		if o := run(t, dir, "sanshift", "triage", bundle, "crashes", "-o", "bugs", "--known", write(t, dir, "known", text)); !strings.Contains(o.stdout, want) || (o.status == 0) != (want == "not known: 0") {
			t.Errorf("with %s known: %v", known, o)
		}
	}
}

func TestABugsFolderCanBeHandedOn(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"--", "@@"}, nil} {
		dir, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "a gift")
		write(t, dir, "crashes/a", "first")
		succeed(t, dir, "cp", bugsBundle(t), "mine.fuzz")
		succeed(t, dir, append([]string{"sanshift", "triage", "mine.fuzz", "crashes", "-o", "bugs"}, args...)...)
		succeed(t, dir, "cp", "-r", "bugs/772b2e05", elsewhere)
		check(t, os.RemoveAll(dir))
		lines := strings.Split(strings.TrimSpace(read(t, elsewhere, "report.txt")), "\n")
		line := lines[len(lines)-1]
		if wantBug(t, run(t, elsewhere, "sh", "-c", line), "heap-buffer-overflow"); strings.Contains(strings.ReplaceAll(line, " ./", " "), "/") {
			t.Error(line)
		}
	}
}

func TestHangsAndWantsOfMemoryAreFindings(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), bundleOf(t, "stalls-listed", "sanshift-cc -O1 -g -pthread stalls.c")
	write(t, dir, "out/default/plot_data", "")
	write(t, dir, "out/default/hangs/id:000000", "spin")
	write(t, dir, "out/default/hangs/id:000001", "nothing of the kind")
	write(t, dir, "out/default/out-of-memory/1,out-of-memory", "hoard")
	line := []string{"sanshift", "triage", bundle, "out", "-o", "bugs", "--timeout-ms", "300", "--rss-limit-mb", "100"}
	o := succeed(t, dir, append(line, "--known", write(t, dir, "known", ""))...)
	list := listIn(t, dir, "bugs")
	if len(list.Bugs) != 0 || topsOf(list.Stalls) != "much spin" || !strings.Contains(o.stdout, " timeout in spin ") || !strings.Contains(o.stdout, " out-of-memory in much ") || strings.Contains(o.stderr, "no input crashes") {
		t.Fatalf("got %+v, %v", list, o)
	}
	if o := run(t, dir, append(line, "--fail-on", "Hangs")...); o.status.ExitStatus() != 3 || !strings.Contains(o.stdout, "not known: 1;") {
		t.Error(o)
	}
	succeed(t, dir, append(line, "--fail-on", "hangs,out-of-memory", "--known", write(t, dir, "known", read(t, dir, "bugs/bugs.txt")))...)
	wantRefusal(t, run(t, dir, append(line, "--fail-on", "all")...), "--fail-on", "hangs")
}

func TestACampaignListsAHangAndBoundsItsCrashes(t *testing.T) {
	t.Parallel()
	s := inFolder(t)
	worker := s.start("out", hardSecrets(t, "-DOLD"), []string{"junk"}, "--fail-on", "hangs", "--known", write(t, s.dir, "known", ""))
	eventually(t, "it fuzzed", func() bool { return s.status().Executions > 0 })
	for i := range 70 {
		write(t, s.dir, fmt.Sprint("out/main/crashes/id:9", i), key+"amber")
	}
	write(t, s.dir, "out/main/hangs/id:9", key+"spin")
	write(t, s.dir, "out/main/unrepeated/1,unrepeated", "crashed once")
	s.awaitSaying("out", "timeout in spin")
	code, list := s.stop(worker), listIn(t, s.dir, "out/bugs")
	if kept, _ := filepath.Glob(filepath.Join(s.dir, "out/main/crashes/id*")); code != 3 || len(kept) != 50 || len(list.Bugs[0].Crashes) != 50 || topsOf(s.status().Stalls) != "spin" {
		t.Errorf("it ended with %d, and kept %d: %+v", code, len(kept), list)
	}
	succeed(t, s.dir, "sanshift", "triage", hardSecrets(t, "-DOLD"), s.url, "-o", "bugs", "--", "@@")
	if list := listIn(t, s.dir, "bugs"); len(list.Unrepeated) != 1 || read(t, s.dir, list.Unrepeated[0]) != "crashed once" || len(list.Stalls) != 1 {
		t.Errorf("got %+v", list)
	}
}
