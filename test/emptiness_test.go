package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func wantWords(t *testing.T, o outcome, status int, phrases ...string) {
	t.Helper()
	if o.status.ExitStatus() != status || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(o.stderr, phrase) }) {
		t.Errorf("want status %d and %q, got %v", status, phrases, o)
	}
}

func TestACampaignThatWouldTestNothingFails(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "seeds/seed", "a seed")
	onStdin := func(program string) []string {
		return []string{"sanshift", "fuzz", program, "-i", "seeds", "-o", "out", "-E", "500"}
	}
	for _, program := range []string{silence(t), binaryOf(t, "silence", "gcc -O1 -w -s silence.c")} {
		wantWords(t, run(t, dir, append([]string{"WANTS_FILE=1"}, onStdin(program)...)...), 1, "usage: silence FILE", "status 5 without reading", "@@")
		wantWords(t, run(t, dir, append([]string{"NEEDS=table.dat"}, fuzzLine(program, "-E", "500")...)...), 1, "table.dat: No such file", "without reading its input")
	}
	wantWords(t, run(t, dir, append(onStdin(stateful(t)), "--", "seeds/seed")...), 1, "without reading")
}

// afl-fuzz 5.02 takes the CmpLog binary for its target.
func TestACampaignFailsIfTheFuzzerRunsAnotherProgram(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "seeds/seed", "exit 0")
	check(t, os.Chmod(write(t, dir, "afl-fuzz", "#!/bin/sh\nsleep 0.1; mkdir -p out/main; touch out/main/fuzzer_stats; exec sleep 100\n"), 0o755))
	wantWords(t, run(t, dir, append([]string{"PATH=" + dir + ":" + os.Getenv("PATH")}, fuzzLine(workload(t), "-c", "other")...)...), 1, "nothing is checked", "leave -c out")
}

func TestACampaignWithOnePathIsToldOf(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "seeds/seed", "a seed")
	const warning = "no input has changed the program's path"
	wantWords(t, run(t, dir, append([]string{"READS_FIRST=1", "NEEDS=table.dat"}, fuzzLine(silence(t), "-E", "2000")...)...), 0, warning, "the program says: table.dat")
	if o := succeed(t, dir, fuzzLine(hashed(t), "-E", "5000", "-s", "1", "-o", "other")...); strings.Contains(o.stderr, "warning") {
		t.Error(o)
	}
}

func TestACampaignPassesWarningsOnAsTheyCome(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "seeds/hog", "hog")
	write(t, dir, "seeds/seed", "a seed")
	stderr, err := os.Create(filepath.Join(dir, "stderr"))
	check(t, err)
	defer stderr.Close()
	cmd := command{dir: dir, argv: fuzzLine(silence(t), "--rss-limit-mb", "50", "-t", "10000")}.prepare(t.Context())
	cmd.Stderr = stderr
	check(t, cmd.Start())
	eventually(t, "the warning was shown", func() bool { return strings.Contains(read(t, stderr.Name()), "warning: an input ran out of memory") })
	check(t, cmd.Process.Signal(unix.SIGINT))
	_ = cmd.Wait() // it may have found a bug by now
	if !strings.Contains(read(t, stderr.Name()), "saved in out/main/out-of-memory") || !slices.Contains(contentsOf(t, dir, "out/main/out-of-memory"), "hog") {
		t.Error(read(t, stderr.Name()))
	}
}

func TestACampaignListsABugThatTakesSeveralInputs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, seed := range []string{"O", "C", "U"} {
		write(t, dir, "seeds/"+seed, seed)
	}
	o := run(t, dir, "sanshift", "fuzz", stateful(t), "-i", "seeds", "-o", "out", "-s", "1", "-E", "20000")
	bugs := listedBugs(t, dir, "out/bugs")
	if o.status.ExitStatus() != 3 || len(bugs) != 1 {
		t.Fatal(o)
	}
	b := bugs[0]
	if wantBug(t, run(t, "", "sh", "-c", b.Command), "heap-use-after-free"); len(contentsOf(t, b.Input)) != 3 {
		t.Errorf("got %q", contentsOf(t, b.Input))
	}
}
