package detect

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

func forEach(t *testing.T, guests []kit.Guest, test func(t *testing.T, g kit.Guest)) {
	t.Parallel()
	for _, g := range guests {
		t.Run(g.Name, func(t *testing.T) {
			t.Parallel()
			test(t, g)
		})
	}
}

func TestLeaksAndStallsAreFoundOnARM(t *testing.T) {
	forEach(t, kit.ForeignGuests, func(t *testing.T, g kit.Guest) {
		s := kit.Serve(t, forksrv.Options{Bundle: g.Binary(t, "leaker", "gcc -DWITHOUT_INTERFACE"+leakerSource), Env: []string{withLeaks}}, "reset=rewind")
		wantLeaksBlamed(t, s, strings.Fields("free keep move exit threads"), losingCases[:2])
		wantStalls(t, kit.OpenEngine(t, g.Binary(t, "stalls", "gcc -O1 -w -pthread stalls.c"), engine.Config{}), stalls[:4]...)
	})
}

func TestACallOfNullIsNamedByItsCaller(t *testing.T) {
	forEach(t, kit.AllGuests, func(t *testing.T, g kit.Guest) {
		source := kit.Write(t, t.TempDir(), "null.c", "void (*volatile nothing)(void); void caller(void) { nothing(); } int main(void) { caller(); }")
		r := kit.Serve(t, forksrv.Options{Bundle: g.Binary(t, "null-call", "gcc "+source)}).Want("input", forksrv.Crash).Report()
		if len(r.Stack) < 2 || r.Stack[0].Function != "caller" || r.Stack[1].Function != "main" || strings.Contains(r.Text, "high value") {
			t.Error(r.Text)
		}
	})
}

func TestACancelledThreadIsNoCrash(t *testing.T) {
	forEach(t, kit.AllGuests, func(t *testing.T, g kit.Guest) {
		s := kit.Serve(t, forksrv.Options{Bundle: g.Binary(t, "cancels", "gcc -O1 -s -pthread cancels.c"), Env: []string{withLeaks}})
		s.Want("once", forksrv.OK)
		s.Want("once", forksrv.OK)
		if r := s.Want("twice", forksrv.Crash).Report(); r.Bug != "double-free" {
			t.Error(r.Text)
		}
	})
}

func TestASysrootGivesTheLibraries(t *testing.T) {
	forEach(t, kit.ForeignGuests, func(t *testing.T, g kit.Guest) {
		dir := t.TempDir()
		kit.Write(t, dir, "main.c", "#include <stdlib.h>\nint inner(int, char **); int main(int c, char **v) { return inner(c, v) + !malloc(1); }")
		kit.Shell(t, dir, fmt.Sprintf(`mkdir -p root/lib root/usr/lib root/proc empty; cp /usr/%[1]s/lib/{ld-linux*,libc.so.6} root/lib
			%[1]s-gcc -O1 -w -s -fPIC -shared -Dmain=inner %[2]s/bugs.c -o root/usr/lib/libbugs.so
			%[1]s-gcc -s -no-pie -fno-builtin main.c -Lroot/usr/lib -lbugs -o prog; sanshift build --binary --sysroot root prog`, g.Triple, kit.Testdata))
		r := kit.Serve(t, kit.WithFile(filepath.Join(dir, "prog.fuzz"))).Want("second", forksrv.Crash).Report()
		if r.Stack[0].Module != filepath.Join(dir, "root/usr/lib/libbugs.so") || !strings.Contains(r.Text, filepath.Join(dir, "root/lib/libc.so.6")) {
			t.Error(r.Text)
		}
		build := func(flags ...string) kit.Outcome {
			return kit.Run(t, dir, append([]string{"sanshift", "build", "prog", "-o", "other"}, flags...)...)
		}
		kit.WantRefusal(t, build("--binary"), "libbugs.so", "--sysroot")
		kit.WantRefusal(t, build("--binary", "--sysroot", "empty"), "lacks /lib/ld-linux", "--sysroot")
		kit.WantRefusal(t, build("--binary", "--sysroot", "nowhere"), "no folder")
		kit.WantRefusal(t, build("--sysroot", "root"), "add --binary")
		kit.Check(t, os.RemoveAll(filepath.Join(dir, "root")))
		kit.WantRefusal(t, kit.Run(t, dir, "./prog.fuzz"), "libraries are gone")
	})
}

