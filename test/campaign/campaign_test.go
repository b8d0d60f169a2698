package campaign

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/campaign"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

func TestFuzzGatesOnBugsThatAreNotKnown(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/ada", "NAME=Ada\n")
	kit.Succeed(t, dir, "cp", kit.Greet(t)+".plain", "greet")
	o := kit.Run(t, dir, kit.UntilCrash("./greet")...)
	bugs := kit.ListedBugs(t, dir, "out/bugs")
	if o.Status.ExitStatus() != 3 || len(bugs) != 1 || !strings.Contains(o.Stdout, "heap-buffer-overflow in copy_name") || kit.Read(t, bugs[0].Input) != "NAME=000000000000" {
		t.Fatalf("got %+v, %v", bugs, o)
	}
	kit.WantBug(t, kit.Run(t, "", "sh", "-c", bugs[0].Command), "heap-buffer-overflow")

	kit.Succeed(t, dir, "cp", "out/bugs/bugs.txt", "known")
	if o := kit.Succeed(t, dir, kit.UntilCrash("./greet", "--known", "known")...); strings.Contains(o.Stderr, "wrote") || !kit.ListedBugs(t, dir, "out/bugs")[0].Known {
		t.Errorf("the bundle was built again, or the bug is not known: %v", o)
	}
	for _, crash := range kit.ListedBugs(t, dir, "out/bugs")[0].Crashes { // afl-fuzz has renamed their folder
		kit.WantBug(t, kit.Run(t, dir, kit.Greet(t), crash), "heap-buffer-overflow")
	}

	// Once it is fixed, the bundle is stale and the bug is gone, but no crash is lost.
	kit.Write(t, dir, "fixed.c", strings.Replace(kit.Read(t, kit.Testdata, "../../examples/demo/greet.c"), "length < 12 ? length + 1 : length", "length + 1", 1))
	kit.Succeed(t, dir, "sanshift-cc", "-O1", "fixed.c", "-o", "greet")
	o = kit.Succeed(t, dir, kit.FuzzLine("./greet", "-E", "3000")...)
	kept, _ := filepath.Glob(filepath.Join(dir, "out/main/crashes*/id*"))
	if !strings.Contains(o.Stderr, "wrote") || len(kit.ListedBugs(t, dir, "out/bugs")) != 0 || len(kept) == 0 || kit.Read(t, dir, "out/bugs/fixed", bugs[0].ID, "input") != "NAME=000000000000" {
		t.Errorf("kept %v: %v", kept, o)
	}
	if seeds, _ := os.ReadDir(filepath.Join(dir, "seeds")); len(seeds) != 1 || kit.Read(t, dir, "seeds/ada") != "NAME=Ada\n" {
		t.Errorf("the seeds are now %v", seeds)
	}
}

func TestFuzzForwardsADictionaryATimeoutAndAMutator(t *testing.T) {
	t.Parallel()
	mutator := kit.MakeOnce(t, "mutator.so", `clang -shared -fPIC mutator.c -o "$OUT"`)
	for name, line := range map[string][]string{
		"dictionary": kit.UntilCrash(kit.Hashed(t), "-x", "words", "-t", "777"),
		"mutator":    append([]string{"AFL_CUSTOM_MUTATOR_LIBRARY=" + mutator}, kit.UntilCrash(kit.Hashed(t), "-t777")...),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			kit.Write(t, dir, "seeds/junk", "some junk")
			kit.Write(t, dir, "words", `"zebras"`+"\n")
			if o := kit.Run(t, dir, line...); o.Status.ExitStatus() != 3 {
				t.Fatal(o)
			}
			b := bugAt(t, kit.ListedBugs(t, dir, "out/bugs"), "behind a hash")
			if kit.Read(t, b.Input) != "zebras" || !strings.Contains(kit.Read(t, dir, "out/main/fuzzer_stats"), "exec_timeout      : 777") {
				t.Errorf("got %q\n%s", kit.Read(t, b.Input), kit.Read(t, dir, "out/main/fuzzer_stats"))
			}
		})
	}
}

