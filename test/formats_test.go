package test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/profiler"
)

// released names a file that the first release's own code wrote, under scripts/write-release-fixtures.
func released(name string) string { return filepath.Join(testdata, "release1", name) }

// unpackReleased returns a scratch folder with the content of one of those archives.
func unpackReleased(t *testing.T, archive string) string {
	dir := t.TempDir()
	succeed(t, dir, "tar", "-xzf", released(archive))
	return dir
}

// relinked is a new bundle of the release's object, archive and shared library.
func relinked(t *testing.T) string {
	return makeOnce(t, "relinked", `mkdir "$OUT.files"; cd "$OUT.files"; tar -xzf "`+released("compiled.tar.gz")+`"
		sanshift-c++ main.o -L. -larchive -llibrary -o prog
		sanshift build -q prog -o "$OUT"`)
}

// releasedBugs are those of release1/source/main.c that a store finds, by their inputs.
var releasedBugs = map[string]string{
	"h": "heap-buffer-overflow", "s": "stack-buffer-overflow", "g": "global-buffer-overflow", "d": "double-free",
	"u": "heap-use-after-free", "l": "heap-buffer-overflow", "f": "heap-buffer-overflow",
}

// wantFinding checks the bug's name, and that the server goes on with a clean process.
func (s server) wantFinding(input, bug string) {
	s.t.Helper()
	s.wantFindingOf(input, bug)
	s.wantClean(2)
}

func (s server) wantClean(runs int) {
	s.t.Helper()
	for range runs {
		if r := s.want("ok", forksrv.OK); r.ExitCode != 0 || slices.Max(r.Coverage) == 0 {
			s.t.Fatalf("got exit status %d, and edges with at most %d hits", r.ExitCode, slices.Max(r.Coverage))
		}
	}
}

func (s server) wantNoWarning() {
	s.t.Helper()
	if s.warnings.Len() > 0 {
		s.t.Error(s.warnings)
	}
}

func TestAReleasedBundleRunsInEveryStoreAndReset(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"minshadow", "rbtree", "token", "token-lite", "asan"} {
		for _, reset := range []string{"fork", "rewind"} {
			t.Run(store+"/"+reset, func(t *testing.T) {
				s := serve(t, withFile(released("prog.fuzz")), "store="+store, "reset="+reset, "sample_every=4")
				s.wantClean(20)
				rewinds := reset == "rewind" && store != "asan"
				if stats := s.Stats(); string(stats.Store) != store || (stats.Rewound > 0) != rewinds || stats.Accesses == 0 {
					t.Errorf("got %+v", stats)
				}
				s.wantFinding("l", releasedBugs["l"])
				for input := range releasedBugs {
					s.want(input, forksrv.Crash)
					s.wantClean(1)
				}
				s.wantNoWarning()
			})
		}
	}
}

func TestAReleasedBundleHasItsGateAndItsOracle(t *testing.T) {
	t.Parallel()
	s := serve(t, withFile(released("prog.fuzz")), "gate=pattern", "gate_use=always", "gate_audit=0")
	s.wantClean(20)
	if stats := s.Stats(); stats.Checked == 0 || stats.Checked == stats.Executions {
		t.Errorf("got %+v", stats)
	}
	s.wantFinding("h", releasedBugs["h"])
	s.wantFinding("i", "signed-integer-overflow")
	s.wantNoWarning()
}

func TestAReleasedHarnessRunsAsABundleAndBuildsAsAProgram(t *testing.T) {
	t.Parallel()
	dir := unpackReleased(t, "compiled.tar.gz")
	succeed(t, dir, "sanshift", "build", "-q", "--stores", "minshadow", "harness")
	for name, bundle := range map[string]string{"bundle": released("harness.fuzz"), "program": filepath.Join(dir, "harness.fuzz")} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, forksrv.Options{Bundle: bundle})
			s.wantClean(2500) // more than two rounds of its loop
			s.wantFinding("h", "heap-buffer-overflow")
			s.wantFinding("f", "heap-buffer-overflow")
			s.wantFinding("m", "use-of-uninitialized-value")
			s.wantNoWarning()
		})
	}
}

func TestAReleasedBundleNamesAQEMUThatIsTooNew(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	newer := write(t, dir, "qemu", "#!/bin/sh\necho qemu-x86_64 version 9.0.0\n")
	check(t, os.Chmod(newer, 0o755))
	write(t, dir, "crashes/a", "u")
	wantRefusal(t, run(t, dir, "SANSHIFT_QEMU="+newer, "sanshift", "triage", released("binary.fuzz"), "crashes", "--", "@@"), "release 9.0, is too new", "build --binary")
}

