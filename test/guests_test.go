package test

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
)

// guest is a processor for programs without source, with Debian's compilers for it.
type guest struct{ name, triple string }

var (
	ownGuest      = guest{"x86_64", "x86_64-linux-gnu"}
	aarch64       = guest{"aarch64", "aarch64-linux-gnu"}
	armhf         = guest{"arm", "arm-linux-gnueabihf"}
	foreignGuests = []guest{aarch64, armhf}
	allGuests     = []guest{ownGuest, aarch64, armhf}
)

func forEach(t *testing.T, guests []guest, test func(t *testing.T, g guest)) {
	t.Parallel()
	for _, g := range guests {
		t.Run(g.name, func(t *testing.T) {
			t.Parallel()
			test(t, g)
		})
	}
}

// binary is binaryOf, for a command line that begins with gcc or g++.
func (g guest) binary(t *testing.T, name, compile string) string {
	t.Helper()
	if g == ownGuest {
		return binaryOf(t, name, compile)
	}
	return binaryOf(t, name+"-"+g.name, strings.NewReplacer("gcc ", g.triple+"-gcc ", "g++ ", g.triple+"-g++ ").Replace(compile))
}

func (g guest) workload(t *testing.T) string {
	return g.binary(t, "workload", "gcc -O1 -w -s workload.c")
}

// plainly gives the command line that runs a program without sanshift.
func (g guest) plainly(argv ...string) []string {
	if g == ownGuest {
		return argv
	}
	return append([]string{"qemu-" + g.name, "-L", "/usr/" + g.triple}, argv...)
}

func TestLeaksAndStallsAreFoundOnARM(t *testing.T) {
	forEach(t, foreignGuests, func(t *testing.T, g guest) {
		s := serve(t, forksrv.Options{Bundle: g.binary(t, "leaker", "gcc -DWITHOUT_INTERFACE"+leakerSource), Env: []string{withLeaks}}, "reset=rewind")
		wantLeaksBlamed(t, s, strings.Fields("free keep move exit threads"), losingCases[:2])
		wantStalls(t, openEngine(t, g.binary(t, "stalls", "gcc -O1 -w -pthread stalls.c"), engine.Config{}), stalls[:4]...)
	})
}

func TestACancelledThreadIsNoCrash(t *testing.T) {
	forEach(t, allGuests, func(t *testing.T, g guest) {
		s := serve(t, forksrv.Options{Bundle: g.binary(t, "cancels", "gcc -O1 -s -pthread cancels.c"), Env: []string{withLeaks}})
		s.want("once", forksrv.OK)
		s.want("once", forksrv.OK)
		if r := s.want("twice", forksrv.Crash).Report(); r.Bug != "double-free" {
			t.Error(r.Text)
		}
	})
}

func TestASysrootGivesTheLibraries(t *testing.T) {
	forEach(t, foreignGuests, func(t *testing.T, g guest) {
		dir := t.TempDir()
		write(t, dir, "main.c", "#include <stdlib.h>\nint inner(int, char **); int main(int c, char **v) { return inner(c, v) + !malloc(1); }")
		shell(t, dir, fmt.Sprintf(`mkdir -p root/lib root/usr/lib root/proc empty; cp /usr/%[1]s/lib/{ld-linux*,libc.so.6} root/lib
			%[1]s-gcc -O1 -w -s -fPIC -shared -Dmain=inner %[2]s/bugs.c -o root/usr/lib/libbugs.so
			%[1]s-gcc -s -no-pie -fno-builtin main.c -Lroot/usr/lib -lbugs -o prog; sanshift build --binary --sysroot root prog`, g.triple, testdata))
		r := serve(t, withFile(filepath.Join(dir, "prog.fuzz"))).want("second", forksrv.Crash).Report()
		if r.Stack[0].Module != filepath.Join(dir, "root/usr/lib/libbugs.so") || !strings.Contains(r.Text, filepath.Join(dir, "root/lib/libc.so.6")) {
			t.Error(r.Text)
		}
		build := func(flags ...string) outcome {
			return run(t, dir, append([]string{"sanshift", "build", "prog", "-o", "other"}, flags...)...)
		}
		wantRefusal(t, build("--binary"), "libbugs.so", "--sysroot")
		wantRefusal(t, build("--binary", "--sysroot", "empty"), "lacks /lib/ld-linux", "--sysroot")
		wantRefusal(t, build("--binary", "--sysroot", "nowhere"), "no folder")
		wantRefusal(t, build("--sysroot", "root"), "add --binary")
		check(t, os.RemoveAll(filepath.Join(dir, "root")))
		wantRefusal(t, run(t, dir, "./prog.fuzz"), "libraries are gone")
	})
}

