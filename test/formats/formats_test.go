package formats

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
	"github.com/sanshift/sanshift/test/kit"
)

// releases name the folders of testdata whose files a release's own code wrote, under scripts/write-stored-fixtures.
var releases = []string{"release1", "e4c5222"}

func released(release, name string) string { return filepath.Join(kit.Testdata, release, name) }

// unpackReleased returns a scratch folder with a release's campaigns.
func unpackReleased(t *testing.T, release string) string {
	dir := t.TempDir()
	kit.Succeed(t, dir, "tar", "-xzf", released(release, "campaign.tar.gz"))
	return dir
}

// storedProgram is today's bundle of a program that those files are about: prog, or harness. The flag is that of their build script.
func storedProgram(t *testing.T, name, flag string) string {
	folder := kit.MakeOnce(t, "stored"+flag, `build=$PWD/stored-programs/build; mkdir "$OUT"; cd "$OUT"; "$build" `+flag+`
		sanshift build -q --stores rbtree prog; sanshift build -q --stores minshadow harness`)
	return filepath.Join(folder, name+".fuzz")
}

// bugNames gives the type and the functions of each bug, by its id.
func bugNames(bugs []kit.ListedBug) map[string]string {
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
			if key != "variant_of" { // each release works out the entries anew
				wantFields(t, path+"."+key, value, current.(map[string]any)[key])
			}
		}
	case []any:
		for i, item := range current.([]any)[:min(len(old), len(current.([]any)))] {
			wantFields(t, path+"[]", old[i], item)
		}
	}
}

func jsonObject(t *testing.T, text string) (object map[string]any) {
	t.Helper()
	kit.Check(t, json.Unmarshal([]byte(text), &object))
	return object
}

// wantWhole checks that each bug of an earlier list is in a later one, as the same bug with the same past.
func wantWhole(t *testing.T, old, now []kit.ListedBug) {
	t.Helper()
	for _, was := range old {
		at := slices.IndexFunc(now, func(b kit.ListedBug) bool { return b.ID == was.ID })
		if at < 0 || now[at].Type != was.Type || (now[at].State == "fixed") != (was.State == "fixed") || (!was.FirstSeen.IsZero() && now[at].FirstSeen.After(was.FirstSeen)) {
			t.Errorf("%+v is not among %+v", was, now)
		}
	}
	if len(old) == 0 {
		t.Error("the earlier list is empty")
	}
}

// filesLike reads the files whose paths begin as a pattern does.
func filesLike(t *testing.T, dir, pattern string) (contents []string) {
	for _, path := range kit.FilesNamed(t, dir+"/"+pattern+"*") {
		contents = append(contents, kit.Read(t, path))
	}
	return contents
}

func wantInputsKept(t *testing.T, old, now string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		before, after := filesLike(t, old, pattern), filesLike(t, now, pattern)
		if len(before) == 0 || slices.ContainsFunc(before, func(input string) bool { return !slices.Contains(after, input) }) {
			t.Errorf("%s held %q, and holds %q", pattern, before, after)
		}
	}
}

func TestBugsKeepTheirReleasedIDs(t *testing.T) {
	t.Parallel()
	dir := unpackReleased(t, "release1")
	kit.Succeed(t, dir, "sanshift", "triage", storedProgram(t, "prog", ""), "crashes", "-o", "bugs", "--known", released("release1", "bugs.txt"), "--", "@@")
	bugs := kit.ListedBugs(t, dir, "bugs")
	if got, want := bugNames(bugs), bugNames(kit.ListedBugs(t, kit.Testdata, "release1")); !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	if slices.ContainsFunc(bugs, func(b kit.ListedBug) bool { return !b.Known }) {
		t.Errorf("not all are known: %+v", bugs)
	}
	wantFields(t, "bugs.json", sortedByID(t, kit.Read(t, released("release1", "bugs.json"))), sortedByID(t, kit.Read(t, dir, "bugs/bugs.json")))
}

func sortedByID(t *testing.T, text string) map[string]any {
	list := jsonObject(t, text)
	slices.SortFunc(list["bugs"].([]any), func(a, b any) int {
		return strings.Compare(a.(map[string]any)["id"].(string), b.(map[string]any)["id"].(string))
	})
	return list
}

