package test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/report"
	"github.com/sanshift/sanshift/test/aflclient"
)

// binaryOf compiles the arguments, and returns a bundle made without their source.
func binaryOf(t *testing.T, name, compile string) string {
	t.Helper()
	return makeOnce(t, name+"-binary", compile+` -o "$OUT.plain"; sanshift build -q --binary "$OUT.plain" -o "$OUT"`)
}

func installed(t *testing.T, name string) string {
	return makeOnce(t, name+".fuzz", `sanshift build -q --binary `+name+` -o "$OUT"`)
}

func strippedWorkload(t *testing.T) string {
	return ownGuest.workload(t)
}

func TestHeapCasesAreCaughtWithoutSource(t *testing.T) { forEach(t, allGuests, heapCasesAreCaught) }

func heapCasesAreCaught(t *testing.T, g guest) {
	program := g.binary(t, "cases", compileCases("gcc", "g++", "-O1 -fno-builtin -DNO_SOURCE -s"))
	all := listCases(t, g.plainly(program+".plain")...)
	// Compiled checks know the read of an array's length from any other.
	all[slices.IndexFunc(all, func(c detectionCase) bool { return c.name == "double_delete_of_array" })].bug = "heap-use-after-free"
	onHeap := func(c detectionCase) bool {
		return strings.HasPrefix(c.bug, "heap-") || strings.HasSuffix(c.bug, "-free") || strings.HasSuffix(c.bug, "-mismatch")
	}
	if count := len(slices.DeleteFunc(slices.Clone(all), func(c detectionCase) bool { return !onHeap(c) })); count < 100 {
		t.Fatalf("only %d cases are on the heap", count)
	}
	t.Run("by hand", func(t *testing.T) {
		t.Parallel()
		for i, c := range all {
			if onHeap(c) && i%8 == 0 {
				c.byHand(t, program, "auto")
			}
		}
	})
	t.Run("rewound", func(t *testing.T) {
		t.Parallel()
		s := serve(t, withFile(program))
		for _, c := range all {
			if r := s.want(c.input(0), forksrv.OK); r.ExitCode != 0 {
				t.Errorf("%s: the good twin exits with %d", c.name, r.ExitCode)
			}
			if !onHeap(c) {
				continue
			}
			r, err := s.Run(t.Context(), []byte(c.input(1)))
			if check(t, err); r.Outcome != forksrv.Crash || r.Report().Bug != c.bug {
				t.Errorf("%s: want %s, got %v: %+v", c.name, c.bug, r.Outcome, r.Report())
			}
		}
		if stats := s.Stats(); stats.Unrepeated != 0 || stats.Rewound < 100 {
			t.Errorf("got %+v\n%s", stats, s.warnings)
		}
	})
}

func TestReadingAheadIsNoFinding(t *testing.T) { forEach(t, allGuests, readingAheadIsNoFinding) }

func readingAheadIsNoFinding(t *testing.T, g guest) {
	program := g.binary(t, "strings", "gcc -O1 -fno-builtin -w -s strings.c")
	for _, preload := range []string{"A=", "LD_PRELOAD=libm.so.6"} {
		if want, got := succeed(t, "", append([]string{preload}, g.plainly(program+".plain")...)...), run(t, "", preload, program); got != want {
			t.Errorf("want %v\ngot %v", want, got)
		}
	}
	wantBug(t, run(t, "", program, "unterminated"), "heap-buffer-overflow")
}

func TestLongDoublesAreCheckedWithoutSource(t *testing.T) {
	t.Parallel()
	program := binaryOf(t, "wide", "gcc -O1 -s wide.c")
	succeed(t, "", program)
	for addressing := range 5 {
		if r := wantBug(t, run(t, "", program, fmt.Sprint(addressing)), "heap-buffer-overflow"); r.Access != "READ" || !strings.Contains(r.Text, "0 bytes after") {
			t.Error(r.Text)
		}
	}
}

func TestReportsWithoutSourceHaveWholeStacks(t *testing.T) {
	forEach(t, allGuests, reportsHaveWholeStacks)
}

func reportsHaveWholeStacks(t *testing.T, g guest) {
	const compile = "g++ -O2 -fomit-frame-pointer -fno-optimize-sibling-calls -fno-reorder-blocks-and-partition stacks.cpp"
	program := g.binary(t, "stacks", compile)
	names := func(frames []report.Frame) (all string) {
		for _, f := range frames[:min(len(frames), 3)] {
			all += f.Function + " "
		}
		return all
	}
	for _, blocking := range []string{"none", "libc"} {
		r := wantBug(t, run(t, "", program, blocking), "heap-use-after-free")
		if names(r.Stack) != "touch outer main " || names(r.Freed) != "release outer main " || names(r.Allocated) != "allocate outer main " || r.Access != "READ" || r.Size != 1 {
			t.Error(r.Text)
		}
	}
	if o := run(t, "", program, "kernel"); o.status == 0 || !strings.Contains(o.stderr, "ERROR: AddressSanitizer") {
		t.Errorf("with every signal blocked: %v", o)
	}
	stripped := g.binary(t, "stripped-stacks", compile+" -s")
	if r := wantBug(t, run(t, "", stripped), "heap-use-after-free"); len(r.Stack) < 3 || r.Stack[2].Module != filepath.Base(stripped)+".plain" || r.Stack[2].Offset == 0 {
		t.Error(r.Text)
	}
}