func TestAClosedLibraryTakesAHarness(t *testing.T) {
	forEach(t, allGuests, func(t *testing.T, g guest) {
		dir := copyOf(t, "vendor")
		harness := map[guest]string{ownGuest: "harness.c", aarch64: "harness.cpp", armhf: "harness.c"}[g]
		shell(t, dir, g.triple+`-gcc -O2 -s -fPIC -shared -Wl,-soname,libvendor.so.1 vendor.c -o libvendor.so.1.4; rm vendor.c; cp harness.c harness.cpp
			mkdir -p root/lib; `+g.triple+`-gcc -shared -x c /dev/null -o root/lib/libvendor.so.1 # another of its name
			sanshift build --binary --sysroot root libvendor.so.1.4 --harness `+harness+` -o fuzz -- -Iinclude`)
		s := serve(t, forksrv.Options{Bundle: filepath.Join(dir, "fuzz")})
		first := string(s.want("N\x03abc", forksrv.OK).Coverage)
		if first == string(s.want("other", forksrv.OK).Coverage) || first != string(s.want("N\x03abc", forksrv.OK).Coverage) || s.Stats().Rewound < 2 {
			t.Errorf("the library's paths do not show in the map: %+v", s.Stats())
		}
		// The input's copy ends where the input does.
		r := s.want("N\x04abc", forksrv.Crash).Report()
		if r.Bug != "heap-buffer-overflow" || !strings.Contains(r.Text, "in vendor_parse") || !strings.Contains(r.Text, harness+":") {
			t.Error(r.Text)
		}
		wantBug(t, run(t, dir, "./fuzz", write(t, dir, "crash", "N\x04abc")), "heap-buffer-overflow")
		wantRefusal(t, run(t, dir, "sanshift", "build", "--binary", "libvendor.so.1.4"), "is a library", "--harness")
		if o := run(t, dir, "sanshift", "build", "--binary", "libvendor.so.1.4", "--harness", harness); o.status == 0 || !strings.Contains(o.stderr, "'vendor.h' file not found") {
			t.Error(o)
		}
	})
}

func TestStaticProgramsAreChecked(t *testing.T) {
	forEach(t, allGuests, func(t *testing.T, g guest) {
		how := map[guest]string{ownGuest: "-static-pie", aarch64: "-static", armhf: "-static"}[g]
		program := g.binary(t, "static-strings", "gcc -O1 -fno-builtin -w strings.c "+how)
		if want, got := succeed(t, "", g.plainly(program+".plain")...), run(t, "", program); got != want {
			t.Errorf("want %v\ngot %v", want, got)
		}
		program = g.binary(t, "static-cases", compileCases("gcc", "g++", "-O1 -fno-builtin -DNO_SOURCE")+" "+how)
		s := serve(t, withFile(program))
		for _, c := range listCases(t, g.plainly(program+".plain")...) {
			// Such functions of a static libc are checked only as far as its own accesses show the bug.
			if slices.Contains([]string{"qsort_range", "writev_read", "strcasecmp_read"}, c.name) || !strings.HasPrefix(c.bug, "heap-") && !strings.HasSuffix(c.bug, "-free") {
				continue
			}
			s.want(c.input(0), forksrv.OK)
			r, err := s.Run(t.Context(), []byte(c.input(1)))
			if check(t, err); r.Outcome != forksrv.Crash {
				t.Errorf("%s: want %s, got %v", c.name, c.bug, r.Outcome)
			}
		}
		if stats := s.Stats(); stats.Unrepeated != 0 || stats.Rewound < 100 {
			t.Errorf("got %+v\n%s", stats, s.warnings)
		}
	})
}