func TestAReleasedBundleWithoutSourceRuns(t *testing.T) {
	t.Parallel()
	for _, reset := range []string{"fork", "rewind"} {
		s := serve(t, withFile(released("binary.fuzz")), "reset="+reset)
		s.wantClean(4)
		if stats := s.Stats(); (stats.Rewound > 0) != (reset == "rewind") {
			t.Errorf("%s: got %+v", reset, stats)
		}
		s.wantFinding("u", releasedBugs["u"])
		s.wantNoWarning()
	}
}

func TestTheDoctorPassesAReleasedBundle(t *testing.T) {
	t.Parallel()
	o := succeed(t, "", "sanshift", "doctor", released("prog.fuzz"))
	for _, store := range []string{"minshadow", "rbtree", "token", "token-lite", "asan"} {
		if !regexp.MustCompile(`(?m)^ok +` + store + ` `).MatchString(o.stdout) {
			t.Errorf("%s has not passed: %v", store, o)
		}
	}
}

func TestAReleasedVariantRunsOnceExtracted(t *testing.T) {
	t.Parallel()
	dir := unpackReleased(t, "campaign.tar.gz")
	for _, variant := range []string{"minshadow", "asan"} {
		succeed(t, dir, "sanshift", "extract", released("prog.fuzz"), "--variant", variant, "-o", variant)
		libraries := "LD_LIBRARY_PATH=" + variant + ".libs"
		succeed(t, dir, libraries, "./"+variant, "seeds/ok")
		if o := run(t, dir, libraries, "./"+variant, "crashes/l"); o.status == 0 || !strings.Contains(o.stderr, "ERROR: AddressSanitizer") {
			t.Errorf("%s: %v", variant, o)
		}
	}
}

// eachReleasedProgram tests the release's bundle, and a new one of its compiled files.
func eachReleasedProgram(t *testing.T, test func(t *testing.T, dir, bundle string)) {
	t.Run("bundle", func(t *testing.T) { test(t, unpackReleased(t, "campaign.tar.gz"), released("prog.fuzz")) })
	t.Run("objects", func(t *testing.T) { test(t, unpackReleased(t, "campaign.tar.gz"), relinked(t)) })
}

func TestReleasedCodeGivesItsLines(t *testing.T) {
	t.Parallel()
	eachReleasedProgram(t, func(t *testing.T, dir, bundle string) {
		write(t, dir, "seeds/overflow", "l")
		write(t, dir, "seeds/another", "ok too")
		succeed(t, dir, "sanshift", "cover", bundle, "-i", "seeds", "-o", "cover", "--", "@@")
		for _, want := range []struct {
			file, text string
			inputs     int
		}{{"main.c", "getc(input)", 3}, {"main.c", "descend(0)", 0}, {"archive.cpp", "new int", 3}, {"library.c", "block[at]", 1}, {"library.c", "block[0]", 2}} {
			before, _, _ := strings.Cut(read(t, released("source"), want.file), want.text)
			if got, listed := linesReached(t, filepath.Join(dir, "cover"), "/"+want.file)[strings.Count(before, "\n")+1]; !listed || got != want.inputs {
				t.Errorf("got %d (listed: %v), want %+v", got, listed, want)
			}
		}
	})
}

func TestReleasedObjectsAreCheckedInEveryStore(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"minshadow", "rbtree", "token", "token-lite", "asan"} {
		s := serve(t, withFile(relinked(t)), "store="+store)
		for input := range releasedBugs {
			s.want(input, forksrv.Crash)
			s.wantClean(1)
		}
		s.wantNoWarning()
	}
}

// bugNames gives the type and the functions of each bug, by its id.
func bugNames(bugs []listedBug) map[string]string {
	names := map[string]string{}
	for _, b := range bugs {
		names[b.ID] = b.Type
		for _, frame := range b.Frames {
			names[b.ID] += " " + frame.Function
		}
	}
	return names
}

// wantFields checks that today's JSON has each field of the release's, with the same type.
func wantFields(t *testing.T, path string, old, current any) {
	t.Helper()
	if reflect.TypeOf(old) != reflect.TypeOf(current) {
		t.Errorf("%s was %#v, and is %#v", path, old, current)
		return
	}
	switch old := old.(type) {
	case map[string]any:
		for key, value := range old {
			wantFields(t, path+"."+key, value, current.(map[string]any)[key])
		}
	case []any:
		for i, item := range current.([]any)[:min(len(old), len(current.([]any)))] {
			wantFields(t, path+"[]", old[i], item)
		}
	}
}

func jsonObject(t *testing.T, text string) (object map[string]any) {
	t.Helper()
	check(t, json.Unmarshal([]byte(text), &object))
	return object
}

