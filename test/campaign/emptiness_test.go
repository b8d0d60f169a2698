package campaign

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/test/kit"
)

func TestACampaignThatWouldTestNothingFails(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/seed", "a seed")
	onStdin := func(program string) []string {
		return []string{"sanshift", "fuzz", program, "-i", "seeds", "-o", "out", "-E", "500"}
	}
	for _, program := range []string{kit.Silence(t), kit.BinaryOf(t, "silence", "gcc -O1 -w -s silence.c")} {
		kit.WantWords(t, kit.Run(t, dir, append([]string{"WANTS_FILE=1"}, onStdin(program)...)...), 1, "usage: silence FILE", "status 5 without reading", "@@")
		kit.WantWords(t, kit.Run(t, dir, append([]string{"NEEDS=table.dat"}, kit.FuzzLine(program, "-E", "500")...)...), 1, "table.dat: No such file", "without reading its input")
	}
	kit.WantWords(t, kit.Run(t, dir, append(onStdin(kit.Stateful(t)), "--", "seeds/seed")...), 1, "without reading")
}

// afl-fuzz 5.02 takes the CmpLog binary for its target.
func TestACampaignFailsIfTheFuzzerRunsAnotherProgram(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/seed", "exit 0")
	kit.Check(t, os.Chmod(kit.Write(t, dir, "afl-fuzz", "#!/bin/sh\nsleep 0.1; mkdir -p out/main; touch out/main/fuzzer_stats; exec sleep 100\n"), 0o755))
	kit.WantWords(t, kit.Run(t, dir, append([]string{"PATH=" + dir + ":" + os.Getenv("PATH")}, kit.FuzzLine(kit.Workload(t), "-c", "other")...)...), 1, "nothing is checked", "leave -c out")
}

func TestACampaignWithOnePathIsToldOf(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/seed", "a seed")
	const warning = "no input has changed the program's path"
	kit.WantWords(t, kit.Run(t, dir, append([]string{"READS_FIRST=1", "NEEDS=table.dat"}, kit.FuzzLine(kit.Silence(t), "-E", "2000")...)...), 0, warning, "the program says: table.dat")
	if o := kit.Succeed(t, dir, kit.FuzzLine(kit.Hashed(t), "-E", "5000", "-s", "1", "-o", "other")...); strings.Contains(o.Stderr, "warning") {
		t.Error(o)
	}
}

func TestACampaignPassesWarningsOnAsTheyCome(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/hog", "hog")
	kit.Write(t, dir, "seeds/seed", "a seed")
	stderr, err := os.Create(filepath.Join(dir, "stderr"))
	kit.Check(t, err)
	defer stderr.Close()
	cmd := kit.Command{Dir: dir, Argv: kit.FuzzLine(kit.Silence(t), "--rss-limit-mb", "50", "-t", "10000")}.Prepare(t.Context())
	cmd.Stderr = stderr
	kit.Check(t, cmd.Start())
	kit.Eventually(t, "the warning was shown", func() bool {
		return strings.Contains(kit.Read(t, stderr.Name()), "warning: an input ran out of memory")
	})
	kit.Check(t, cmd.Process.Signal(unix.SIGINT))
	_ = cmd.Wait() // it may have found a bug by now
	if !strings.Contains(kit.Read(t, stderr.Name()), "saved in out/main/out-of-memory") || !slices.Contains(kit.ContentsOf(t, dir, "out/main/out-of-memory"), "hog") {
		t.Error(kit.Read(t, stderr.Name()))
	}
}

func TestACampaignListsABugThatTakesSeveralInputs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, seed := range []string{"O", "C", "U"} {
		kit.Write(t, dir, "seeds/"+seed, seed)
	}
	o := kit.Run(t, dir, "sanshift", "fuzz", kit.Stateful(t), "-i", "seeds", "-o", "out", "-s", "1", "-E", "20000")
	bugs := kit.ListedBugs(t, dir, "out/bugs")
	if o.Status.ExitStatus() != 3 || len(bugs) != 1 {
		t.Fatal(o)
	}
	b := bugs[0]
	kit.WantBug(t, kit.Run(t, "", "sh", "-c", b.Command), "heap-use-after-free")
	if len(kit.ContentsOf(t, b.Input)) != 3 {
		t.Errorf("got %q", kit.ContentsOf(t, b.Input))
	}
}
