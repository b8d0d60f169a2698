package detect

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
	"github.com/sanshift/sanshift/test/kit"
)

func installed(t *testing.T, name string) string {
	return kit.MakeOnce(t, name+".fuzz", `sanshift build -q --binary `+name+` -o "$OUT"`)
}

func TestHeapCasesAreCaughtWithoutSource(t *testing.T) { forEach(t, kit.AllGuests, heapCasesAreCaught) }

func heapCasesAreCaught(t *testing.T, g kit.Guest) {
	program := g.Binary(t, "cases", kit.CompileCases("gcc", "g++", "-O1 -fno-builtin -DNO_SOURCE -s"))
	all := listCases(t, g.Plainly(program+".plain")...)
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
		s := kit.Serve(t, kit.WithFile(program))
		for _, c := range all {
			if r := s.Want(c.input(0), forksrv.OK); r.ExitCode != 0 {
				t.Errorf("%s: the good twin exits with %d", c.name, r.ExitCode)
			}
			if !onHeap(c) {
				continue
			}
			r, err := s.Run(t.Context(), []byte(c.input(1)))
			kit.Check(t, err)
			if r.Outcome != forksrv.Crash || r.Report().Bug != c.bug {
				t.Errorf("%s: want %s, got %v: %+v", c.name, c.bug, r.Outcome, r.Report())
			}
		}
		if stats := s.Stats(); stats.Unrepeated != 0 || stats.Rewound < 100 {
			t.Errorf("got %+v\n%s", stats, s.Warnings)
		}
	})
}

func TestReadingAheadIsNoFinding(t *testing.T) { forEach(t, kit.AllGuests, readingAheadIsNoFinding) }

func readingAheadIsNoFinding(t *testing.T, g kit.Guest) {
	program := g.Binary(t, "strings", "gcc -O1 -fno-builtin -w -s strings.c")
	for _, preload := range []string{"A=", "LD_PRELOAD=libm.so.6"} {
		if want, got := kit.Succeed(t, "", append([]string{preload}, g.Plainly(program+".plain")...)...), kit.Run(t, "", preload, program); got != want {
			t.Errorf("want %v\ngot %v", want, got)
		}
	}
	kit.WantBug(t, kit.Run(t, "", program, "unterminated"), "heap-buffer-overflow")
}

func TestLongDoublesAreCheckedWithoutSource(t *testing.T) {
	t.Parallel()
	program := kit.BinaryOf(t, "wide", "gcc -O1 -s wide.c")
	kit.Succeed(t, "", program)
	for addressing := range 5 {
		if r := kit.WantBug(t, kit.Run(t, "", program, fmt.Sprint(addressing)), "heap-buffer-overflow"); r.Access != "READ" || !strings.Contains(r.Text, "0 bytes after") {
			t.Error(r.Text)
		}
	}
}

func TestReportsWithoutSourceHaveWholeStacks(t *testing.T) {
	forEach(t, kit.AllGuests, reportsHaveWholeStacks)
}

func reportsHaveWholeStacks(t *testing.T, g kit.Guest) {
	const compile = "g++ -O2 -fomit-frame-pointer -fno-optimize-sibling-calls -fno-reorder-blocks-and-partition stacks.cpp"
	program := g.Binary(t, "stacks", compile)
	names := func(frames []report.Frame) (all string) {
		for _, f := range frames[:min(len(frames), 3)] {
			all += f.Function + " "
		}
		return all
	}
	for _, blocking := range []string{"none", "libc"} {
		r := kit.WantBug(t, kit.Run(t, "", program, blocking), "heap-use-after-free")
		if names(r.Stack) != "touch outer main " || names(r.Freed) != "release outer main " || names(r.Allocated) != "allocate outer main " || r.Access != "READ" || r.Size != 1 {
			t.Error(r.Text)
		}
	}
	if o := kit.Run(t, "", program, "kernel"); o.Status == 0 || !strings.Contains(o.Stderr, "ERROR: AddressSanitizer") {
		t.Errorf("with every signal blocked: %v", o)
	}
	stripped := g.Binary(t, "stripped-stacks", compile+" -s")
	if r := kit.WantBug(t, kit.Run(t, "", stripped), "heap-use-after-free"); len(r.Stack) < 3 || r.Stack[2].Module != filepath.Base(stripped)+".plain" || r.Stack[2].Offset == 0 {
		t.Error(r.Text)
	}
}