func TestAProgramsOwnAllocatorIsReplaced(t *testing.T) {
	forEach(t, allGuests, func(t *testing.T, g guest) {
		// At -O1 its free is too short for a jump.
		for name, flags := range map[string]string{"own": "-O1", "own-stripped": "-O2 -s"} {
			s := serve(t, withFile(g.binary(t, name, "gcc -w workload.c own_malloc.c "+flags)))
			for range 3 {
				s.want("index 9", forksrv.OK)
				s.want("churn 1", forksrv.OK)
			}
			if r := s.want("index 10", forksrv.Crash).Report(); r.Bug != "heap-buffer-overflow" || s.Stats().Rewound < 6 {
				t.Errorf("%+v\n%s", s.Stats(), r.Text)
			}
		}
		wantBug(t, run(t, "", g.binary(t, "own-stacks", "g++ -O1 stacks.cpp -x c own_malloc.c")), "heap-use-after-free")
	})
}

func TestCmpLogCracksAStrippedProgram(t *testing.T) {
	forEach(t, allGuests, func(t *testing.T, g guest) {
		dir := t.TempDir()
		write(t, dir, "seeds/junk", "just some junk to begin with, and a little more of it")
		// Its magic values are worked out when it runs, so no dictionary holds them.
		o := run(t, dir, untilCrash(g.binary(t, "magic", "gcc -O2 -s magic.c"))...)
		if o.status.ExitStatus() != 3 || !strings.Contains(o.stdout, "heap-buffer-overflow") {
			t.Error(o)
		}
	})
}

func TestTheDictionaryHasABinarysStringsAndNumbers(t *testing.T) {
	forEach(t, allGuests, func(t *testing.T, g guest) {
		b := openBundle(t, g.binary(t, "plain-magic", "gcc -O2 -s -DIN_THE_OPEN magic.c"))
		for _, word := range []string{"\x08SESAME!?", "\x04\x0d\xf0\xed\x5e"} {
			if !strings.Contains(string(b.Dictionary), word) {
				t.Errorf("%q is not in %q", word, b.Dictionary)
			}
		}
	})
}

