package campaign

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

	"github.com/sanshift/sanshift/test/kit"
)

// tuplesOf are the edges and classes of a folder's inputs, by the counts that AFL++'s own tool sees. Some releases of it class them wrongly.
func tuplesOf(t *testing.T, bundle, folder string) (tuples []string) {
	t.Helper()
	out := filepath.Join(t.TempDir(), "maps")
	kit.Succeed(t, "", "afl-showmap", "-q", "-r", "-i", folder, "-o", out, "--", bundle, "@@")
	for line := range strings.FieldsSeq(strings.Join(kit.InputsBelow(t, out), "\n")) {
		edge, count, _ := strings.Cut(line, ":")
		hits, err := strconv.Atoi(count)
		kit.Check(t, err)
		class, _ := slices.BinarySearch([]int{1, 2, 3, 7, 15, 31, 127}, hits)
		tuples = append(tuples, fmt.Sprint(edge, ":", class))
	}
	slices.Sort(tuples)
	return slices.Compact(tuples)
}

func writeTexts(t *testing.T, folder string, name func(i int) string) {
	for i := range 150 {
		kit.Write(t, folder, name(i), strings.Repeat("7", i)+strings.Repeat("a", i%11)+strings.Repeat(" ", i%37)+"\n")
	}
}

func TestMergeKeepsAllCoverageInFewInputs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeTexts(t, dir, func(i int) string {
		return fmt.Sprint([]string{"in/plain/below/", "in/afl/default/queue/id:", "in/ours/libfuzzer/queue/"}[i%3], i)
	})
	writeTexts(t, dir, func(i int) string { return fmt.Sprint("all/", i) })
	kit.Write(t, dir, "in/afl/default/plot_data", "is no input")
	kit.Write(t, dir, "in/ours/libfuzzer/"+".campaign", "")
	kit.Write(t, dir, "in/plain/fatal", "a fatal word")
	before := kit.FilesBelow(t, dir, "in")
	merge := []string{"sanshift", "corpus", "merge", kit.Counts(t), "in/plain", "in/afl", "in/ours", "-o", "merged", "--", "@@"}
	o := kit.Succeed(t, dir, merge...)
	if !strings.Contains(o.Stdout, "in/plain/fatal: global-buffer-overflow in main") || !slices.Equal(kit.InputsBelow(t, dir, "merged-apart/crashes"), []string{"a fatal word"}) {
		t.Error(o)
	}
	merged, want := kit.FilesBelow(t, dir, "merged"), tuplesOf(t, kit.Counts(t), filepath.Join(dir, "all"))
	if got := tuplesOf(t, kit.Counts(t), filepath.Join(dir, "merged")); !slices.Equal(got, want) || len(merged) > 25 {
		t.Errorf("%d inputs have %v, and all have %v", len(merged), got, want)
	}
	kit.Succeed(t, dir, merge...)
	if !maps.Equal(kit.FilesBelow(t, dir, "merged"), merged) || !maps.Equal(kit.FilesBelow(t, dir, "in"), before) {
		t.Error("merging again has changed the output, or a source")
	}

	for _, c := range [][2]string{
		{"in -o in/plain/new -- @@", "never changed"}, {"in/plain -o in -- @@", "never changed"}, {"missing -o new -- @@", "name a folder"},
		{"all -o in/afl -- @@", "campaign's folder"}, {"all -o new --apart new/bad -- @@", "--apart"},
	} {
		kit.WantRefusal(t, kit.Run(t, dir, slices.Concat(merge[:4], strings.Fields(c[0]))...), c[1])
	}
	if o := kit.Run(t, dir, append(merge[:4:4], "all", "-o", "new", "--", "/dev/null")...); o.Status.ExitStatus() != 1 || !strings.Contains(o.Stderr, "without reading its stdin") {
		t.Error(o)
	}
}

func TestReplayFailsOnEachKindOfFinding(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		bundle string
		want   map[string]string
	}{
		{kit.OraclesBundle(t), kit.OracleBugs},
		{kit.StallingHarness(t), map[string]string{"spin": "timeout in spin", "hoard": "out-of-memory in much", "request": "out-of-memory in request"}},
	} {
		dir := t.TempDir()
		kit.Write(t, dir, "corpus/fine", "a")
		kit.Write(t, dir, "corpus/empty", "")
		replay := []string{"sanshift", "corpus", "replay", c.bundle, "corpus", "--rss-limit-mb", "200"}
		kit.Succeed(t, dir, replay...)
		for input := range c.want {
			kit.Write(t, dir, "corpus/"+input, input)
		}
		o := kit.Run(t, dir, replay...)
		for input, what := range c.want {
			if o.Status.ExitStatus() != 3 || !strings.Contains(o.Stdout, "corpus/"+input+": "+what) {
				t.Errorf("want %s: %v", what, o)
			}
		}
		kit.Succeed(t, dir, append(replay, "--known", kit.Write(t, dir, "known", kit.Read(t, dir, "sanshift-bugs/bugs.txt")))...)
	}
}

