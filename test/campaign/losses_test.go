package campaign

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

// finished runs a short campaign of counts.c, and gives its folder.
func finished(t *testing.T, flags ...string) string {
	dir := t.TempDir()
	for i := range 12 {
		kit.Write(t, dir, fmt.Sprint("seeds/", i), strings.Repeat("7", i)+strings.Repeat("a", i%3)+"\n")
	}
	kit.Succeed(t, dir, kit.FuzzLine(kit.Counts(t), append(flags, "-E", "500")...)...)
	return dir
}

func TestAFLResumesWhateverIsLeftOfItsFolder(t *testing.T) {
	t.Parallel()
	original := finished(t)
	kit.Write(t, original, "out/main/crashes/id:000000,sig:06", "a fatal word")
	want := savedInputs(t, original, "out/main/queue")
	for name, damage := range map[string]string{
		"no statistics":           "rm fuzzer_stats",
		"empty statistics":        ": >fuzzer_stats",
		"statistics cut off":      "truncate -s 30 fuzzer_stats",
		"nothing but the inputs":  "rm -r fuzzer_* plot_data cmdline queue/.state",
		"a queue half linked":     "mv queue _resume; mkdir queue; ln _resume/id:00000[01]* queue",
		"a resume half deleted":   "cp -al queue _resume; rm -r _resume/.state _resume/id:00000[0-4]*",
		"strangers in the queue":  "mv queue/id:000001* queue/mine; mkdir queue/more; mv queue/id:000002* queue/more; touch queue/.hidden",
		"crashes of this second":  "for s in $(seq 0 30); do d=crashes.$(date -d +${s}sec +%F-%T); mkdir $d; touch $d/README.txt; done",
		"a saved state cut short": "echo x >fastresume.bin",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			kit.Shell(t, dir, "cp -a "+original+"/. .; cd out/main; "+damage)
			kit.WantWords(t, kit.Run(t, dir, kit.FuzzLine(kit.Counts(t), "-E", "300")...), 3)
			queue := savedInputs(t, dir, "out/main/queue")
			if slices.ContainsFunc(want, func(input string) bool { return !slices.Contains(queue, input) }) || !slices.Contains(savedInputs(t, dir, "out/main/crashes*"), "a fatal word") {
				t.Errorf("the queue held %q, and holds %q", want, queue)
			}
		})
	}
}

func TestAFLResumesAQueueThatNowHangsOrCrashes(t *testing.T) {
	t.Parallel()
	for name, input := range map[string]string{"hangs": kit.Key + "spin", "crashes": kit.Key + "birch"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			kit.Write(t, dir, "seeds/junk", "junk")
			kit.Succeed(t, dir, kit.FuzzLine(hardSecrets(t, "-DOLD"), "-E", "300")...)
			kit.Shell(t, dir, "rm out/main/queue/id* out/main/fuzzer_stats")
			kit.Write(t, dir, "out/main/queue/id:000000", input)
			if o := kit.Run(t, dir, kit.FuzzLine(hardSecrets(t, "-DOLD"), "-E", "300")...); o.Status.ExitStatus() == 1 || !slices.Contains(savedInputs(t, dir, "out/main/queue"), input) {
				t.Error(o)
			}
		})
	}
}

func TestShrinkingCanBeUndone(t *testing.T) {
	t.Parallel()
	dir := finished(t, "-j", "2")
	inputs := func() []string {
		return slices.Compact(slices.Sorted(slices.Values(savedInputs(t, dir, "out/*/queue"))))
	}
	before := inputs()
	// The seeds' copies are in no queue that is shrunk.
	kit.Check(t, os.Rename(filepath.Join(dir, "out/seeds"), filepath.Join(dir, "staged")))
	kit.WantWords(t, kit.Run(t, dir, "sanshift", "corpus", "shrink", hardSecrets(t, "-DOLD"), "out", "--accept-change"), 0, "--undo")
	if left := inputs(); len(left) > len(before)/2 {
		t.Fatalf("%d of %d inputs are left", len(left), len(before))
	}
	kit.Succeed(t, dir, "sanshift", "corpus", "shrink", "out", "--undo")
	if !slices.Equal(inputs(), before) {
		t.Errorf("got %q, want %q", inputs(), before)
	}
	kit.Succeed(t, dir, kit.FuzzLine(kit.Counts(t), "-j", "2", "-E", "300")...)
}