func TestLibrariesWithoutSourceAreCheckedAndCovered(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "main.c", "int inner(int, char **); int main(int c, char **v) { return inner(c, v); }")
	o := kit.Shell(t, dir, `mkdir lib; gcc -O1 -w -s -fPIC -shared -Dmain=inner `+kit.Testdata+`/bugs.c -o lib/libbugs.so
		gcc -s -no-pie main.c -Llib -lbugs '-Wl,-rpath,$ORIGIN/lib' -o prog; sanshift build --binary prog; rm prog`)
	if !strings.Contains(o.Stderr, "never calls the system's malloc") || !strings.Contains(o.Stderr, "stack and global overflows need the source") {
		t.Error(o)
	}
	s := kit.Serve(t, kit.WithFile(filepath.Join(dir, "prog.fuzz")))
	plain := bytes.Clone(s.Want("plain", forksrv.OK).Coverage)
	if bytes.Equal(plain, s.Want("leave", forksrv.OK).Coverage) || !bytes.Equal(plain, s.Want("plain", forksrv.OK).Coverage) {
		t.Error("the library's paths do not show in the map")
	}
	if r := s.Want("second", forksrv.Crash).Report(); filepath.Base(r.Stack[0].Module) != "libbugs.so" {
		t.Error(r.Text)
	}
}

func TestInstalledProgramsPrintTheSame(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "good.xml", `<?xml version="1.0" encoding="ISO-8859-2"?><!DOCTYPE a [<!ENTITY e "x">]><a b="1"><c>&e;</c><![CDATA[d]]></a>`)
	kit.Write(t, dir, "bad.xml", "<a><b></a>")
	for _, line := range [][]string{{"readelf", "-a", "/bin/ls"}, {"readelf", "-a", "bad.xml"}, {"xmllint", "--noent", "--format", "good.xml"}, {"xmllint", "bad.xml"},
		// Its regular expressions are compiled to code that reads ahead.
		{"git", "-C", kit.Testdata, "grep", "--no-index", "-P", `sesame\W+\w`, "bugs.c"}} {
		if want, got := kit.Run(t, dir, line...), kit.Run(t, dir, append([]string{installed(t, line[0])}, line[1:]...)...); got != want {
			t.Errorf("want %v\ngot %v", want, got)
		}
	}
}

func TestRewindUnderTheEmulatorEqualsAFork(t *testing.T) {
	t.Parallel()
	o := forksrv.Options{Bundle: installed(t, "readelf"), Args: []string{"-a", "@@"}}
	object := kit.Read(t, kit.MakeOnce(t, "workload.o", `gcc -w -c workload.c -o "$OUT"`))
	forked, rewound, gated := kit.Serve(t, o, "reset=fork"), kit.Serve(t, o, "sample_every=10"), kit.Serve(t, o, "gate=pattern", "gate_use=always", "gate_audit=0")
	for i := range 12 {
		input := object[:len(object)-i%4*300]
		want := forked.Want(input, forksrv.OK)
		for _, s := range []kit.Server{rewound, gated} {
			if got := s.Want(input, forksrv.OK); got.ExitCode != want.ExitCode || !bytes.Equal(got.Coverage, want.Coverage) {
				t.Errorf("input %d differs: %+v", i, s.Stats())
			}
		}
	}
	if stats := rewound.Stats(); stats.Rewound != 12 || stats.Accesses == 0 || stats.Inserts == 0 || gated.Stats().Checked > 4 {
		t.Errorf("got %+v and %+v", stats, gated.Stats())
	}
}

func TestOutcomesWithoutSourceReachTheFuzzer(t *testing.T) {
	forEach(t, kit.AllGuests, outcomesReachTheFuzzer)
}

func outcomesReachTheFuzzer(t *testing.T, g kit.Guest) {
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{g.Workload(t)}})
	f.WantExit("exit 23", 23)
	f.WantCrash("index 10")
	f.WantCrash("signal 11")
	f.WantExit("hoard 17", 1) // there is no stock ASan to fall back on
	f.Timeout = 200 * time.Millisecond
	for _, input := range []string{"hang 0", "hang 1", "sleep 100000"} {
		if r := f.Run(input); !r.TimedOut {
			t.Errorf("%s: got %+v", input, r)
		}
	}
	f.Timeout = time.Minute
	f.WantExit("exit 3", 3)
	processes := f.Descendants()
	kit.Check(t, f.Close())
	kit.WantAllGone(t, processes)
}