func TestBugsKeepTheirReleasedIDs(t *testing.T) {
	t.Parallel()
	eachReleasedProgram(t, func(t *testing.T, dir, bundle string) {
		succeed(t, dir, "sanshift", "triage", bundle, "crashes", "-o", "bugs", "--known", released("bugs.txt"), "--", "@@")
		bugs := listedBugs(t, dir, "bugs")
		if got, want := bugNames(bugs), bugNames(listedBugs(t, released("."))); !maps.Equal(got, want) {
			t.Errorf("got %q\nwant %q", got, want)
		}
		if slices.ContainsFunc(bugs, func(b listedBug) bool { return !b.Known }) {
			t.Errorf("not all are known: %+v", bugs)
		}
		byID := func(text string) map[string]any {
			list := jsonObject(t, text)
			slices.SortFunc(list["bugs"].([]any), func(a, b any) int {
				return strings.Compare(a.(map[string]any)["id"].(string), b.(map[string]any)["id"].(string))
			})
			return list
		}
		wantFields(t, "bugs.json", byID(read(t, released("bugs.json"))), byID(read(t, dir, "bugs/bugs.json")))
	})
}

// savedInputs returns the contents of the inputs that afl-fuzz has saved in the folders that match.
func savedInputs(t *testing.T, pattern ...string) (inputs []string) {
	paths, _ := filepath.Glob(filepath.Join(append(pattern, "id*")...))
	for _, path := range paths {
		inputs = append(inputs, read(t, path))
	}
	return inputs
}

func TestAReleasedCampaignResumes(t *testing.T) {
	t.Parallel()
	dir, old := unpackReleased(t, "campaign.tar.gz"), unpackReleased(t, "campaign.tar.gz")
	succeed(t, dir, fuzzLine(relinked(t), "-j", "2", "-s", "1", "-E", "500", "--known", released("bugs.txt"))...)
	for _, folders := range []string{"out/main/queue", "out/*/crashes*"} {
		before, after := savedInputs(t, old, folders), savedInputs(t, dir, folders)
		if len(before) == 0 || slices.ContainsFunc(before, func(input string) bool { return !slices.Contains(after, input) }) {
			t.Errorf("%s held %q, and holds %q", folders, before, after)
		}
	}
	if log := read(t, dir, "out/main.log"); !strings.Contains(log, "Resuming") {
		t.Error(log)
	}
	if staged := savedInputs(t, dir, "out/seeds/queue"); len(staged) != 1 {
		t.Errorf("the seed is now offered as %q", staged)
	}
	bugs := bugNames(listedBugs(t, dir, "out/bugs"))
	for id, name := range bugNames(listedBugs(t, old, "out/bugs")) {
		if bugs[id] != name {
			t.Errorf("%s %s is not among %q", id, name, bugs)
		}
	}
}

func TestAReleasedConfigTakesEffect(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"best.yaml", "best.toml", "best.json"} {
		o, samples := withFile(released("prog.fuzz")), 0
		o.OnSample = func(forksrv.Stats) { samples++ }
		s := serve(t, o, "config="+released(name))
		s.wantClean(12)
		if stats := s.Stats(); stats.Choice != (profiler.Choice{Store: profiler.RBTree, Reset: profiler.Fork, HeapGiB: 4}) || samples < 4 {
			t.Errorf("%s: got %d samples, and %+v", name, samples, stats)
		}
	}
}

func TestAReleasedTraceIsReadWhole(t *testing.T) {
	t.Parallel()
	lines := readTrace(t, released("trace.jsonl"))
	for i, text := range slices.Collect(strings.Lines(read(t, released("trace.jsonl")))) {
		again, err := json.Marshal(lines[i])
		check(t, err)
		got := jsonObject(t, string(again))
		for key, want := range jsonObject(t, text) {
			if got[key] != want {
				t.Errorf("line %d: %s was %v, and is read as %v", i+1, key, want, got[key])
			}
		}
	}
	if len(lines) < 2 || lines[len(lines)-1].Executions == 0 {
		t.Errorf("got %+v", lines)
	}
}

func TestAReleasedTraceIsCarriedOn(t *testing.T) {
	t.Parallel()
	old := read(t, released("trace.jsonl"))
	path := write(t, t.TempDir(), "trace.jsonl", old)
	s := serve(t, withFile(released("prog.fuzz")), "trace="+path)
	s.wantClean(3)
	check(t, s.Close())
	added, kept := strings.CutPrefix(read(t, path), old)
	if !kept || added == "" {
		t.Fatalf("the trace is now:\n%s", read(t, path))
	}
	last := func(trace string) map[string]any {
		lines := slices.Collect(strings.Lines(trace))
		return jsonObject(t, lines[len(lines)-1])
	}
	wantFields(t, "the last line", last(old), last(added))
}