func TestTheOutputMayBeAFolderOfTheUsersOwnFiles(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), hardSecrets(t, "-DOLD")
	kit.Write(t, dir, "seeds/good", "junk")
	kit.Write(t, dir, "seeds/bad", kit.Key+"amber")
	theirs := strings.Fields("notes.txt .scratch/draft bugs/todo.txt bugs/fixed/old.txt bugs/0badcafe/input seeds/theirs.bin unrelated/queue/job file1.html")
	for _, name := range theirs {
		kit.Write(t, dir, "out/"+name, "mine")
	}
	kit.WantWords(t, kit.Run(t, dir, kit.FuzzLine(bundle, "-E", "300")...), 3)
	id := kit.ListedBugs(t, dir, "out/bugs")[0].ID
	for _, name := range []string{"notes.md", "inputs/variant"} {
		kit.Write(t, dir, filepath.Join("out/bugs", id, name), "mine")
		theirs = append(theirs, filepath.Join("bugs", id, name))
	}
	// The notes follow the bug, there and back.
	kit.Succeed(t, dir, "sanshift", "triage", hardSecrets(t, "-DFIXED"), "out", "-o", "out/bugs")
	kit.Succeed(t, dir, "sanshift", "triage", "out")
	kit.Succeed(t, dir, "sanshift", "triage", "out", "-o", "out")
	kit.Succeed(t, dir, "sanshift", "cover", "out", "-o", "out")
	for _, name := range theirs {
		if kit.Read(t, dir, "out", name) != "mine" {
			t.Errorf("%s has changed", name)
		}
	}

	const fuzz, triage, cover = "fuzz B -i seeds -o O -E 300 -- @@", "triage B seeds -o O -- @@", "cover B -i seeds -o O -- @@"
	for name, line := range map[string]string{
		"status.json": fuzz, "main.log": fuzz, "main/queue/id:1": fuzz, "seeds/queue/a": fuzz, "bugs/bugs.txt": fuzz, "secrets-DOLD.plain.fuzz": strings.Replace(fuzz, "B", "B.plain", 1),
		"bugs.txt": triage, "bugs.json": triage, "bugs.sarif": triage, "index.html": cover, "lcov.info": cover, "file0.html": cover, "best.html": "tune B -i seeds -o O/best.yaml -- @@",
	} {
		output := t.TempDir()
		path := kit.Write(t, output, name, "mine")
		o := kit.Run(t, dir, append([]string{"sanshift"}, strings.Fields(strings.NewReplacer("B", bundle, "O", output).Replace(line))...)...)
		kit.WantWords(t, o, 1, "sanshift has not written it")
		if kit.Read(t, path) != "mine" {
			t.Errorf("%s has changed", name)
		}
	}
}

func TestTwoCommandsDoNotShareAList(t *testing.T) {
	t.Parallel()
	s, bundle := inFolder(t), hardSecrets(t, "-DOLD")
	s.Start("out", bundle, []string{"junk", kit.Key + "amber"})
	s.AwaitBugs("amber")
	kit.WantRefusal(t, kit.Run(t, s.Dir, "sanshift", "triage", "out"), "out/bugs is in use", "-o")
	kit.WantWords(t, kit.Run(t, s.Dir, "sanshift", "corpus", "replay", bundle, "out.seeds", "-o", "out/bugs", "--", "@@"), 1, "out/bugs is in use")
	kit.Succeed(t, s.Dir, "sanshift", "triage", "out", "-o", "beside")
}

func TestASharedFolderThatHasGoneEmptyIsAnOutage(t *testing.T) {
	t.Parallel()
	dir := finished(t, "--sync", "shared")
	kit.Shell(t, dir, "mv shared unmounted; mkdir shared")
	for _, seeds := range []string{"seeds", ""} {
		kit.WantWords(t, kit.Run(t, dir, kit.FuzzLine(kit.Counts(t), "-i", seeds, "--sync", "shared", "-E", "300")...), 0, "was there before", "fuzzing goes on", "run the same command again")
	}
	if left := kit.FilesBelow(t, dir, "shared"); len(left) > 0 {
		t.Errorf("the mount point has %q", slices.Collect(maps.Keys(left)))
	}
	kit.Succeed(t, dir, kit.FuzzLine(kit.Counts(t), "--sync", "shared", "-E", "300", "--accept-change")...)
	kit.Succeed(t, dir, "sanshift", "status", "shared")
}

