package fuzzers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

// The tests in this file drive whichever release of AFL++ is installed.

func fuzzerHelp(t *testing.T) string { return kit.Run(t, "", "afl-fuzz", "-hh").Stdout }

func TestRealToolsFuzzByTheFutexWhereItIsOffered(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "in/seed", "NAME=Ada\n")
	o := kit.Succeed(t, dir, "afl-fuzz", "-s", "1", "-E", "20000", "-t", "5000", "-i", "in", "-o", "out", "--", kit.Greet(t), "@@")
	if log := o.Stdout + o.Stderr; strings.Contains(log, "Using futex") != strings.Contains(fuzzerHelp(t), "futex") || !strings.Contains(log, "SHARED MEMORY") {
		t.Error(o)
	}
	if len(kit.CrashesIn(dir)) == 0 || fuzzerStat(t, dir, "stability") < 99 || fuzzerStat(t, dir, "saved_hangs") > 0 {
		t.Fatal(kit.Read(t, dir, "out/default/fuzzer_stats"))
	}
	kit.WantBug(t, kit.Run(t, "", kit.Greet(t), kit.CrashesIn(dir)[0]), "heap-buffer-overflow")
}

func TestRealToolsTellEachInputOfAFolderApart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// In either order, ordinary inputs come both before and after the crash and the hang.
	inputs := []string{"exit 1", "work 1", "exit 2", "index 10", "global 1", "sleep 1", "exit 3", "hang 0", "index 1", "leak 1", "exit 4"}
	for i, input := range inputs {
		kit.Write(t, dir, fmt.Sprintf("in/%02d", i), input)
	}
	kit.Run(t, dir, "afl-showmap", "-q", "-t", "2000", "-i", "in", "-o", "maps", "--", kit.Workload(t), "@@")
	for i, input := range inputs {
		if name := fmt.Sprintf("%02d", i); input != "index 10" && input != "hang 0" {
			kit.Succeed(t, dir, "afl-showmap", "-q", "-o", "one", "--", kit.Workload(t), "in/"+name)
			if kit.Read(t, dir, "one") != kit.Read(t, dir, "maps", name) {
				t.Errorf("%s: got\n%s\nand alone\n%s", input, kit.Read(t, dir, "maps", name), kit.Read(t, dir, "one"))
			}
		}
	}
	kit.Succeed(t, dir, "AFL_ALLOW_TMP=1", "afl-cmin", "-t", "2000", "-i", "in", "-o", "fewer", "--", kit.Workload(t), "@@")
	kept := kit.Shell(t, dir, "for f in fewer/*; do cat $f; echo; done").Stdout
	for word, want := range map[string]int{"exit": 1, "work": 1, "global": 1, "sleep": 1, "index 1\n": 1, "leak": 1, "index 10": 0, "hang": 0} {
		if strings.Count(kept, word) != want {
			t.Errorf("afl-cmin is to keep %d of %q, and kept\n%s", want, word, kept)
		}
	}
}

func TestRealToolsMinimizeAnInputOfAnySize(t *testing.T) {
	t.Parallel()
	for _, blanks := range []int{100, 1<<20 + 100} {
		dir := t.TempDir()
		kit.Write(t, dir, "crash", strings.Repeat(" ", blanks)+"index 10")
		kit.Succeed(t, dir, "afl-tmin", "-t", "5000", "-i", "crash", "-o", "small", "--", kit.Workload(t), "@@")
		if small := kit.Read(t, dir, "small"); small != "index 10" {
			t.Errorf("after %d blanks: got %.100q", blanks, small)
		}
	}
}

func TestRealToolsShowEveryProgramTheCurrentInput(t *testing.T) {
	t.Parallel()
	const compile = `AFL_LLVM_CMPLOG=1 afl-clang-fast -O1 -w -s peer.c -o "$OUT"`
	programs := map[string]string{
		"bundle":  kit.BundleOf(t, "peer", "sanshift-cc -O1 -w peer.c"),
		"file":    kit.MakeOnce(t, "peer.file", compile),
		"harness": kit.MakeOnce(t, "peer.harness", compile+" -DHARNESS"),
	}
	// Each option's binary gets a name, and leads to a crash that begins so.
	type place struct {
		name, crash string
		pairs       [][2]string
	}
	pairs := [][2]string{{"bundle", "harness"}, {"bundle", "bundle"}, {"bundle", "file"}, {"file", "bundle"}, {"harness", "bundle"}}
	places := map[string]place{"-c": {"cmplog", "\x88\x77\x66\x55\x44\x33\x22\x11", pairs}}
	if strings.Contains(fuzzerHelp(t), "-w san") {
		// A harness as its SAND binary crashes afl-fuzz 5.02, whatever the target.
		places["-w"] = place{"sand", "\xc8", pairs[1:]}
	}
	for option, p := range places {
		for _, pair := range p.pairs {
			t.Run(pair[0]+option+"-"+pair[1], func(t *testing.T) {
				dir := t.TempDir()
				kit.Write(t, dir, "in/seed", "some junk")
				kit.Check(t, os.WriteFile(filepath.Join(dir, p.name), []byte(kit.Read(t, programs[pair[1]])), 0o755))
				o := kit.Succeed(t, dir, "AFL_BENCH_UNTIL_CRASH=1", "AFL_NO_AUTODICT=1", "afl-fuzz", "-s", "1", "-E", "30000", "-t", "5000", "-i", "in", "-o", "out",
					option, "./"+p.name, "--", programs[pair[0]], "@@")
				if crashes := kit.CrashesIn(dir); len(crashes) == 0 || !strings.HasPrefix(kit.Read(t, crashes[0]), p.crash) {
					t.Errorf("found %v: %v", crashes, o)
				}
			})
		}
	}
}