func TestReplayFailsOnACrashThatTakesSeveralInputs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i, input := range []string{"Open", "Close", "Use"} {
		kit.Write(t, dir, fmt.Sprint("corpus/", i), input)
	}
	if o := kit.Run(t, dir, "sanshift", "corpus", "replay", kit.Stateful(t), "corpus"); o.Status.ExitStatus() != 3 || !strings.Contains(o.Stderr, "takes 3 inputs") {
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
		cmd := kit.Command{Dir: dir, Argv: kit.FuzzLine(kit.Counts(t), "-j", fmt.Sprint(len(instances)), "--time", "200")}.Prepare(t.Context())
		kit.Check(t, cmd.Start())
		for _, name := range instances {
			kit.Eventually(t, name+" was fuzzing", func() bool {
				stats, err := os.Stat(filepath.Join(dir, "out", name, "fuzzer_stats"))
				return err == nil && stats.ModTime().After(started)
			})
		}
		for _, input := range wanted {
			kit.Eventually(t, "the main instance had "+input, func() bool { return slices.Contains(savedInputs(t, dir, "out/main/queue"), input) })
		}
		kit.Check(t, errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()))
	}
	both := []string{"main", "secondary1"}
	fuzz(both)
	kit.Write(t, dir, "out/main/.synced/secondary1", "\x64\x00\x00\x00") // as if it had read 100 of the other's inputs
	queue, shrink := filepath.Join(dir, "out/main/queue"), []string{"sanshift", "corpus", "shrink", kit.Counts(t), "out", "--", "@@"}
	before, want := savedInputs(t, queue), tuplesOf(t, kit.Counts(t), queue)
	kit.Write(t, queue, fmt.Sprintf("id:%06d,fatal", len(before)), "a fatal word")

	for _, held := range []string{"out", "out/secondary1"} {
		lock, err := os.Open(filepath.Join(dir, held))
		kit.Check(t, err)
		kit.Check(t, unix.Flock(int(lock.Fd()), unix.LOCK_EX))
		kit.WantRefusal(t, kit.Run(t, dir, shrink...), "in use")
		kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "corpus", "shrink", kit.Counts(t), "out/main", "--", "@@"), "in use")
		kit.Check(t, lock.Close())
	}
	kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "corpus", "shrink", kit.Counts(t), "seeds"), "no campaign's folder")
	if o := kit.Run(t, dir, append(shrink[:6:6], "/dev/null")...); o.Status == 0 || len(savedInputs(t, queue)) != len(before)+1 {
		t.Fatalf("a program that reads no input has shrunk the queue: %v", o)
	}

	o := kit.Succeed(t, dir, shrink...)
	after := savedInputs(t, queue)
	last, _ := filepath.Glob(filepath.Join(queue, fmt.Sprintf("id:%06d,fatal", len(after)-1)))
	if len(after) > len(before)/2 || len(last) != 1 || !strings.Contains(o.Stdout, "fatal: global-buffer-overflow") {
		t.Fatalf("%d of %d inputs are left, and last comes %q: %v", len(after), len(before), last, o)
	}
	kit.Check(t, os.Remove(last[0]))
	if got := tuplesOf(t, kit.Counts(t), queue); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	kit.Write(t, dir, fmt.Sprintf("out/secondary1/queue/id:%06d,news", len(savedInputs(t, dir, "out/secondary1/queue"))), "a rare word")
	fuzz(both[:1], "a rare word")
	fuzz(both)
	if len(savedInputs(t, queue)) < len(after) {
		t.Errorf("the queue held %q, and holds %q", after, savedInputs(t, queue))
	}
}

func TestAShrunkLibFuzzerCampaignResumes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i := range 30 {
		kit.Write(t, dir, fmt.Sprint("seeds/", i), fmt.Sprint("!seed ", i))
	}
	fuzz := []string{"ONLY=none", "sanshift", "fuzz", kit.DropIn(t), "-i", "seeds", "-o", "out", "-j", "2", "--", "-runs=2000"}
	kit.Succeed(t, dir, fuzz...)
	before := kit.InputsBelow(t, dir, "out/libfuzzer/queue")
	o := kit.Succeed(t, dir, "ONLY=none", "sanshift", "corpus", "shrink", kit.DropIn(t), "out")
	if after := kit.InputsBelow(t, dir, "out/libfuzzer/queue"); len(after) == 0 || len(after) > len(before)-25 {
		t.Errorf("%d of %d inputs are left: %v", len(after), len(before), o)
	}
	kit.Succeed(t, dir, fuzz...)
}

func TestASharedCampaignIsASource(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/rare", "a rare word")
	kit.Succeed(t, dir, kit.FuzzLine(kit.Counts(t), "--sync", "shared", "-E", "2000")...)
	kit.Succeed(t, dir, "sanshift", "corpus", "merge", kit.Counts(t), "shared", "-o", "merged", "--", "@@")
	if merged := kit.InputsBelow(t, dir, "merged"); !slices.Contains(merged, "a rare word") {
		t.Errorf("got %q", merged)
	}
	kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "corpus", "shrink", kit.Counts(t), "shared", "--", "@@"), "is a shared campaign")
}