func TestAClosedLibraryTakesAHarness(t *testing.T) {
	forEach(t, kit.AllGuests, func(t *testing.T, g kit.Guest) {
		dir := kit.CopyOf(t, "vendor")
		harness := map[kit.Guest]string{kit.OwnGuest: "harness.c", kit.Aarch64: "harness.cpp", kit.Armhf: "harness.c"}[g]
		kit.Shell(t, dir, g.Triple+`-gcc -O2 -s -fPIC -shared -Wl,-soname,libvendor.so.1 vendor.c -o libvendor.so.1.4; rm vendor.c; cp harness.c harness.cpp
			mkdir -p root/lib; `+g.Triple+`-gcc -shared -x c /dev/null -o root/lib/libvendor.so.1 # another of its name
			sanshift build --binary --sysroot root libvendor.so.1.4 --harness `+harness+` -o fuzz -- -Iinclude`)
		s := kit.Serve(t, forksrv.Options{Bundle: filepath.Join(dir, "fuzz")})
		first := string(s.Want("N\x03abc", forksrv.OK).Coverage)
		if first == string(s.Want("other", forksrv.OK).Coverage) || first != string(s.Want("N\x03abc", forksrv.OK).Coverage) || s.Stats().Rewound < 2 {
			t.Errorf("the library's paths do not show in the map: %+v", s.Stats())
		}
		// The input's copy ends where the input does.
		r := s.Want("N\x04abc", forksrv.Crash).Report()
		if r.Bug != "heap-buffer-overflow" || !strings.Contains(r.Text, "in vendor_parse") || !strings.Contains(r.Text, harness+":") {
			t.Error(r.Text)
		}
		kit.WantBug(t, kit.Run(t, dir, "./fuzz", kit.Write(t, dir, "crash", "N\x04abc")), "heap-buffer-overflow")
		kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "build", "--binary", "libvendor.so.1.4"), "is a library", "--harness")
		if o := kit.Run(t, dir, "sanshift", "build", "--binary", "libvendor.so.1.4", "--harness", harness); o.Status == 0 || !strings.Contains(o.Stderr, "'vendor.h' file not found") {
			t.Error(o)
		}
	})
}

func TestStaticProgramsAreChecked(t *testing.T) {
	guests := []kit.Guest{kit.OwnGuest, kit.Armhf}
	if kit.Thorough {
		guests = kit.AllGuests
	}
	forEach(t, guests, func(t *testing.T, g kit.Guest) {
		how := map[kit.Guest]string{kit.OwnGuest: "-static-pie", kit.Aarch64: "-static", kit.Armhf: "-static"}[g]
		program := g.Binary(t, "static-strings", "gcc -O1 -fno-builtin -w strings.c "+how)
		if want, got := kit.Succeed(t, "", g.Plainly(program+".plain")...), kit.Run(t, "", program); got != want {
			t.Errorf("want %v\ngot %v", want, got)
		}
		program = g.Binary(t, "static-cases", kit.CompileCases("gcc", "g++", "-O1 -fno-builtin -DNO_SOURCE")+" "+how)
		kit.Succeed(t, "", program, kit.Write(t, t.TempDir(), "input", "death_test 0"))
		s := kit.Serve(t, kit.WithFile(program))
		for _, c := range listCases(t, g.Plainly(program+".plain")...) {
			// Such functions of a static libc are checked only as far as its own accesses show the bug.
			if slices.Contains([]string{"qsort_range", "writev_read", "strcasecmp_read"}, c.name) || !strings.HasPrefix(c.bug, "heap-") && !strings.HasSuffix(c.bug, "-free") {
				continue
			}
			s.Want(c.input(0), forksrv.OK)
			r, err := s.Run(t.Context(), []byte(c.input(1)))
			kit.Check(t, err)
			if r.Outcome != forksrv.Crash {
				t.Errorf("%s: want %s, got %v", c.name, c.bug, r.Outcome)
			}
		}
		if stats := s.Stats(); stats.Unrepeated != 0 || stats.Rewound < 100 {
			t.Errorf("got %+v\n%s", stats, s.Warnings)
		}
	})
}

func TestAProgramsOwnAllocatorIsReplaced(t *testing.T) {
	forEach(t, kit.AllGuests, func(t *testing.T, g kit.Guest) {
		// At -O1 its free is too short for a jump.
		for name, flags := range map[string]string{"own": "-O1", "own-stripped": "-O2 -s"} {
			s := kit.Serve(t, kit.WithFile(g.Binary(t, name, "gcc -w workload.c own_malloc.c "+flags)))
			for range 3 {
				s.Want("index 9", forksrv.OK)
				s.Want("churn 1", forksrv.OK)
			}
			if r := s.Want("index 10", forksrv.Crash).Report(); r.Bug != "heap-buffer-overflow" || s.Stats().Rewound < 6 {
				t.Errorf("%+v\n%s", s.Stats(), r.Text)
			}
		}
		kit.WantBug(t, kit.Run(t, "", g.Binary(t, "own-stacks", "g++ -O1 stacks.cpp -x c own_malloc.c")), "heap-use-after-free")
	})
}

