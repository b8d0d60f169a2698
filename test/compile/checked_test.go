package compile

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

func checkedProgram(t *testing.T) string {
	return kit.MakeOnce(t, "alone", `sanshift-cc -w -O1 -g -fsanitize=address -fsanitize-recover=address alone.c -o "$OUT"`)
}

func TestACheckedProgramHasASansDefaults(t *testing.T) {
	t.Parallel()
	kit.Succeed(t, "", checkedProgram(t), "")
	for step, bug := range map[string]string{"o": "heap-buffer-overflow", "r": "stack-use-after-return", "l": "memory-leak", "n": "SEGV"} {
		// It needs no LLVM, no sanshift and no home.
		o := kit.Run(t, "", "env", "-i", "PATH=/nowhere", "HOME=/proc/nowhere", checkedProgram(t), step)
		kit.WantBug(t, o, bug)
		if o.Status.ExitStatus() != 1 || !strings.Contains(o.Stderr, "alone.c:") {
			t.Error(o)
		}
	}
}

// A bundle's parent reads the options in Go, and a checked program in C.
func TestACheckedProgramReadsOptionsAsABundleDoes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Shell(t, dir, "sanshift build -q --stores minshadow -o bundle "+checkedProgram(t))
	kit.Write(t, dir, "known leaks", "\ufeff# why\r\nleak:lose_first\r\n")
	for _, c := range []struct {
		asan, lsan, steps string
		status            int
		says, lacks       string
	}{
		{asan: "exitcode=3, verbosity=0\tlog_path='stdout':exitcode=\"42\"", steps: "o", status: 42, says: "in overflow"},
		{asan: "halt_on_error=False", steps: "oou", says: "in underflow", lacks: "ABORTING"},
		{asan: "detect_stack_use_after_return=no:detect_leaks=0", steps: "rl", lacks: "ERROR"},
		{asan: "max_allocation_size_mb=2:allocator_may_return_null=1:quarantine_size_mb=-1", steps: "h", says: "refused"},
		{asan: "max_allocation_size_mb=0", steps: "h", says: "served"},
		{asan: "symbolize=0", steps: "o", status: 1, says: "+0x", lacks: "in overflow"},
		{lsan: "exitcode=23:suppressions='known leaks'", steps: "l", status: 23, says: "lose_second", lacks: "in lose_first"},
		{lsan: "use_globals=1:detect_leaks=0", steps: "l", lacks: "ERROR"},
		{lsan: "max_leaks=1", steps: "l", status: 1, says: "Omitting 1 more"},
		{asan: "exitcode=many", status: 125, says: "number"},
		{asan: "redzone=24", status: 125, says: "power of two"},
	} {
		for _, program := range []string{checkedProgram(t), "./bundle"} {
			o := kit.Run(t, dir, "ASAN_OPTIONS=detect_leaks=1:detect_stack_use_after_return=1:"+c.asan, "LSAN_OPTIONS="+c.lsan, program, c.steps)
			text := o.Stdout + o.Stderr
			if o.Status.ExitStatus() != c.status || !strings.Contains(text, c.says) || (c.lacks != "" && strings.Contains(text, c.lacks)) {
				t.Errorf("%s, %+v: %v", program, c, o)
			}
		}
	}
	kit.Shell(t, dir, "sanshift-cc -w -DBUILT_IN -fsanitize=address -o built-in "+filepath.Join(kit.Testdata, "alone.c"))
	kit.Succeed(t, dir, "./built-in", "l")
	kit.WantWords(t, kit.Run(t, dir, "./built-in", "o"), 9, "in overflow")
	kit.WantWords(t, kit.Run(t, dir, "ASAN_OPTIONS=exitcode=8:log_path=logs/at", "./built-in", "o"), 8)
	kit.WantPhrases(t, strings.Join(kit.ContentsOf(t, dir, "logs"), ""), "in overflow")
}

func TestTheProgramDoesNotNoticeItsReporter(t *testing.T) {
	t.Parallel()
	run := func(steps string) kit.Outcome {
		return kit.Succeed(t, "", "ASAN_OPTIONS=halt_on_error=0", checkedProgram(t), steps)
	}
	if o, clean := run("ow"), run("w"); o.Stdout != clean.Stdout || !strings.HasPrefix(o.Stdout, "children: 0, 0;") {
		t.Errorf("%v\nwithout a report: %v", o, clean)
	}
	// A subprocess has a report too, and so has a program that has given the socket's number to a file.
	o := run("ofcu")
	kit.WantPhrases(t, o.Stderr, "in overflow", "in in_subprocess", "in underflow")
	if o.Stdout != "" {
		t.Error(o)
	}
	for _, filter := range []string{"container", "memfd", "flags"} {
		kit.WantWords(t, kit.Run(t, t.TempDir(), kit.Forbid(t), filter, checkedProgram(t), "o"), 1, "in overflow")
	}
	kit.WantWords(t, kit.Run(t, "", "sh", "-c", `ulimit -f 1; exec "$0" o`, checkedProgram(t)), 1, "ERROR: AddressSanitizer", "ulimit -f")
}

func TestACheckedProgramIsAnOrdinaryFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "part.c", "int peek(const char *p, int i) {\n  return p[i];\n}")
	kit.Write(t, dir, "main.c", "#include <stdlib.h>\nint peek(const char *, int);\nint main(int argc, char **argv) { char *p = calloc(1, 2); peek(p, argc); free(p); }")
	kit.Write(t, dir, "CMakeLists.txt", `cmake_minimum_required(VERSION 3.13)
		project(p C)
		add_library(part SHARED part.c)
		target_link_options(part PRIVATE -Wl,--no-undefined)
		add_executable(p main.c)
		target_link_libraries(p part)
		install(TARGETS p part DESTINATION .)
		enable_testing()
		add_test(good p)
		add_test(bad p more)`)
	kit.Shell(t, dir, `CC=sanshift-cc CFLAGS="-g -fsanitize=address" cmake -B build --install-prefix "$PWD/installed"; cmake --build build; cmake --install build`)
	kit.WantPhrases(t, kit.Run(t, dir, "ctest", "--test-dir", "build").Stdout, "1 tests failed out of 2", "bad (Failed)")
	kit.WantPhrases(t, kit.Run(t, dir, "gdb", "-q", "-batch", "-ex=set breakpoint pending on", "-ex=break part.c:2", "-ex=run", "-ex=backtrace", "build/p").Stdout, "i=1) at", "in main (argc=1")

	kit.WantPhrases(t, kit.Shell(t, dir, `rm -r build; patchelf --set-rpath '$ORIGIN' installed/p; strip installed/p; ldd installed/p`).Stdout, "installed/libpart.so")
	if r := kit.WantBug(t, kit.Run(t, dir, "installed/p", "more"), "heap-buffer-overflow"); r.Stack[0].Function != "peek" {
		t.Error(r.Text)
	}
	// ClusterFuzz and afl-fuzz go by such texts, and the reporter has them all.
	for _, text := range []string{"LLVMFuzzerTestOneInput", "__AFL_SHM_ID"} {
		if strings.Contains(kit.Read(t, dir, "installed/p"), text) {
			t.Errorf("the program holds %s", text)
		}
	}

	kit.WantPhrases(t, kit.Shell(t, dir, `sanshift-cc -fsanitize=address -fprofile-instr-generate -fcoverage-mapping main.c part.c -o covered; ./covered
		llvm-profdata merge default.profraw -o all; llvm-cov show covered -instr-profile=all`).Stdout, "|      1|  return p[i];")
}

func TestCoverageFlagsServeTheProgramsOwnEngine(t *testing.T) {
	t.Parallel()
	const script = `cov="-O1 -fsanitize-coverage=trace-pc-guard,trace-cmp -DPART -fPIC $source"
		$CC -fsanitize=address -c $cov -o part.o; $CC -fsanitize=address $source part.o -o checked; ./checked
		$CC -c $cov -o part.o; $CC $source part.o -o unchecked; ./unchecked
		$CC -fsanitize=address -shared $cov -o libpart.so; $CC -fsanitize=address $source ./libpart.so -o dynamic; ./dynamic`
	outputOf := func(compiler string) string {
		return kit.Succeed(t, t.TempDir(), "CC="+compiler, "source="+filepath.Join(kit.Testdata, "own_engine.c"), "bash", "-ec", script).Stdout
	}
	ours, stock := strings.Split(outputOf("sanshift-cc"), "\n"), outputOf("clang")
	if !strings.HasPrefix(stock, ours[0]+"\n") {
		t.Errorf("got %q, and with clang %q", ours, stock)
	}
	for _, line := range ours[:3] {
		if strings.Contains(line, ": 0,") || !strings.HasSuffix(line, "compared: 5eed") {
			t.Errorf("got %q", ours)
		}
	}
}