func TestLibrariesWithoutSourceAreCheckedAndCovered(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "main.c", "int inner(int, char **); int main(int c, char **v) { return inner(c, v); }")
	o := shell(t, dir, `mkdir lib; gcc -O1 -w -s -fPIC -shared -Dmain=inner `+testdata+`/bugs.c -o lib/libbugs.so
		gcc -s -no-pie main.c -Llib -lbugs '-Wl,-rpath,$ORIGIN/lib' -o prog; sanshift build --binary prog; rm prog`)
	if !strings.Contains(o.stderr, "never calls the system's malloc") || !strings.Contains(o.stderr, "stack and global overflows need the source") {
		t.Error(o)
	}
	s := serve(t, withFile(filepath.Join(dir, "prog.fuzz")))
	plain := bytes.Clone(s.want("plain", forksrv.OK).Coverage)
	if bytes.Equal(plain, s.want("leave", forksrv.OK).Coverage) || !bytes.Equal(plain, s.want("plain", forksrv.OK).Coverage) {
		t.Error("the library's paths do not show in the map")
	}
	if r := s.want("second", forksrv.Crash).Report(); filepath.Base(r.Stack[0].Module) != "libbugs.so" {
		t.Error(r.Text)
	}
}

func TestInstalledProgramsPrintTheSame(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "good.xml", `<?xml version="1.0" encoding="ISO-8859-2"?><!DOCTYPE a [<!ENTITY e "x">]><a b="1"><c>&e;</c><![CDATA[d]]></a>`)
	write(t, dir, "bad.xml", "<a><b></a>")
	for _, line := range [][]string{{"readelf", "-a", "/bin/ls"}, {"readelf", "-a", "bad.xml"}, {"xmllint", "--noent", "--format", "good.xml"}, {"xmllint", "bad.xml"},
		// Its regular expressions are compiled to code that reads ahead.
		{"git", "-C", testdata, "grep", "--no-index", "-P", `sesame\W+\w`, "bugs.c"}} {
		if want, got := run(t, dir, line...), run(t, dir, append([]string{installed(t, line[0])}, line[1:]...)...); got != want {
			t.Errorf("want %v\ngot %v", want, got)
		}
	}
}

func TestRewindUnderTheEmulatorEqualsAFork(t *testing.T) {
	t.Parallel()
	o := forksrv.Options{Bundle: installed(t, "readelf"), Args: []string{"-a", "@@"}}
	object := read(t, makeOnce(t, "workload.o", `gcc -w -c workload.c -o "$OUT"`))
	forked, rewound, gated := serve(t, o, "reset=fork"), serve(t, o, "sample_every=10"), serve(t, o, "gate=pattern", "gate_use=always", "gate_audit=0")
	for i := range 12 {
		input := object[:len(object)-i%4*300]
		want := forked.want(input, forksrv.OK)
		for _, s := range []server{rewound, gated} {
			if got := s.want(input, forksrv.OK); got.ExitCode != want.ExitCode || !bytes.Equal(got.Coverage, want.Coverage) {
				t.Errorf("input %d differs: %+v", i, s.Stats())
			}
		}
	}
	if stats := rewound.Stats(); stats.Rewound != 12 || stats.Accesses == 0 || stats.Inserts == 0 || gated.Stats().Checked > 4 {
		t.Errorf("got %+v and %+v", stats, gated.Stats())
	}
}

func TestOutcomesWithoutSourceReachTheFuzzer(t *testing.T) {
	forEach(t, allGuests, outcomesReachTheFuzzer)
}

func outcomesReachTheFuzzer(t *testing.T, g guest) {
	f := underFuzzer(t, aflclient.Options{Argv: []string{g.workload(t)}})
	f.wantExit("exit 23", 23)
	f.wantCrash("index 10")
	f.wantCrash("signal 11")
	f.wantExit("hoard 17", 1) // there is no stock ASan to fall back on
	f.Timeout = 200 * time.Millisecond
	for _, input := range []string{"hang 0", "hang 1", "sleep 100000"} {
		if r := f.run(input); !r.TimedOut {
			t.Errorf("%s: got %+v", input, r)
		}
	}
	f.Timeout = time.Minute
	f.wantExit("exit 3", 3)
	processes := f.Descendants()
	check(t, f.Close())
	wantAllGone(t, processes)
}

