package test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// filesBelow gives each file's content by its path, hidden ones too.
func filesBelow(t *testing.T, path ...string) map[string]string {
	t.Helper()
	root, files := filepath.Join(path...), map[string]string{}
	check(t, filepath.WalkDir(root, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[strings.TrimPrefix(path, root+"/")] = read(t, path)
		}
		return err
	}))
	return files
}

func inputsBelow(t *testing.T, path ...string) []string {
	t.Helper()
	return slices.Sorted(maps.Values(filesBelow(t, path...)))
}

// tuplesOf are the edges and classes of a folder's inputs, by the counts that AFL++'s own tool sees. Some releases of it class them wrongly.
func tuplesOf(t *testing.T, bundle, folder string) (tuples []string) {
	t.Helper()
	out := filepath.Join(t.TempDir(), "maps")
	succeed(t, "", "afl-showmap", "-q", "-r", "-i", folder, "-o", out, "--", bundle, "@@")
	for line := range strings.FieldsSeq(strings.Join(inputsBelow(t, out), "\n")) {
		edge, count, _ := strings.Cut(line, ":")
		hits, err := strconv.Atoi(count)
		check(t, err)
		class, _ := slices.BinarySearch([]int{1, 2, 3, 7, 15, 31, 127}, hits)
		tuples = append(tuples, fmt.Sprint(edge, ":", class))
	}
	slices.Sort(tuples)
	return slices.Compact(tuples)
}

func counts(t *testing.T) string {
	return makeOnce(t, "counts", `sanshift-cc -O0 counts.c -o "$OUT.plain"; sanshift build -q --stores minshadow "$OUT.plain" -o "$OUT"`)
}

func writeTexts(t *testing.T, folder string, name func(i int) string) {
	for i := range 150 {
		write(t, folder, name(i), strings.Repeat("7", i)+strings.Repeat("a", i%11)+strings.Repeat(" ", i%37)+"\n")
	}
}

func TestMergeKeepsAllCoverageInFewInputs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeTexts(t, dir, func(i int) string {
		return fmt.Sprint([]string{"in/plain/below/", "in/afl/default/queue/id:", "in/ours/libfuzzer/queue/"}[i%3], i)
	})
	writeTexts(t, dir, func(i int) string { return fmt.Sprint("all/", i) })
	write(t, dir, "in/afl/default/plot_data", "is no input")
	write(t, dir, "in/ours/libfuzzer/"+".campaign", "")
	write(t, dir, "in/plain/fatal", "a fatal word")
	before := filesBelow(t, dir, "in")
	merge := []string{"sanshift", "corpus", "merge", counts(t), "in/plain", "in/afl", "in/ours", "-o", "merged", "--", "@@"}
	o := succeed(t, dir, merge...)
	if !strings.Contains(o.stdout, "in/plain/fatal: global-buffer-overflow in main") || !slices.Equal(inputsBelow(t, dir, "merged-apart/crashes"), []string{"a fatal word"}) {
		t.Error(o)
	}
	merged, want := filesBelow(t, dir, "merged"), tuplesOf(t, counts(t), filepath.Join(dir, "all"))
	if got := tuplesOf(t, counts(t), filepath.Join(dir, "merged")); !slices.Equal(got, want) || len(merged) > 25 {
		t.Errorf("%d inputs have %v, and all have %v", len(merged), got, want)
	}
	if succeed(t, dir, merge...); !maps.Equal(filesBelow(t, dir, "merged"), merged) || !maps.Equal(filesBelow(t, dir, "in"), before) {
		t.Error("merging again has changed the output, or a source")
	}

	for _, c := range [][2]string{
		{"in -o in/plain/new -- @@", "never changed"}, {"in/plain -o in -- @@", "never changed"}, {"missing -o new -- @@", "name a folder"},
		{"all -o in/afl -- @@", "campaign's folder"}, {"all -o new --apart new/bad -- @@", "--apart"},
	} {
		wantRefusal(t, run(t, dir, slices.Concat(merge[:4], strings.Fields(c[0]))...), c[1])
	}
	if o := run(t, dir, append(merge[:4:4], "all", "-o", "new", "--", "/dev/null")...); o.status.ExitStatus() != 1 || !strings.Contains(o.stderr, "without reading its stdin") {
		t.Error(o)
	}
}

func TestReplayFailsOnEachKindOfFinding(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		bundle string
		want   map[string]string
	}{
		{oraclesBundle(t), oracleBugs},
		{stallingHarness(t), map[string]string{"spin": "timeout in spin", "hoard": "out-of-memory in much", "request": "out-of-memory in request"}},
	} {
		dir := t.TempDir()
		write(t, dir, "corpus/fine", "a")
		write(t, dir, "corpus/empty", "")
		replay := []string{"sanshift", "corpus", "replay", c.bundle, "corpus", "--rss-limit-mb", "200"}
		succeed(t, dir, replay...)
		for input := range c.want {
			write(t, dir, "corpus/"+input, input)
		}
		o := run(t, dir, replay...)
		for input, what := range c.want {
			if o.status.ExitStatus() != 3 || !strings.Contains(o.stdout, "corpus/"+input+": "+what) {
				t.Errorf("want %s: %v", what, o)
			}
		}
		succeed(t, dir, append(replay, "--known", write(t, dir, "known", read(t, dir, "sanshift-bugs/bugs.txt")))...)
	}
}