func TestCmpLogCracksAStrippedProgram(t *testing.T) {
	forEach(t, kit.AllGuests, func(t *testing.T, g kit.Guest) {
		dir := t.TempDir()
		kit.Write(t, dir, "seeds/junk", "just some junk to begin with, and a little more of it")
		// Its magic values are worked out when it runs, so no dictionary holds them.
		o := kit.Run(t, dir, kit.UntilCrash(g.Binary(t, "magic", "gcc -O2 -s magic.c"))...)
		if o.Status.ExitStatus() != 3 || !strings.Contains(o.Stdout, "heap-buffer-overflow") {
			t.Error(o)
		}
	})
}

func TestTheDictionaryHasABinarysStringsAndNumbers(t *testing.T) {
	forEach(t, kit.AllGuests, func(t *testing.T, g kit.Guest) {
		b := openBundle(t, g.Binary(t, "plain-magic", "gcc -O2 -s -DIN_THE_OPEN magic.c"))
		for _, word := range []string{"\x08SESAME!?", "\x04\x0d\xf0\xed\x5e"} {
			if !strings.Contains(string(b.Dictionary), word) {
				t.Errorf("%q is not in %q", word, b.Dictionary)
			}
		}
	})
}

func TestCoverGivesABinarysBlocksAndLines(t *testing.T) {
	forEach(t, kit.AllGuests, func(t *testing.T, g kit.Guest) {
		dir, program := t.TempDir(), g.Binary(t, "described", "gcc -O0 -g -w -no-pie ../testdata/workload.c")
		kit.Write(t, dir, "in/one", "index 1")
		kit.Write(t, dir, "in/two", "index 10")
		kit.Succeed(t, dir, "sanshift", "cover", program, "-i", "in", "-o", "lines", "--", "@@")
		source, lcov := kit.Read(t, kit.Testdata, "workload.c"), kit.Read(t, dir, "lines/lcov.info")
		for text, inputs := range map[string]int{"sink = allocate(10)[number]": 2, "sink = global[number]": 0} {
			if want := fmt.Sprintf("DA:%d,%d\n", 1+strings.Count(source[:strings.Index(source, text)], "\n"), inputs); !strings.Contains(lcov, want) {
				t.Errorf("want %q in\n%s", want, lcov)
			}
		}
		kit.WantPhrases(t, lcov, "FNDA:2,main\n", "SF:"+filepath.Join(kit.Testdata, "workload.c")+"\n")
		wantBlockAt(t, kit.Read(t, dir, "lines/blocks.drcov"), program+".plain", "main")

		o := kit.Succeed(t, dir, "sanshift", "cover", g.Workload(t), "-i", "in", "-o", "blocks", "--", "@@")
		if written, _ := filepath.Glob(filepath.Join(dir, "blocks/*")); len(written) != 1 || !strings.Contains(o.Stdout, " blocks  ") {
			t.Error(written, o)
		}
	})
}

// wantBlockAt reads drcov's format as its users do.
func wantBlockAt(t *testing.T, drcov, program, function string) {
	t.Helper()
	head, table, _ := strings.Cut(drcov, " bbs\n")
	lines := strings.Split(head, "\n")
	var id, base, count uint64
	_, err := fmt.Sscanf(strings.TrimSpace(lines[4]), "%d, 0x%x,", &id, &base)
	kit.Check(t, err)
	_, err = fmt.Sscanf(lines[5], "BB Table: %d", &count)
	kit.Check(t, err)
	if lines[0] != "DRCOV VERSION: 2" || !strings.HasSuffix(lines[4], ", "+program) || uint64(len(table)) != 8*count {
		t.Fatal(head)
	}
	file, err := elf.Open(program)
	kit.Check(t, err)
	defer file.Close()
	symbols, err := file.Symbols()
	kit.Check(t, err)
	address := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == function })].Value
	if file.Machine == elf.EM_ARM {
		address &^= 1
	}
	for block := range slices.Chunk([]byte(table), 8) {
		if base+uint64(binary.LittleEndian.Uint32(block)) == address && binary.LittleEndian.Uint16(block[4:]) > 0 {
			return
		}
	}
	t.Errorf("no block begins at %#x", address)
}