func TestFuzzFindsAOneByteOverflowInAStrippedProgram(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "seeds/ada", "NAME=Ada\n")
	succeed(t, dir, "gcc", "-O1", "-s", filepath.Join(testdata, "../../examples/demo/greet.c"), "-o", "greet")
	o := run(t, dir, untilCrash("./greet", "--binary")...)
	bugs := listedBugs(t, dir, "out/bugs")
	if o.status.ExitStatus() != 3 || len(bugs) != 1 || !strings.Contains(o.stdout, "heap-buffer-overflow in greet+0x") {
		t.Fatal(o)
	}
	if r := wantBug(t, run(t, "", "sh", "-c", bugs[0].Command), "heap-buffer-overflow"); r.Size != 1 || !strings.Contains(r.Text, "0 bytes after") {
		t.Error(r.Text)
	}
}

func TestWhatCannotBeCheckedIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "main.c", "#include <stdlib.h>\nint main(void) { return !malloc(1); }")
	write(t, dir, "own.c", "static char pool[99]; void *malloc(unsigned long n) { return pool; } int main(void) { return !malloc(1); }")
	write(t, dir, "script", "#!/bin/sh\n")
	shell(t, dir, `gcc -s -static main.c -o static; gcc -s -fno-builtin own.c -o own; gcc main.c -o fine; cp fine mips
		printf '\10' | dd of=mips bs=1 seek=18 conv=notrunc
		gcc -shared main.c -o libgone.so; gcc main.c -Wl,--no-as-needed -L. -lgone -o needy; rm libgone.so
		arm-linux-gnueabihf-gcc main.c -o armel; printf '\2' | dd of=armel bs=1 seek=37 conv=notrunc`)
	for program, phrases := range map[string][]string{
		"static": {"statically linked and stripped", "dynamically linked"}, "own": {"its own malloc", "system's allocator"}, "script": {"is a script"},
		"mips": {"MIPS", "unsupported architecture"}, "armel": {"armel", "armhf"}, "needy": {"libgone.so"}, "missing": {"no such file"},
	} {
		wantRefusal(t, run(t, dir, "sanshift", "build", "--binary", program, "-o", "bundle"), phrases...)
	}
	wantRefusal(t, run(t, dir, "SANSHIFT_QEMU=", "PATH=/nowhere", filepath.Join(shared, "sanshift"), "build", "--binary", "fine"), "qemu-x86_64", "apt-get install qemu-user")
	if left, _ := filepath.Glob(filepath.Join(dir, "*bundle*")); left != nil {
		t.Errorf("left %v", left)
	}

	bundle := strippedWorkload(t)
	wantRefusal(t, run(t, dir, "SANSHIFT_QEMU=", "PATH=/nowhere", bundle), "apt-get install qemu-user")
	wantRefusal(t, run(t, dir, "SANSHIFT_STORE=token", bundle), "no token variant", "without source")
	if o := run(t, dir, "sanshift", "doctor", bundle); !strings.Contains(o.stdout, fmt.Sprintf("%-13s catches a planted overflow", "minshadow")) {
		t.Error(o)
	}
}

func TestTheQEMUCanBeChosenAndOneWithoutPluginsIsNamed(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), strippedWorkload(t)
	working := "SANSHIFT_QEMU=" + strings.TrimSpace(shell(t, dir, `echo "${SANSHIFT_QEMU:-$(command -v qemu-x86_64)}"`).stdout)
	// This is how the one of Debian 13 answers.
	check(t, os.Chmod(write(t, dir, "qemu-x86_64", "#!/bin/sh\necho \"qemu: unknown option 'plugin'\" >&2\nexit 1\n"), 0o755))
	with := func(argv ...string) command {
		return command{dir, "index 10", append([]string{"SANSHIFT_QEMU=", "PATH=" + dir + ":" + os.Getenv("PATH")}, argv...)}
	}
	cause := []string{dir + "/qemu-x86_64 was built without plugins", "scripts/build-qemu"}
	wantRefusal(t, with("sanshift", "build", "--binary", bundle+".plain", "-o", "bundle").run(t), cause...)
	wantRefusal(t, with(bundle).run(t), cause...)
	if o := with("sanshift", "doctor", bundle).run(t); o.status == 0 || strings.Count(o.stdout, cause[0]) != 2 {
		t.Error(o)
	}
	wantRefusal(t, with("SANSHIFT_QEMU=/nowhere", bundle).run(t), "SANSHIFT_QEMU", "no program")
	wantBug(t, with(working, bundle).run(t), "heap-buffer-overflow")
}
