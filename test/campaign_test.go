package test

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
)

// hashed has one bug, behind a word that neither the dictionary nor CmpLog can learn.
func hashed(t *testing.T) string {
	return bundleOf(t, "hashed", `sanshift-cc -O1 -g -w -DNDEBUG -Dstrstr=never -Dmemcmp=unequal bugs.c -x c <(echo 'long never(void) { return 0; } int unequal(void) { return 1; }')`)
}

func fuzzLine(program string, flags ...string) []string {
	return slices.Concat([]string{"sanshift", "fuzz", program, "-i", "seeds", "-o", "out"}, flags, []string{"--", "@@"})
}

func untilCrash(program string, flags ...string) []string {
	return append([]string{"AFL_BENCH_UNTIL_CRASH=1"}, fuzzLine(program, append(flags, "-s", "1", "--time", "120")...)...)
}

func TestFuzzGatesOnBugsThatAreNotKnown(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "seeds/ada", "NAME=Ada\n")
	succeed(t, dir, "cp", greet(t)+".plain", "greet")
	o := run(t, dir, untilCrash("./greet")...)
	bugs := listedBugs(t, dir, "out/bugs")
	if o.status.ExitStatus() != 3 || len(bugs) != 1 || !strings.Contains(o.stdout, "heap-buffer-overflow in copy_name") || read(t, bugs[0].Input) != "NAME=000000000000" {
		t.Fatalf("got %+v, %v", bugs, o)
	}
	wantBug(t, run(t, "", "sh", "-c", bugs[0].Command), "heap-buffer-overflow")

	succeed(t, dir, "cp", "out/bugs/bugs.txt", "known")
	if o := succeed(t, dir, untilCrash("./greet", "--known", "known")...); strings.Contains(o.stderr, "wrote") || !listedBugs(t, dir, "out/bugs")[0].Known {
		t.Errorf("the bundle was built again, or the bug is not known: %v", o)
	}
	for _, crash := range listedBugs(t, dir, "out/bugs")[0].Crashes { // afl-fuzz has renamed their folder
		wantBug(t, run(t, dir, greet(t), crash), "heap-buffer-overflow")
	}

	// Once it is fixed, the bundle is stale and the bug is gone, but no crash is lost.
	write(t, dir, "fixed.c", strings.Replace(read(t, testdata, "../../examples/demo/greet.c"), "length < 12 ? length + 1 : length", "length + 1", 1))
	succeed(t, dir, "sanshift-cc", "-O1", "fixed.c", "-o", "greet")
	o = succeed(t, dir, fuzzLine("./greet", "-E", "3000")...)
	kept, _ := filepath.Glob(filepath.Join(dir, "out/main/crashes*/id*"))
	if !strings.Contains(o.stderr, "wrote") || len(listedBugs(t, dir, "out/bugs")) != 0 || len(kept) == 0 || read(t, dir, "out/bugs/fixed", bugs[0].ID, "input") != "NAME=000000000000" {
		t.Errorf("kept %v: %v", kept, o)
	}
	if seeds, _ := os.ReadDir(filepath.Join(dir, "seeds")); len(seeds) != 1 || read(t, dir, "seeds/ada") != "NAME=Ada\n" {
		t.Errorf("the seeds are now %v", seeds)
	}
}

func TestFuzzForwardsADictionaryATimeoutAndAMutator(t *testing.T) {
	t.Parallel()
	mutator := makeOnce(t, "mutator.so", `clang -shared -fPIC mutator.c -o "$OUT"`)
	for name, line := range map[string][]string{
		"dictionary": untilCrash(hashed(t), "-x", "words", "-t", "777"),
		"mutator":    append([]string{"AFL_CUSTOM_MUTATOR_LIBRARY=" + mutator}, untilCrash(hashed(t), "-t777")...),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, dir, "seeds/junk", "some junk")
			write(t, dir, "words", `"zebras"`+"\n")
			if o := run(t, dir, line...); o.status.ExitStatus() != 3 {
				t.Fatal(o)
			}
			b := bugAt(t, listedBugs(t, dir, "out/bugs"), "behind a hash")
			if read(t, b.Input) != "zebras" || !strings.Contains(read(t, dir, "out/main/fuzzer_stats"), "exec_timeout      : 777") {
				t.Errorf("got %q\n%s", read(t, b.Input), read(t, dir, "out/main/fuzzer_stats"))
			}
		})
	}
}