func TestFuzzFindsAOneByteOverflowInAStrippedProgram(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/ada", "NAME=Ada\n")
	kit.Succeed(t, dir, "gcc", "-O1", "-s", filepath.Join(kit.Testdata, "../../examples/demo/greet.c"), "-o", "greet")
	o := kit.Run(t, dir, kit.UntilCrash("./greet", "--binary")...)
	bugs := kit.ListedBugs(t, dir, "out/bugs")
	if o.Status.ExitStatus() != 3 || len(bugs) != 1 || !strings.Contains(o.Stdout, "heap-buffer-overflow in greet+0x") {
		t.Fatal(o)
	}
	if r := kit.WantBug(t, kit.Run(t, "", "sh", "-c", bugs[0].Command), "heap-buffer-overflow"); r.Size != 1 || !strings.Contains(r.Text, "0 bytes after") {
		t.Error(r.Text)
	}
}

func TestWhatCannotBeCheckedIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "main.c", "#include <stdlib.h>\nint main(void) { return !malloc(1); }")
	kit.Write(t, dir, "own.c", "static char pool[99]; void *malloc(unsigned long n) { return pool; } int main(void) { return !malloc(1); }")
	kit.Write(t, dir, "script", "#!/bin/sh\n")
	kit.Shell(t, dir, `gcc -s -static main.c -o static; gcc -s -fno-builtin own.c -o own; gcc main.c -o fine; cp fine mips
		printf '\10' | dd of=mips bs=1 seek=18 conv=notrunc
		gcc -shared main.c -o libgone.so; gcc main.c -Wl,--no-as-needed -L. -lgone -o needy; rm libgone.so
		arm-linux-gnueabihf-gcc main.c -o armel; printf '\2' | dd of=armel bs=1 seek=37 conv=notrunc`)
	for program, phrases := range map[string][]string{
		"static": {"statically linked and stripped", "dynamically linked"}, "own": {"its own malloc", "system's allocator"}, "script": {"is a script"},
		"mips": {"MIPS", "unsupported architecture"}, "armel": {"armel", "armhf"}, "needy": {"libgone.so"}, "missing": {"no such file"},
	} {
		kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "build", "--binary", program, "-o", "bundle"), phrases...)
	}
	kit.WantRefusal(t, kit.Run(t, dir, "SANSHIFT_QEMU=", "PATH=/nowhere", filepath.Join(kit.Shared, "sanshift"), "build", "--binary", "fine"), "qemu-x86_64", "apt-get install qemu-user")
	if left, _ := filepath.Glob(filepath.Join(dir, "*bundle*")); left != nil {
		t.Errorf("left %v", left)
	}

	bundle := kit.StrippedWorkload(t)
	kit.WantRefusal(t, kit.Run(t, dir, "SANSHIFT_QEMU=", "PATH=/nowhere", bundle), "apt-get install qemu-user")
	kit.WantRefusal(t, kit.Run(t, dir, "SANSHIFT_STORE=token", bundle), "no token variant", "without source")
	if o := kit.Run(t, dir, "sanshift", "doctor", bundle); !strings.Contains(o.Stdout, fmt.Sprintf("%-13s catches a planted overflow", "minshadow")) {
		t.Error(o)
	}
}

func TestTheQEMUCanBeChosenAndOneWithoutPluginsIsNamed(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), kit.StrippedWorkload(t)
	working := "SANSHIFT_QEMU=" + strings.TrimSpace(kit.Shell(t, dir, `echo "${SANSHIFT_QEMU:-$(command -v qemu-x86_64)}"`).Stdout)
	// This is how the one of Debian 13 answers.
	kit.Check(t, os.Chmod(kit.Write(t, dir, "qemu-x86_64", "#!/bin/sh\necho \"qemu: unknown option 'plugin'\" >&2\nexit 1\n"), 0o755))
	with := func(argv ...string) kit.Command {
		return kit.Command{Dir: dir, Stdin: "index 10", Argv: append([]string{"SANSHIFT_QEMU=", "PATH=" + dir + ":" + os.Getenv("PATH")}, argv...)}
	}
	cause := []string{dir + "/qemu-x86_64 was built without plugins", "scripts/build-qemu"}
	kit.WantRefusal(t, with("sanshift", "build", "--binary", bundle+".plain", "-o", "bundle").Run(t), cause...)
	kit.WantRefusal(t, with(bundle).Run(t), cause...)
	if o := with("sanshift", "doctor", bundle).Run(t); o.Status == 0 || strings.Count(o.Stdout, cause[0]) != 2 {
		t.Error(o)
	}
	kit.WantRefusal(t, with("SANSHIFT_QEMU=/nowhere", bundle).Run(t), "SANSHIFT_QEMU", "no program")
	kit.WantBug(t, with(working, bundle).Run(t), "heap-buffer-overflow")
}