func TestOtherSanitizersAreClangs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "p.c", `#include <stdlib.h>
		#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
		#warning for fuzzing
		#endif
		int main(int argc, char **argv) { int *volatile p = malloc(4); if (*p) getenv("A"); p = 0; return 2147483647 + argc == 0; }`)
	for flags, report := range map[string]string{"memory": "use-of-uninitialized-value", "undefined": "signed integer overflow"} {
		kit.Shell(t, dir, "sanshift-cc p.c -o p -fno-sanitize-recover=all -fsanitize="+flags)
		if o := kit.Run(t, dir, "./p"); o.Status == 0 || !strings.Contains(o.Stderr, report) {
			t.Errorf("%s: %v", flags, o)
		}
	}
	kit.Shell(t, dir, "sanshift-cc -c -fsanitize=thread p.c -o ours.o; clang -c -fsanitize=thread p.c -o stock.o; cmp ours.o stock.o")
	// A library keeps its checks, or else refuses to run.
	kit.Write(t, dir, "main.c", "int inner(int, char **); int main(int argc, char **argv) { return inner(argc, argv); }")
	const withLibrary = "sanshift-cc -g -shared -fPIC -Dmain=inner p.c -o libinner.so -fsanitize=$0; sanshift-cc main.c -L. -linner -Wl,-rpath,$PWD -o p $1"
	kit.Succeed(t, dir, "sh", "-ec", withLibrary, "address", "")
	kit.WantRefusal(t, kit.Run(t, dir, "./p"), "cannot check it")
	kit.Succeed(t, dir, "sh", "-ec", withLibrary+"; sanshift build -q --stores minshadow p", "memory", "-fsanitize=memory")
	for _, program := range []string{"./p", "./p.fuzz"} {
		kit.WantPhrases(t, kit.Run(t, dir, program, "p.c").Stderr, "use-of-uninitialized-value", " in inner ")
	}
	// A project's own tests would fail with that macro.
	kit.Shell(t, dir, "sanshift-cc -c -Werror -fsanitize=address p.c")
	kit.WantPhrases(t, kit.Shell(t, dir, "sanshift-cc -c -fsanitize=address,fuzzer-no-link p.c").Stderr, "for fuzzing")
	for flags, says := range map[string]string{"-fsanitize=address -static": "drop -static", "-fsanitize=address,memory": "not allowed with"} {
		if o := kit.Run(t, dir, "sh", "-c", "sanshift-cc p.c "+flags); o.Status == 0 || !strings.Contains(o.Stderr, says) {
			t.Errorf("%s: %v", flags, o)
		}
	}
}

func TestAnyWayOfNamingLibFuzzerGivesIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "h.cc", `#include <stdexcept>
		extern "C" int LLVMFuzzerTestOneInput(const char *data, unsigned long size) {
		  try { char text[9] = "thrown"; throw std::runtime_error(text); } catch (...) {}
		  volatile char clean[200] = {0};
		  return size == 3 ? data[3] & clean[size] : 0;
		}`)
	kit.Write(t, dir, "weak.c", "__attribute__((weak)) int main(void) { return 9; }")
	kit.Write(t, dir, "bug", "bug")
	kit.Shell(t, dir, "sanshift-c++ -g -c -fsanitize=address,fuzzer-no-link h.cc; sanshift-cc -c weak.c")
	for _, flags := range []string{"-fsanitize=fuzzer weak.o", "-lFuzzingEngine", "-fsanitize=fuzzer -static-libgcc -static-libstdc++ -fuse-ld=lld"} {
		kit.Shell(t, dir, "sanshift-c++ -fsanitize=address h.o -o target "+flags)
		kit.WantWords(t, kit.Run(t, dir, "./target", "-runs=100", "-max_len=2"), 0, "Done 100 runs")
		kit.WantBug(t, kit.Run(t, dir, "./target", "bug"), "heap-buffer-overflow")
	}
	// The commands take it in the place of its bundle, and build that once.
	kit.WantPhrases(t, kit.Succeed(t, dir, "sanshift", "doctor", "./target").Stderr, "wrote target.fuzz")
	if o := kit.Succeed(t, dir, "sanshift", "doctor", "./target"); strings.Contains(o.Stderr, "wrote") {
		t.Error(o)
	}

	// With no other sanitizer it is as unchecked as clang's.
	kit.Shell(t, dir, "sanshift-c++ -fsanitize=fuzzer h.cc -o target")
	kit.WantWords(t, kit.Run(t, dir, "./target", "-runs=100", "bug"), 0, "Executed bug")
	// The variable promises checks, so an object that has none makes the link write a bundle.
	linked := kit.Shell(t, dir, "sanshift-c++ -c h.cc; SANSHIFT_ENGINE=libfuzzer sanshift-c++ -fsanitize=fuzzer h.o -o target")
	kit.WantPhrases(t, linked.Stderr, "h.o has no checks")
	kit.WantBug(t, kit.Run(t, dir, "./target", "bug"), "heap-buffer-overflow")
}

// Before binutils 2.35, GNU ld does not list the files that it reads.
func TestAnOldLinkersScriptsAreRecordedToo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "old-ld", "#!/bin/sh\n"+`case "$*" in *--dependency-file*) echo "unrecognized option" >&2; exit 1 ;; --help) exit ;; esac; exec ld "$@"`)
	kit.Write(t, dir, "more.ld", "SECTIONS { .more : { answer = .; LONG(42) } } INSERT AFTER .rodata")
	kit.Write(t, dir, "p.c", "extern int answer; int main(void) { return answer - 42; }")
	kit.Shell(t, dir, `chmod +x old-ld; sanshift-cc --ld-path="$PWD/old-ld" -fsanitize=address p.c -Wl,-T,more.ld -o p; ./p
		rm more.ld; sanshift build -q --stores minshadow p; ./p.fuzz`)
}