// debugged gives what gdb shows of the place where an input has stopped, and of its stack.
func debugged(t *testing.T, program, input string, flags ...string) (frame, stack string, o kit.Outcome) {
	t.Helper()
	argv := []string{"sanshift", "debug", program, "--batch", "--ex", `echo AT:`, "--ex", "frame", "--ex", "echo STACK:", "--ex", "backtrace", "--stdin", kit.Write(t, t.TempDir(), "input", input)}
	o = kit.Succeed(t, "", append(argv, flags...)...)
	_, frame, _ = strings.Cut(o.Stdout, "AT:")
	frame, stack, _ = strings.Cut(frame, "STACK:")
	return frame, stack, o
}

func TestGDBStopsInABinaryAtTheAccess(t *testing.T) {
	forEach(t, kit.AllGuests, func(t *testing.T, g kit.Guest) {
		program := g.Binary(t, "described", "gcc -O0 -g -w -no-pie workload.c")
		frame, _, o := debugged(t, program, "index 10", "--ex", `printf "PC:%lu\n", $pc`)
		if r := kit.WantBug(t, kit.Outcome{Stderr: o.Stderr, Status: 1}, "heap-buffer-overflow"); !strings.Contains(frame, "allocate(10)[number]") || !strings.Contains(o.Stdout, fmt.Sprintln("PC:"+fmt.Sprint(r.Stack[0].PC))) {
			t.Error(o)
		}
		if frame, _, o = debugged(t, program, "hang 0", "--timeout", "3s"); !strings.Contains(o.Stdout, "still runs after 3s") || !strings.Contains(frame, "main (") {
			t.Error(o)
		}
		// This one is found in a call of libc, and so inside the runtime.
		frame, stack, o := debugged(t, g.Binary(t, "described-magic", "gcc -O0 -g -DIN_THE_OPEN magic.c"), "SESAME!?\x0d\xf0\xed\x5e\x01\x02\x03\x04\x05\x06\x07\x08")
		if !strings.Contains(frame, "memset(") || !strings.Contains(stack, "main") || strings.Contains(stack, "report") || strings.Contains(stack, "sanshift") {
			t.Error(o)
		}
	})
}

func TestGDBHidesTheRuntimeAndStopsAHang(t *testing.T) {
	t.Parallel()
	for _, variant := range []string{"minshadow", "asan"} {
		_, stack, o := debugged(t, kit.Workload(t), "index 10", "--variant", variant)
		if first, _, _ := strings.Cut(stack, "\n"); variant == "minshadow" && !strings.Contains(first, " in main ") || regexp.MustCompile(`__sanshift|__asan|enter_main|report`).MatchString(stack) {
			t.Error(o)
		}
		if frame, _, o := debugged(t, kit.Workload(t), "hang 0", "--variant", variant, "--timeout", "3s"); !strings.Contains(o.Stdout, "still runs after 3s") || !strings.Contains(frame, "main (") {
			t.Error(o)
		}
	}
}

func TestCodeThatRegeneratesItselfTimesOut(t *testing.T) {
	forEach(t, []kit.Guest{kit.OwnGuest, kit.Aarch64}, func(t *testing.T, g kit.Guest) {
		f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{g.Binary(t, "regenerates", "gcc -O1 -s regenerates.c")}})
		f.WantExit("once", 0)
		f.Timeout = 200 * time.Millisecond
		for _, input := range []string{"anonymous", "file"} {
			if started := time.Now(); !f.Run(input).TimedOut || time.Since(started) >= runner.SecondRunDeadline {
				t.Errorf("%s: it took %v", input, time.Since(started))
			}
		}
	})
}

func TestForkedWorkersInheritTranslations(t *testing.T) {
	forEach(t, kit.AllGuests, func(t *testing.T, g kit.Guest) {
		o, log := kit.WithFile(g.Workload(t)), filepath.Join(t.TempDir(), "log")
		o.Env = []string{"QEMU_LOG=in_asm", "QEMU_LOG_FILENAME=" + log}
		s := kit.Serve(t, o, "reset=fork")
		translated := func(input string) int {
			before := strings.Count(kit.Read(t, log), "\nIN:")
			s.Want(input, forksrv.OK)
			return strings.Count(kit.Read(t, log), "\nIN:") - before
		}
		if first, _, _, later := translated("churn 1"), translated("churn 1"), translated("churn 1"), translated("churn 1"); first < 200 || later > first/20 {
			t.Errorf("QEMU translates %d blocks for the first input, and %d for a later one", first, later)
		}
	})
}

func openBundle(t *testing.T, path string) *bundle.Bundle {
	b, err := bundle.Open(path, path)
	kit.Check(t, err)
	t.Cleanup(func() { kit.Check(t, b.Close()) })
	return b
}