func TestReplayFailsOnACrashThatTakesSeveralInputs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i, input := range []string{"Open", "Close", "Use"} {
		write(t, dir, fmt.Sprint("corpus/", i), input)
	}
	if o := run(t, dir, "sanshift", "corpus", "replay", stateful(t), "corpus"); o.status.ExitStatus() != 3 || !strings.Contains(o.stderr, "takes 3 inputs") {
		t.Error(o)
	}
}

func TestAShrunkCampaignResumesAndSyncs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeTexts(t, dir, func(i int) string { return fmt.Sprint("seeds/", i) })
	// fuzz goes on until each instance is past its seeds, and the main one has all that is wanted.
	fuzz := func(instances []string, wanted ...string) {
		started := time.Now()
		cmd := command{dir: dir, argv: fuzzLine(counts(t), "-j", fmt.Sprint(len(instances)), "--time", "200")}.prepare(t.Context())
		check(t, cmd.Start())
		for _, name := range instances {
			eventually(t, name+" was fuzzing", func() bool {
				stats, err := os.Stat(filepath.Join(dir, "out", name, "fuzzer_stats"))
				return err == nil && stats.ModTime().After(started)
			})
		}
		for _, input := range wanted {
			eventually(t, "the main instance had "+input, func() bool { return slices.Contains(savedInputs(t, dir, "out/main/queue"), input) })
		}
		check(t, errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()))
	}
	both := []string{"main", "secondary1"}
	fuzz(both)
	write(t, dir, "out/main/.synced/secondary1", "\x64\x00\x00\x00") // as if it had read 100 of the other's inputs
	queue, shrink := filepath.Join(dir, "out/main/queue"), []string{"sanshift", "corpus", "shrink", counts(t), "out", "--", "@@"}
	before, want := savedInputs(t, queue), tuplesOf(t, counts(t), queue)
	write(t, queue, fmt.Sprintf("id:%06d,fatal", len(before)), "a fatal word")

	for _, held := range []string{"out", "out/secondary1"} {
		lock, err := os.Open(filepath.Join(dir, held))
		check(t, err)
		check(t, unix.Flock(int(lock.Fd()), unix.LOCK_EX))
		wantRefusal(t, run(t, dir, shrink...), "in use")
		wantRefusal(t, run(t, dir, "sanshift", "corpus", "shrink", counts(t), "out/main", "--", "@@"), "in use")
		check(t, lock.Close())
	}
	wantRefusal(t, run(t, dir, "sanshift", "corpus", "shrink", counts(t), "seeds"), "no campaign's folder")
	if o := run(t, dir, append(shrink[:6:6], "/dev/null")...); o.status == 0 || len(savedInputs(t, queue)) != len(before)+1 {
		t.Fatalf("a program that reads no input has shrunk the queue: %v", o)
	}

	o := succeed(t, dir, shrink...)
	after := savedInputs(t, queue)
	last, _ := filepath.Glob(filepath.Join(queue, fmt.Sprintf("id:%06d,fatal", len(after)-1)))
	if len(after) > len(before)/2 || len(last) != 1 || !strings.Contains(o.stdout, "fatal: global-buffer-overflow") {
		t.Fatalf("%d of %d inputs are left, and last comes %q: %v", len(after), len(before), last, o)
	}
	check(t, os.Remove(last[0]))
	if got := tuplesOf(t, counts(t), queue); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	write(t, dir, fmt.Sprintf("out/secondary1/queue/id:%06d,news", len(savedInputs(t, dir, "out/secondary1/queue"))), "a rare word")
	fuzz(both[:1], "a rare word")
	if fuzz(both); len(savedInputs(t, queue)) < len(after) {
		t.Errorf("the queue held %q, and holds %q", after, savedInputs(t, queue))
	}
}

func TestAShrunkLibFuzzerCampaignResumes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i := range 30 {
		write(t, dir, fmt.Sprint("seeds/", i), fmt.Sprint("!seed ", i))
	}
	fuzz := []string{"ONLY=none", "sanshift", "fuzz", dropIn(t), "-i", "seeds", "-o", "out", "-j", "2", "--", "-runs=2000"}
	succeed(t, dir, fuzz...)
	before := inputsBelow(t, dir, "out/libfuzzer/queue")
	o := succeed(t, dir, "ONLY=none", "sanshift", "corpus", "shrink", dropIn(t), "out")
	if after := inputsBelow(t, dir, "out/libfuzzer/queue"); len(after) == 0 || len(after) > len(before)-25 {
		t.Errorf("%d of %d inputs are left: %v", len(after), len(before), o)
	}
	succeed(t, dir, fuzz...)
}

func TestASharedCampaignIsASource(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "seeds/rare", "a rare word")
	succeed(t, dir, fuzzLine(counts(t), "--sync", "shared", "-E", "2000")...)
	succeed(t, dir, "sanshift", "corpus", "merge", counts(t), "shared", "-o", "merged", "--", "@@")
	if merged := inputsBelow(t, dir, "merged"); !slices.Contains(merged, "a rare word") {
		t.Errorf("got %q", merged)
	}
	wantRefusal(t, run(t, dir, "sanshift", "corpus", "shrink", counts(t), "shared", "--", "@@"), "is a shared campaign")
}