func TestFuzzStopsAtCtrlCAndResumes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/junk", "some junk")
	var stderr bytes.Buffer
	cmd := kit.Command{Dir: dir, Argv: kit.FuzzLine(kit.Hashed(t), "-j", "2")}.Prepare(t.Context())
	cmd.Stderr = &stderr
	kit.Check(t, cmd.Start())
	queue := func(instance string) []string {
		paths, _ := filepath.Glob(filepath.Join(dir, "out", instance, "queue", "id*"))
		return paths
	}
	kit.Eventually(t, "both instances found inputs", func() bool { return len(queue("main")) > 1 && len(queue("secondary1")) > 1 })
	kit.WantRefusal(t, kit.Run(t, dir, kit.FuzzLine(kit.Hashed(t))...), "out is in use", "another folder")
	processes := aflclient.Tree(cmd.Process.Pid)
	kit.Check(t, cmd.Process.Signal(unix.SIGINT))
	if err := cmd.Wait(); err != nil || !strings.Contains(stderr.String(), " execs ") {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	kit.WantAllGone(t, processes)

	found := kit.Read(t, queue("main")[1])
	kit.Write(t, dir, "seeds/added", "a later seed")
	kit.Succeed(t, dir, kit.FuzzLine(kit.Hashed(t), "-E", "5000")...)
	if staged, _ := filepath.Glob(filepath.Join(dir, "out/seeds/queue/id:000001*")); len(staged) != 1 || kit.Read(t, staged[0]) != "a later seed" {
		t.Errorf("the new seed is not offered: %v", staged)
	}
	if !strings.Contains(kit.Read(t, dir, "out/main.log"), "Resuming") || !slices.ContainsFunc(queue("main"), func(path string) bool { return kit.Read(t, path) == found }) {
		t.Errorf("%q is not in %v\n%s", found, queue("main"), kit.Read(t, dir, "out/main.log"))
	}
}

func TestASeedThatHangsIsNamedAndLeftOut(t *testing.T) {
	t.Parallel()
	dir, temporary := t.TempDir(), t.TempDir()
	kit.Write(t, dir, "seeds/good", "work 10")
	kit.Write(t, dir, "seeds/empty", "")
	kit.Write(t, dir, "seeds/slow", "sleep 1500")
	// An afl-fuzz that was given that seed has left this.
	for _, folder := range []string{"out/seeds/queue/", "out/main/queue/"} {
		kit.Write(t, dir, fmt.Sprintf("%sid:000000,%016x", folder, xxh3.HashString("sleep 1500")), "sleep 1500")
	}
	kit.Write(t, dir, "out/main/plot_data", "")
	var stderr bytes.Buffer
	cmd := kit.Command{Dir: dir, Argv: append([]string{"TMPDIR=" + temporary}, kit.FuzzLine(kit.Workload(t))...)}.Prepare(t.Context())
	cmd.Stderr = &stderr
	kit.Check(t, cmd.Start())
	kit.Eventually(t, "it fuzzed", func() bool { _, err := os.Stat(filepath.Join(dir, "out/main/fuzzer_stats")); return err == nil })
	processes := aflclient.Tree(cmd.Process.Pid)
	kit.Check(t, cmd.Process.Kill())
	_ = cmd.Wait()
	if !strings.Contains(stderr.String(), `slow" is left out, because it runs for more than 1s`) || !strings.Contains(stderr.String(), `empty" is left out`) {
		t.Error(&stderr)
	}
	kit.WantAllGone(t, processes)
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("the killed campaign has left %v", left)
	}
}