func TestAReleasedListOpensWholeAndKnowsItsCommand(t *testing.T) {
	t.Parallel()
	dir, old, bundle := unpackReleased(t, "e4c5222"), unpackReleased(t, "e4c5222"), storedProgram(t, "prog", "--fixed")
	kit.Check(t, os.Mkdir(filepath.Join(dir, "none"), 0o755))
	kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "triage", bundle, "none", "-o", "bugs", "--", "@@"), "`-- --quiet @@`", "--accept-change")
	kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "triage", kit.Counts(t), "none", "-o", "bugs", "--", "--quiet", "@@"), "its program is prog")
	kit.Succeed(t, dir, "sanshift", "triage", bundle, "none", "-o", "bugs", "--known", filepath.Join(old, "bugs/bugs.txt"), "--", "--quiet", "@@")
	was, now := kit.ListIn(t, old, "bugs"), kit.ListIn(t, dir, "bugs")
	wantWhole(t, kit.AllOf(was), kit.AllOf(now))
	if len(now.Bugs) != len(was.Bugs) || len(now.Fixed) != 1 {
		t.Errorf("got %+v", now)
	}
	wantFields(t, "bugs.json", sortedByID(t, kit.Read(t, old, "bugs/bugs.json")), sortedByID(t, kit.Read(t, dir, "bugs/bugs.json")))
	kit.Succeed(t, dir, "sanshift", "triage", storedProgram(t, "prog", ""), "none", "-o", "bugs", "--", "--quiet", "@@")
	if text := kit.Read(t, dir, "bugs/bugs.txt"); !regexp.MustCompile(was.Fixed[0].ID + `.*\n? *#.* regressed in`).MatchString(text) {
		t.Error(text)
	}
}

func TestAReleasedCampaignResumes(t *testing.T) {
	t.Parallel()
	for release, c := range map[string]struct{ flag, args string }{"release1": {"", "@@"}, "e4c5222": {"--fixed", "--quiet @@"}} {
		t.Run(release, func(t *testing.T) {
			dir, old := unpackReleased(t, release), unpackReleased(t, release)
			// The folder has the bundle that its release built.
			kit.Succeed(t, dir, "cp", released("release1", "prog.fuzz"), "out/prog.fuzz")
			program := strings.TrimSuffix(storedProgram(t, "prog", c.flag), ".fuzz")
			fuzz := []string{"sanshift", "fuzz", program, "-i", "seeds", "-o", "out", "-j", "2", "-s", "1", "-E", "500", "--known", released("release1", "bugs.txt"), "--"}
			kit.WantWords(t, kit.Run(t, dir, append(fuzz, "--other", "@@")...), 1, "out belongs to another command", c.args)
			kit.Succeed(t, dir, append(fuzz, strings.Fields(c.args)...)...)
			wantInputsKept(t, old, dir, "out/main/queue/id", "out/secondary1/queue/id", "out/*/crashes*/id", "out/seeds/queue/id")
			if log := kit.Read(t, dir, "out/main.log"); !strings.Contains(log, "Resuming") {
				t.Error(log)
			}
			wantWhole(t, kit.AllOf(kit.ListIn(t, old, "out/bugs")), kit.AllOf(kit.ListIn(t, dir, "out/bugs")))
			kit.Succeed(t, "", "sanshift", "triage", filepath.Join(dir, "out"))
		})
	}
}

func TestAReleasedCampaignGivesItsArgumentsAndItsStatus(t *testing.T) {
	t.Parallel()
	dir := unpackReleased(t, "e4c5222")
	kit.WantPhrases(t, kit.Succeed(t, dir, "sanshift", "status", "out").Stdout, "prog: 0 of 1 workers running", "bugs: 10; hangs and out of memory: 0; fixed: 1")
	o := kit.Succeed(t, dir, "sanshift", "triage", storedProgram(t, "prog", "--fixed"), "out", "-o", "again")
	kit.WantPhrases(t, o.Stdout, "# bugs: 10;", "prog.fuzz --quiet ")
}

func TestAReleasedLibFuzzerCampaignResumes(t *testing.T) {
	t.Parallel()
	dir, old := unpackReleased(t, "e4c5222"), unpackReleased(t, "e4c5222")
	fuzz := []string{"--engine", "libfuzzer", "-i", "seeds", "-o", "harness-out", "--known", filepath.Join(old, "harness-out/bugs/bugs.txt"), "--time", "3"}
	kit.WantWords(t, kit.Run(t, dir, append([]string{"sanshift", "fuzz", kit.DropIn(t)}, fuzz...)...), 1, "its program is harness")
	kit.Succeed(t, dir, append([]string{"sanshift", "fuzz", storedProgram(t, "harness", "")}, fuzz...)...)
	wantInputsKept(t, old, dir, "harness-out/libfuzzer/queue/", "harness-out/libfuzzer/crashes/")
	wantWhole(t, kit.AllOf(kit.ListIn(t, old, "harness-out/bugs")), kit.ListedBugs(t, dir, "harness-out/bugs"))
}