func TestFuzzStopsAtCtrlCAndResumes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "seeds/junk", "some junk")
	var stderr bytes.Buffer
	cmd := command{dir: dir, argv: fuzzLine(hashed(t), "-j", "2")}.prepare(t.Context())
	cmd.Stderr = &stderr
	check(t, cmd.Start())
	queue := func(instance string) []string {
		paths, _ := filepath.Glob(filepath.Join(dir, "out", instance, "queue", "id*"))
		return paths
	}
	eventually(t, "both instances found inputs", func() bool { return len(queue("main")) > 1 && len(queue("secondary1")) > 1 })
	wantRefusal(t, run(t, dir, fuzzLine(hashed(t))...), "out is in use", "another folder")
	processes := aflclient.Tree(cmd.Process.Pid)
	check(t, cmd.Process.Signal(unix.SIGINT))
	if err := cmd.Wait(); err != nil || !strings.Contains(stderr.String(), " execs ") {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	wantAllGone(t, processes)

	found := read(t, queue("main")[1])
	write(t, dir, "seeds/added", "a later seed")
	succeed(t, dir, fuzzLine(hashed(t), "-E", "5000")...)
	if staged, _ := filepath.Glob(filepath.Join(dir, "out/seeds/queue/id:000001*")); len(staged) != 1 || read(t, staged[0]) != "a later seed" {
		t.Errorf("the new seed is not offered: %v", staged)
	}
	if !strings.Contains(read(t, dir, "out/main.log"), "Resuming") || !slices.ContainsFunc(queue("main"), func(path string) bool { return read(t, path) == found }) {
		t.Errorf("%q is not in %v\n%s", found, queue("main"), read(t, dir, "out/main.log"))
	}
}

func TestASeedThatHangsIsNamedAndLeftOut(t *testing.T) {
	t.Parallel()
	dir, temporary := t.TempDir(), t.TempDir()
	write(t, dir, "seeds/good", "work 10")
	write(t, dir, "seeds/empty", "")
	write(t, dir, "seeds/slow", "sleep 1500")
	// An afl-fuzz that was given that seed has left this.
	for _, folder := range []string{"out/seeds/queue/", "out/main/queue/"} {
		write(t, dir, fmt.Sprintf("%sid:000000,%016x", folder, xxh3.HashString("sleep 1500")), "sleep 1500")
	}
	write(t, dir, "out/main/plot_data", "")
	var stderr bytes.Buffer
	cmd := command{dir: dir, argv: append([]string{"TMPDIR=" + temporary}, fuzzLine(workload(t))...)}.prepare(t.Context())
	cmd.Stderr = &stderr
	check(t, cmd.Start())
	eventually(t, "it fuzzed", func() bool { _, err := os.Stat(filepath.Join(dir, "out/main/fuzzer_stats")); return err == nil })
	processes := aflclient.Tree(cmd.Process.Pid)
	check(t, cmd.Process.Kill())
	if _ = cmd.Wait(); !strings.Contains(stderr.String(), `slow" is left out, because it runs for more than 1s`) || !strings.Contains(stderr.String(), `empty" is left out`) {
		t.Error(&stderr)
	}
	wantAllGone(t, processes)
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("the killed campaign has left %v", left)
	}
}