func TestTryingManySeedsShowsProgress(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i := range 50 {
		kit.Write(t, dir, fmt.Sprint("seeds/", i), fmt.Sprint("work ", i))
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var shown []string
	o := campaign.Options{Seeds: filepath.Join(dir, "seeds"), Output: workdir.Campaign(filepath.Join(dir, "out")), Instances: 1, Tell: func(string) {}}
	o.Job.Bundle, o.Job.Warn, o.Status = kit.Workload(t), o.Tell, func(line string) {
		if shown = append(shown, line); len(shown) == 30 {
			stop()
		}
	}
	if _, err := campaign.Run(ctx, o); err != nil || shown[29] != "trying the seeds: 30 of 50" {
		t.Errorf("got %q, %v", shown, err)
	}
}

func TestFuzzNamesTheCure(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/empty", "")
	kit.WantRefusal(t, kit.Run(t, dir, kit.FuzzLine(kit.Hashed(t))...), "seeds holds no seeds", "put at least one")
	kit.Write(t, dir, "seeds/bad", "zebras")
	kit.WantRefusal(t, kit.Run(t, dir, append([]string{"PATH=/nowhere", filepath.Join(kit.Shared, "sanshift")}, kit.FuzzLine(kit.Hashed(t))[1:]...)...), "afl-fuzz", "apt-get install afl++")
	kit.WantRefusal(t, kit.Run(t, dir, kit.FuzzLine("./missing")...), "there is no ./missing")
	kit.WantRefusal(t, kit.Run(t, dir, kit.FuzzLine("/bin/true")...), "no bitcode", "--binary")
	kit.WantRefusal(t, kit.Run(t, dir, kit.FuzzLine(kit.Hashed(t), "-o", "seeds/out")...), "keep them apart")
	kit.WantRefusal(t, kit.Run(t, dir, kit.FuzzLine(kit.Hashed(t), "--time", "soon")...), "--time", "90s")
	kit.WantRefusal(t, kit.Run(t, dir, kit.FuzzLine(kit.Hashed(t), "-M", "one")...), "-j replaces -M")
	if o := kit.Run(t, dir, kit.FuzzLine(kit.Hashed(t))...); o.Status.ExitStatus() != 1 || !strings.Contains(o.Stderr, "every seed crashes") {
		t.Error(o)
	}
	kit.Write(t, dir, "seeds/good", "junk")
	if o := kit.Run(t, dir, kit.FuzzLine(kit.Hashed(t), "-x", "nothing")...); o.Status.ExitStatus() != 1 || !strings.Contains(o.Stderr, "afl-fuzz failed: Unable to") {
		t.Error(o)
	}
	if o := kit.Run(t, dir, kit.FuzzLine(kit.Hashed(t), "-E", "2000")...); o.Status.ExitStatus() != 3 || !strings.Contains(o.Stderr, `bad" is left out, because it crashes with`) {
		t.Error(o)
	}
}

func TestMagicValuesArePassed(t *testing.T) {
	t.Parallel()
	foreign := kit.MakeOnce(t, "bugs.cmplog", `AFL_LLVM_CMPLOG=1 afl-clang-fast -O1 -w -DNDEBUG -Dstrstr=never -x c bugs.c <(echo 'long never(void) { return 0; }') -o "$OUT"`)
	ours := kit.BundleOf(t, "magic", `sanshift-cc -O1 -g -w -DNDEBUG -Dstrstr=never bugs.c -x c <(echo 'long never(void) { return 0; }')`)
	for _, cmplog := range []string{ours, foreign} {
		dir := t.TempDir()
		kit.Write(t, dir, "in/junk", "some junk of a good length")
		o := kit.Succeed(t, dir, "AFL_BENCH_UNTIL_CRASH=1", "AFL_DISABLE_TRIM=1", "afl-fuzz", "-s", "1", "-V", "100", "-i", "in", "-o", "out", "-c", cmplog, "--", ours, "@@")
		// The fuzzer writes no file for a target with shared input, and the foreign binary would see a stale one.
		if strings.Contains(o.Stdout+o.Stderr, "SHARED MEMORY") != (cmplog == ours) {
			t.Errorf("-c %s: %s", cmplog, o.Stdout)
		}
		if crashes := kit.CrashesIn(dir); len(crashes) == 0 || !strings.Contains(kit.Read(t, crashes[0]), "sesame-open") {
			t.Errorf("-c %s found %v", cmplog, crashes)
		}
	}

	// With no CmpLog, the dictionary alone must do.
	dir := t.TempDir()
	kit.Write(t, dir, "in/junk", "junk")
	o := kit.Succeed(t, dir, "afl-fuzz", "-s", "1", "-E", "60000", "-t", "1000", "-i", "in", "-o", "out", "--", ours, "@@")
	queue := kit.Shell(t, dir, "cat out/default/queue/id*").Stdout
	if !strings.Contains(queue, "8BPS") && !strings.Contains(queue, "\xca\xfe\xd0\x0d") {
		t.Errorf("got the queue %q\n%v", queue, o)
	}
	kit.Succeed(t, dir, "AFL_NO_AUTODICT=1", "afl-fuzz", "-E", "100", "-i", "in", "-o", "without", "--", ours, "@@")
}

func TestAJunkSeedReachesThePSDLoader(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/junk", "this is junk, and no image")
	kit.Shell(t, dir, `sanshift-cc -O1 -DSTBI_ONLY_PSD -DSTBI_ONLY_GIF `+kit.Testdata+`/../bench/targets/stb_image.c -lm -o image
		sanshift build -q --stores minshadow image
		sanshift fuzz image.fuzz -i seeds -o out -s 1 -E 30000 -- @@ || [ $? = 3 ]
		sanshift cover image.fuzz -i seeds -o before -- @@
		sanshift cover image.fuzz -i out -o after -- @@`)
	const unreached = "FNDA:0,stbi__psd_load\n"
	if after := kit.Read(t, dir, "after/lcov.info"); !strings.Contains(kit.Read(t, dir, "before/lcov.info"), unreached) || strings.Contains(after, unreached) || !strings.Contains(after, ",stbi__psd_load\n") {
		t.Error(after)
	}
}

func TestTheNewDialectIsSpokenToANewFuzzer(t *testing.T) {
	t.Parallel()
	fuzzer := kit.MakeOnce(t, "new_fuzzer", `clang -D_GNU_SOURCE new_fuzzer.c -o "$OUT"`)
	if o := kit.Succeed(t, "", fuzzer, kit.BinaryOf(t, "bugs", "gcc -O1 -w -s bugs.c")); !strings.Contains(o.Stdout, "word 8BPS\n") {
		t.Errorf("without source: %v", o)
	}
	o := kit.Run(t, "", fuzzer, kit.BugsBundle(t))
	size := strings.TrimSpace(kit.Succeed(t, "", "AFL_DUMP_MAP_SIZE=1", kit.BugsBundle(t)).Stdout)
	for _, want := range []string{fmt.Sprintf("map %s\n", size), "word 8BPS\n", "word SPB8\n", "word recurse\n", "status 0x200\n"} {
		if o.Status != 0 || !strings.Contains(o.Stdout, want) {
			t.Errorf("want %q, got %v", want, o)
		}
	}
}

func TestFuzzTakesAClosedLibraryAndItsHarness(t *testing.T) {
	t.Parallel()
	dir := kit.CopyOf(t, "vendor")
	kit.Write(t, dir, "seeds/junk", "junk")
	kit.Succeed(t, dir, kit.Aarch64.Triple+"-gcc", "-O2", "-s", "-fPIC", "-shared", "vendor.c", "-o", "libvendor.so")
	line := []string{"sanshift", "fuzz", "--binary", "libvendor.so", "--harness", "harness.c", "--harness-flag", "-Iinclude", "-i", "seeds", "-o", "out", "-E", "500"}
	for _, step := range []struct {
		flag   string
		builds bool
	}{{"-j1", true}, {"-j1", false}, {"--harness-flag=-DOTHER", true}} {
		if o := kit.Run(t, dir, append(line, step.flag)...); strings.Contains(o.Stderr, "wrote") != step.builds || !strings.Contains(o.Stderr, " execs ") {
			t.Errorf("%+v: %v", step, o)
		}
	}
}