func TestAReleasedSharedCampaignOpensWholeAndTakesAWorker(t *testing.T) {
	t.Parallel()
	dir, bundle := unpackReleased(t, "e4c5222"), storedProgram(t, "prog", "--fixed")
	s, was := kit.Sharing{T: t, Dir: dir, URL: "shared"}, kit.ListIn(t, dir, "out/bugs")
	before := s.Status()
	if len(before.Bugs) != 10 || len(before.Fixed) != 1 || before.Executions != 37309 {
		t.Fatalf("got %+v", before)
	}
	kit.Succeed(t, dir, "sanshift", "triage", bundle, "shared", "-o", "again", "--", "--quiet", "@@")
	wantWhole(t, kit.AllOf(was), kit.AllOf(kit.ListIn(t, dir, "again")))
	kit.Succeed(t, dir, "sanshift", "corpus", "merge", bundle, "shared", "-o", "merged", "--", "--quiet", "@@")
	if merged := kit.InputsBelow(t, dir, "merged"); len(merged) < 2 {
		t.Errorf("got %q", merged)
	}

	worker := []string{"-o", "new", "--sync", "shared", "--time", "3", "--"}
	kit.WantRefusal(t, kit.Run(t, dir, slices.Concat([]string{"sanshift", "fuzz", kit.Counts(t)}, worker, []string{"@@"})...), "its program is prog")
	kit.WantWords(t, kit.Run(t, dir, slices.Concat([]string{"sanshift", "fuzz", bundle}, worker, []string{"--quiet", "@@"})...), 3)
	kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "triage", bundle, "shared", "-o", "other", "--", "@@"), "`-- --quiet @@`")
	if after := s.Status(); len(after.Bugs) != 10 || len(after.Fixed) != 1 || after.Executions <= before.Executions {
		t.Errorf("got %+v", after)
	}
}

func TestAReleasedBundleIsToBeBuiltAgain(t *testing.T) {
	t.Parallel()
	dir := unpackReleased(t, "release1")
	for _, name := range []string{"prog.fuzz", "harness.fuzz", "binary.fuzz"} {
		kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "triage", released("release1", name), "crashes", "--", "@@"), "another release", "sanshift build")
		kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "fuzz", released("release1", name), "-i", "seeds", "-o", "new", "--", "@@"), "another release", "sanshift build")
	}
	kit.Succeed(t, dir, "tar", "-xzf", released("release1", "compiled.tar.gz"))
	kit.WantWords(t, kit.Run(t, dir, "sanshift-c++", "main.o", "-L.", "-larchive", "-llibrary", "-o", "prog"), 125, "compile it again")
}

func TestAReleasedConfigTakesEffect(t *testing.T) {
	t.Parallel()
	for _, release := range releases {
		for _, name := range []string{"best.yaml", "best.toml", "best.json"} {
			o, samples := kit.WithFile(storedProgram(t, "prog", "")), 0
			o.OnSample = func(forksrv.Stats) { samples++ }
			s := kit.Serve(t, o, "config="+released(release, name))
			s.WantClean(12)
			if stats := s.Stats(); stats.Choice != (profiler.Choice{Store: profiler.RBTree, Reset: profiler.Fork, HeapGiB: 4}) || samples < 4 {
				t.Errorf("%s/%s: got %d samples, and %+v", release, name, samples, stats)
			}
		}
	}
}

func TestAReleasedTraceIsReadWhole(t *testing.T) {
	t.Parallel()
	for _, release := range releases {
		lines := kit.ReadTrace(t, released(release, "trace.jsonl"))
		for i, text := range slices.Collect(strings.Lines(kit.Read(t, released(release, "trace.jsonl")))) {
			again, err := json.Marshal(lines[i])
			kit.Check(t, err)
			got := jsonObject(t, string(again))
			for key, want := range jsonObject(t, text) {
				if got[key] != want {
					t.Errorf("%s, line %d: %s was %v, and is read as %v", release, i+1, key, want, got[key])
				}
			}
		}
		if len(lines) < 2 || lines[len(lines)-1].Executions == 0 {
			t.Errorf("%s: got %+v", release, lines)
		}
	}
}

func TestAReleasedTraceIsCarriedOn(t *testing.T) {
	t.Parallel()
	last := func(trace string) map[string]any {
		lines := slices.Collect(strings.Lines(trace))
		return jsonObject(t, lines[len(lines)-1])
	}
	for _, release := range releases {
		old := kit.Read(t, released(release, "trace.jsonl"))
		path := kit.Write(t, t.TempDir(), "trace.jsonl", old)
		s := kit.Serve(t, kit.WithFile(storedProgram(t, "prog", "")), "trace="+path)
		s.WantClean(3)
		kit.Check(t, s.Close())
		added, kept := strings.CutPrefix(kit.Read(t, path), old)
		if !kept || added == "" {
			t.Fatalf("the trace is now:\n%s", kit.Read(t, path))
		}
		wantFields(t, "the last line", last(old), last(added))
	}
}