func TestTryingManySeedsShowsProgress(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i := range 50 {
		write(t, dir, fmt.Sprint("seeds/", i), fmt.Sprint("work ", i))
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var shown []string
	o := campaign.Options{Seeds: filepath.Join(dir, "seeds"), Output: workdir.Campaign(filepath.Join(dir, "out")), Instances: 1, Tell: func(string) {}}
	o.Job.Bundle, o.Job.Warn, o.Status = workload(t), o.Tell, func(line string) {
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
	write(t, dir, "seeds/empty", "")
	wantRefusal(t, run(t, dir, fuzzLine(hashed(t))...), "seeds holds no seeds", "put at least one")
	write(t, dir, "seeds/bad", "zebras")
	wantRefusal(t, run(t, dir, append([]string{"PATH=/nowhere", filepath.Join(shared, "sanshift")}, fuzzLine(hashed(t))[1:]...)...), "afl-fuzz", "apt-get install afl++")
	wantRefusal(t, run(t, dir, fuzzLine("./missing")...), "there is no ./missing")
	wantRefusal(t, run(t, dir, fuzzLine("/bin/true")...), "no bitcode", "--binary")
	wantRefusal(t, run(t, dir, fuzzLine(hashed(t), "-o", "seeds/out")...), "keep them apart")
	wantRefusal(t, run(t, dir, fuzzLine(hashed(t), "--time", "soon")...), "--time", "90s")
	wantRefusal(t, run(t, dir, fuzzLine(hashed(t), "-M", "one")...), "-j replaces -M")
	if o := run(t, dir, fuzzLine(hashed(t))...); o.status.ExitStatus() != 1 || !strings.Contains(o.stderr, "every seed crashes") {
		t.Error(o)
	}
	write(t, dir, "seeds/good", "junk")
	if o := run(t, dir, fuzzLine(hashed(t), "-x", "nothing")...); o.status.ExitStatus() != 1 || !strings.Contains(o.stderr, "afl-fuzz failed: Unable to") {
		t.Error(o)
	}
	if o := run(t, dir, fuzzLine(hashed(t), "-E", "2000")...); o.status.ExitStatus() != 3 || !strings.Contains(o.stderr, `bad" is left out, because it crashes with`) {
		t.Error(o)
	}
}

func TestMagicValuesArePassed(t *testing.T) {
	t.Parallel()
	foreign := makeOnce(t, "bugs.cmplog", `AFL_LLVM_CMPLOG=1 afl-clang-fast -O1 -w -DNDEBUG -Dstrstr=never -x c bugs.c <(echo 'long never(void) { return 0; }') -o "$OUT"`)
	ours := bundleOf(t, "magic", `sanshift-cc -O1 -g -w -DNDEBUG -Dstrstr=never bugs.c -x c <(echo 'long never(void) { return 0; }')`)
	for _, cmplog := range []string{ours, foreign} {
		dir := t.TempDir()
		write(t, dir, "in/junk", "some junk of a good length")
		o := succeed(t, dir, "AFL_BENCH_UNTIL_CRASH=1", "AFL_DISABLE_TRIM=1", "afl-fuzz", "-s", "1", "-V", "100", "-i", "in", "-o", "out", "-c", cmplog, "--", ours, "@@")
		// The fuzzer writes no file for a target with shared input, and the foreign binary would see a stale one.
		if strings.Contains(o.stdout+o.stderr, "SHARED MEMORY") != (cmplog == ours) {
			t.Errorf("-c %s: %s", cmplog, o.stdout)
		}
		if crashes := crashesIn(dir); len(crashes) == 0 || !strings.Contains(read(t, crashes[0]), "sesame-open") {
			t.Errorf("-c %s found %v", cmplog, crashes)
		}
	}

	// With no CmpLog, the dictionary alone must do.
	dir := t.TempDir()
	write(t, dir, "in/junk", "junk")
	o := succeed(t, dir, "afl-fuzz", "-s", "1", "-E", "60000", "-t", "1000", "-i", "in", "-o", "out", "--", ours, "@@")
	queue := shell(t, dir, "cat out/default/queue/id*").stdout
	if !strings.Contains(queue, "8BPS") && !strings.Contains(queue, "\xca\xfe\xd0\x0d") {
		t.Errorf("got the queue %q\n%v", queue, o)
	}
	succeed(t, dir, "AFL_NO_AUTODICT=1", "afl-fuzz", "-E", "100", "-i", "in", "-o", "without", "--", ours, "@@")
}

func TestAJunkSeedReachesThePSDLoader(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "seeds/junk", "this is junk, and no image")
	shell(t, dir, `sanshift-cc -O1 -DSTBI_ONLY_PSD -DSTBI_ONLY_GIF `+testdata+`/../bench/targets/stb_image.c -lm -o image
		sanshift build -q --stores minshadow image
		sanshift fuzz image.fuzz -i seeds -o out -s 1 -E 30000 -- @@ || [ $? = 3 ]
		sanshift cover image.fuzz -i seeds -o before -- @@
		sanshift cover image.fuzz -i out -o after -- @@`)
	const unreached = "FNDA:0,stbi__psd_load\n"
	if after := read(t, dir, "after/lcov.info"); !strings.Contains(read(t, dir, "before/lcov.info"), unreached) || strings.Contains(after, unreached) || !strings.Contains(after, ",stbi__psd_load\n") {
		t.Error(after)
	}
}

func TestTheNewDialectIsSpokenToANewFuzzer(t *testing.T) {
	t.Parallel()
	fuzzer := makeOnce(t, "new_fuzzer", `clang -D_GNU_SOURCE new_fuzzer.c -o "$OUT"`)
	if o := succeed(t, "", fuzzer, binaryOf(t, "bugs", "gcc -O1 -w -s bugs.c")); !strings.Contains(o.stdout, "word 8BPS\n") {
		t.Errorf("without source: %v", o)
	}
	o := run(t, "", fuzzer, bugsBundle(t))
	size := strings.TrimSpace(succeed(t, "", "AFL_DUMP_MAP_SIZE=1", bugsBundle(t)).stdout)
	for _, want := range []string{fmt.Sprintf("map %s\n", size), "word 8BPS\n", "word SPB8\n", "word recurse\n", "status 0x200\n"} {
		if o.status != 0 || !strings.Contains(o.stdout, want) {
			t.Errorf("want %q, got %v", want, o)
		}
	}
}

func TestFuzzTakesAClosedLibraryAndItsHarness(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, "vendor")
	write(t, dir, "seeds/junk", "junk")
	succeed(t, dir, aarch64.triple+"-gcc", "-O2", "-s", "-fPIC", "-shared", "vendor.c", "-o", "libvendor.so")
	line := []string{"sanshift", "fuzz", "--binary", "libvendor.so", "--harness", "harness.c", "--harness-flag", "-Iinclude", "-i", "seeds", "-o", "out", "-E", "500"}
	for _, step := range []struct {
		flag   string
		builds bool
	}{{"-j1", true}, {"-j1", false}, {"--harness-flag=-DOTHER", true}} {
		if o := run(t, dir, append(line, step.flag)...); strings.Contains(o.stderr, "wrote") != step.builds || !strings.Contains(o.stderr, " execs ") {
			t.Errorf("%+v: %v", step, o)
		}
	}
}