func TestNoInputIsTooLargeForItsCampaign(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "h.c", `#include <stdlib.h>
		int LLVMFuzzerTestOneInput(const char *data, size_t size) {
			static volatile int keeps_the_seed;
			if (size == 3 << 20) keeps_the_seed++;
			if (size > 3 << 20) { char *volatile p = malloc(4); p[4] = 1; }
			return 0;
		}`)
	kit.Write(t, dir, "seeds/large", strings.Repeat("x", 3<<20))
	kit.Shell(t, dir, "SANSHIFT_ENGINE=libfuzzer sanshift-cc -g -fsanitize=fuzzer,address h.c -o h")
	kit.WantWords(t, kit.Run(t, dir, "sanshift", "fuzz", "h", "-i", "seeds", "-o", "out", "--sync", "shared", "--time", "4", "--", "-max_len=5000000", "-len_control=0"), 3)
	for _, line := range []string{"triage h shared", "corpus merge h shared -o merged", "corpus shrink out", "cover out"} {
		if o := kit.Succeed(t, dir, append([]string{"sanshift"}, strings.Fields(line)...)...); strings.Contains(o.Stderr, "left out") {
			t.Error(o)
		}
	}
	if bugs := kit.ListedBugs(t, dir, "sanshift-bugs"); len(bugs) != 1 || len(kit.InputsBelow(t, dir, "merged")) == 0 {
		t.Errorf("got %+v", bugs)
	}
}

func TestOneBadFileStopsNoOther(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), hardSecrets(t, "-DOLD")
	kit.Check(t, os.Truncate(kit.Write(t, dir, "in/0-core", ""), 2<<30))
	kit.Check(t, os.Symlink("/proc/self/mem", filepath.Join(dir, "in/1-unreadable")))
	kit.Write(t, dir, "in/fine", "junk")
	kit.Write(t, dir, "in/fatal", kit.Key+"amber")
	kit.Write(t, dir, "none", "")
	for line, status := range map[string]int{
		"triage B in -o bugs": 0, "triage B in -o other --known none": 3, "cover B -i in": 0, "corpus merge B in -o merged": 1, "corpus replay B in": 3, "fuzz B -i in -o out -E 300": 3,
	} {
		o := kit.Run(t, dir, strings.Fields("sanshift "+strings.Replace(line, "B", bundle, 1)+" -- @@")...)
		kit.WantWords(t, o, status, `0-core" is left out`, `1-unreadable" is left out`)
	}
	if kit.TopsOf(kit.ListedBugs(t, dir, "bugs")) != "amber" || !slices.Equal(kit.InputsBelow(t, dir, "merged"), []string{"junk"}) {
		t.Errorf("got %+v, and %q", kit.ListedBugs(t, dir, "bugs"), kit.InputsBelow(t, dir, "merged"))
	}
	// What has not been run has not passed.
	kit.WantWords(t, kit.Run(t, dir, "sanshift", "triage", bundle, "in", "--known", "bugs/bugs.txt", "--", "@@"), 1, "could not be run: 2")
	kit.WantWords(t, kit.Run(t, dir, "sanshift", "corpus", "replay", bundle, "merged", "--max-input-bytes", "3", "--", "@@"), 1, "raise --max-input-bytes")
}

func TestADamagedListIsMadeAgainFromItsFolders(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), hardSecrets(t, "-DOLD")
	kit.Write(t, dir, "crashes/a", kit.Key+"amber")
	kit.Succeed(t, dir, "sanshift", "triage", bundle, "crashes", "-o", "bugs", "--", "@@")
	kit.Write(t, dir, "crashes/a", "gone")
	for _, kept := range []string{"bugs.json.damaged", "bugs.json.damaged-2"} {
		kit.Write(t, dir, "bugs/bugs.json", `{"version": 1, "bu`)
		kit.WantWords(t, kit.Run(t, dir, "sanshift", "triage", bundle, "crashes", "-o", "bugs", "--", "@@"), 0, kept)
		if kit.TopsOf(kit.ListedBugs(t, dir, "bugs")) != "amber" {
			t.Error(kit.Read(t, dir, "bugs/bugs.txt"))
		}
	}
}