func TestCoverGivesABinarysBlocksAndLines(t *testing.T) {
	forEach(t, allGuests, func(t *testing.T, g guest) {
		dir, program := t.TempDir(), g.binary(t, "described", "gcc -O0 -g -w -no-pie workload.c")
		write(t, dir, "in/one", "index 1")
		write(t, dir, "in/two", "index 10")
		succeed(t, dir, "sanshift", "cover", program, "-i", "in", "-o", "lines", "--", "@@")
		source, lcov := read(t, testdata, "workload.c"), read(t, dir, "lines/lcov.info")
		for text, inputs := range map[string]int{"sink = allocate(10)[number]": 2, "sink = global[number]": 0} {
			if want := fmt.Sprintf("DA:%d,%d\n", 1+strings.Count(source[:strings.Index(source, text)], "\n"), inputs); !strings.Contains(lcov, want) {
				t.Errorf("want %q in\n%s", want, lcov)
			}
		}
		if !strings.Contains(lcov, "FNDA:2,main\n") {
			t.Error(lcov)
		}
		wantBlockAt(t, read(t, dir, "lines/blocks.drcov"), program+".plain", "main")

		o := succeed(t, dir, "sanshift", "cover", g.workload(t), "-i", "in", "-o", "blocks", "--", "@@")
		if written, _ := filepath.Glob(filepath.Join(dir, "blocks/*")); len(written) != 1 || !strings.Contains(o.stdout, " blocks  ") {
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
	check(t, err)
	_, err = fmt.Sscanf(lines[5], "BB Table: %d", &count)
	if check(t, err); lines[0] != "DRCOV VERSION: 2" || !strings.HasSuffix(lines[4], ", "+program) || uint64(len(table)) != 8*count {
		t.Fatal(head)
	}
	file, err := elf.Open(program)
	check(t, err)
	defer file.Close()
	symbols, err := file.Symbols()
	check(t, err)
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
func debugged(t *testing.T, program, input string, flags ...string) (frame, stack string, o outcome) {
	t.Helper()
	argv := []string{"sanshift", "debug", program, "--batch", "--ex", `echo AT:`, "--ex", "frame", "--ex", "echo STACK:", "--ex", "backtrace", "--stdin", write(t, t.TempDir(), "input", input)}
	o = succeed(t, "", append(argv, flags...)...)
	_, frame, _ = strings.Cut(o.stdout, "AT:")
	frame, stack, _ = strings.Cut(frame, "STACK:")
	return frame, stack, o
}

func TestGDBStopsInABinaryAtTheAccess(t *testing.T) {
	forEach(t, allGuests, func(t *testing.T, g guest) {
		program := g.binary(t, "described", "gcc -O0 -g -w -no-pie workload.c")
		frame, _, o := debugged(t, program, "index 10", "--ex", `printf "PC:%lu\n", $pc`)
		if r := wantBug(t, outcome{stderr: o.stderr, status: 1}, "heap-buffer-overflow"); !strings.Contains(frame, "allocate(10)[number]") || !strings.Contains(o.stdout, fmt.Sprintln("PC:"+fmt.Sprint(r.Stack[0].PC))) {
			t.Error(o)
		}
		if frame, _, o = debugged(t, program, "hang 0", "--timeout", "3s"); !strings.Contains(o.stdout, "still runs after 3s") || !strings.Contains(frame, "main (") {
			t.Error(o)
		}
		// This one is found in a call of libc, and so inside the runtime.
		frame, stack, o := debugged(t, g.binary(t, "described-magic", "gcc -O0 -g -DIN_THE_OPEN magic.c"), "SESAME!?\x0d\xf0\xed\x5e\x01\x02\x03\x04\x05\x06\x07\x08")
		if !strings.Contains(frame, "memset(") || !strings.Contains(stack, "main") || strings.Contains(stack, "report") || strings.Contains(stack, "sanshift") {
			t.Error(o)
		}
	})
}

func TestGDBHidesTheRuntimeAndStopsAHang(t *testing.T) {
	t.Parallel()
	for _, variant := range []string{"minshadow", "asan"} {
		_, stack, o := debugged(t, workload(t), "index 10", "--variant", variant)
		if first, _, _ := strings.Cut(stack, "\n"); variant == "minshadow" && !strings.Contains(first, " in main ") || regexp.MustCompile(`__sanshift|__asan|enter_main|report`).MatchString(stack) {
			t.Error(o)
		}
		if frame, _, o := debugged(t, workload(t), "hang 0", "--variant", variant, "--timeout", "3s"); !strings.Contains(o.stdout, "still runs after 3s") || !strings.Contains(frame, "main (") {
			t.Error(o)
		}
	}
}

func TestCodeThatRegeneratesItselfTimesOut(t *testing.T) {
	forEach(t, []guest{ownGuest, aarch64}, func(t *testing.T, g guest) {
		f := underFuzzer(t, aflclient.Options{Argv: []string{g.binary(t, "regenerates", "gcc -O1 -s regenerates.c")}})
		f.wantExit("once", 0)
		f.Timeout = 200 * time.Millisecond
		for _, input := range []string{"anonymous", "file"} {
			if started := time.Now(); !f.run(input).TimedOut || time.Since(started) >= runner.SecondRunDeadline {
				t.Errorf("%s: it took %v", input, time.Since(started))
			}
		}
	})
}

func TestForkedWorkersInheritTranslations(t *testing.T) {
	forEach(t, allGuests, func(t *testing.T, g guest) {
		o, log := withFile(g.workload(t)), filepath.Join(t.TempDir(), "log")
		o.Env = []string{"QEMU_LOG=in_asm", "QEMU_LOG_FILENAME=" + log}
		s := serve(t, o, "reset=fork")
		translated := func(input string) int {
			before := strings.Count(read(t, log), "\nIN:")
			s.want(input, forksrv.OK)
			return strings.Count(read(t, log), "\nIN:") - before
		}
		if first, _, _, later := translated("churn 1"), translated("churn 1"), translated("churn 1"), translated("churn 1"); first < 200 || later > first/20 {
			t.Errorf("QEMU translates %d blocks for the first input, and %d for a later one", first, later)
		}
	})
}

func openBundle(t *testing.T, path string) *bundle.Bundle {
	b, err := bundle.Open(path, path)
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	return b
}
