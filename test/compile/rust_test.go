package compile

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/internal/toolchain"
	"github.com/sanshift/sanshift/test/kit"
)

const built = "target/x86_64-unknown-linux-gnu/"

// cargo is `sanshift cargo` with Debian's Rust, and without cargo-fuzz.
func cargo(dir string, args ...string) []string {
	return append([]string{"PATH=" + kit.Shared + ":/usr/bin", "CARGO_HOME=" + filepath.Join(dir, ".cargo"), "RUST_BACKTRACE=0", "sanshift", "cargo"}, args...)
}

// rustBugs has the type and the function of each bug of testdata/rust/bugs.
var rustBugs = map[string][2]string{
	"heap": {"heap-buffer-overflow", "checksum::byte_at"}, "stack": {"stack-buffer-overflow", "checksum::byte_at"},
	"global": {"global-buffer-overflow", "checksum::byte_at"}, "freed": {"heap-use-after-free", "bugs::main"},
	"scope": {"stack-use-after-scope", "bugs::main"}, "leak": {"memory-leak", "bugs::main"},
	"c": {"heap-buffer-overflow", "c_sum_of_copy"}, "buffer": {"heap-buffer-overflow", "c_fill"},
}

// rustPanics has the function and the start of the message of each panic there.
var rustPanics = map[string][2]string{
	"index": {"bugs::pick", "index out of bounds: the len is 8 but the index is 8"}, "long": {"bugs::main", "<b>long long"},
	"thread": {"bugs::pick", "index out of bounds"}, "silent": {"bugs::pick", "with no message"}, "second": {"bugs::main", "the second"},
	"answered": {"bugs::pick", "index out of bounds"}, "boundary": {"bugs::pick", "with no message"},
}

func runCase(t *testing.T, dir, stdin, program string) kit.Outcome {
	return kit.Command{Dir: dir, Stdin: stdin, Argv: []string{"RUST_BACKTRACE=0", "ASAN_OPTIONS=detect_leaks=1:handle_abort=1", program}}.Run(t)
}

func wantRustBugs(t *testing.T, dir, program string) {
	t.Helper()
	for _, name := range slices.Concat(slices.Collect(maps.Keys(rustBugs)), slices.Collect(maps.Keys(rustPanics)), []string{"ordinary"}) {
		if o := runCase(t, dir, name+"\n", program); o.Status != 0 {
			t.Errorf("%s has a false alarm at %s: %v", program, name, o)
		}
	}
	for name, bug := range rustBugs {
		kit.WantPhrases(t, kit.WantBug(t, runCase(t, dir, name+"\nbad\n", program), bug[0]).Text, " in "+bug[1]+" ")
	}
}

func TestRustAndItsCAreChecked(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(kit.CopyOf(t, "rust"), "bugs")
	// Crates that cargo alone has built for the same folder must not be reused.
	kit.Succeed(t, dir, "PATH=/usr/bin", "CARGO_HOME="+filepath.Join(dir, ".cargo"), "cargo", "build", "--target", "x86_64-unknown-linux-gnu", "-p", "checksum")
	kit.Succeed(t, dir, cargo(dir, "build")...)
	wantRustBugs(t, dir, built+"debug/bugs")
	kit.Succeed(t, dir, cargo(dir, "build", "--release")...)
	wantRustBugs(t, dir, built+"release/bugs")
	if o := runCase(t, dir, "index\nbad\n", built+"release/bugs"); o.Status.ExitStatus() != 101 || strings.Contains(o.Stderr, "Sanitizer") {
		t.Errorf("a checked program is to panic as any other: %v", o)
	}
	if o := kit.Succeed(t, dir, cargo(dir, "build", "--release")...); strings.Contains(o.Stderr, "Compiling") {
		t.Errorf("nothing has changed, but: %v", o)
	}

	o := kit.Succeed(t, dir, "sanshift", "build", "--stores", "minshadow", built+"release/bugs")
	kit.WantPhrases(t, o.Stderr, "functions are checked (100%); Rust's prebuilt standard library is not among them")
	if strings.Contains(o.Stderr, "warning") {
		t.Error(o)
	}
	wantRustBugs(t, dir, "./bugs.fuzz")
	for name, want := range rustPanics {
		r := kit.WantBug(t, runCase(t, dir, name+"\nbad\n", "./bugs.fuzz"), "panic")
		if r.Stack[0].Function != want[0] || !strings.HasPrefix(r.Message, want[1]) {
			t.Errorf("%s: want %q, got %s", name, want, r.Text)
		}
	}
	// The panic that was caught earlier has nothing to do with this.
	kit.WantPhrases(t, kit.WantBug(t, runCase(t, dir, "abort\nbad\n", "./bugs.fuzz"), "ABRT").Text, " in c_insist ")
	kit.Write(t, dir, "crash", "index\nbad\n")
	kit.WantPhrases(t, kit.Run(t, dir, "sanshift", "debug", "./bugs.fuzz", "--stdin", "crash", "--batch").Stdout, "a panic begins here", "bugs::pick", "values[at]")
}

func TestNoAllocatorHidesRustsHeap(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(kit.CopyOf(t, "rust"), "allocators")
	kit.Succeed(t, dir, cargo(dir, "build", "--release")...)
	kit.Succeed(t, dir, "sanshift", "build", "--stores", "minshadow", built+"release/allocators")
	for _, program := range []string{built + "release/allocators", "./allocators.fuzz"} {
		// Only the allocator that passes each request on still serves.
		for allocator, want := range map[string]string{"counting": "served 3\n", "static": "served 0\n", "padding": "served 0\n"} {
			if o := kit.Succeed(t, dir, "ALLOCATOR="+allocator, program); o.Stdout != want {
				t.Errorf("%s with %s: %v", program, allocator, o)
			}
			kit.WantBug(t, kit.Run(t, dir, "ALLOCATOR="+allocator, program, "bad"), "heap-buffer-overflow")
		}
	}
}

func TestACProgramTakesAStaticLibraryOfRusts(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(kit.CopyOf(t, "rust"), "archive")
	kit.Succeed(t, dir, cargo(dir, "build", "--release")...)
	kit.Succeed(t, dir, "SANSHIFT_CLANG=clang-22", "sanshift-cc", "-fsanitize=address", "main.c", built+"release/libarchive.a", "-o", "main")
	kit.WantPhrases(t, kit.Succeed(t, dir, "sanshift", "build", "--stores", "minshadow", "main").Stderr, "Rust's prebuilt standard library")
	for _, program := range []string{"./main", "./main.fuzz"} {
		kit.Succeed(t, dir, program)
		kit.WantPhrases(t, kit.WantBug(t, kit.Run(t, dir, program, "bad"), "heap-buffer-overflow").Text, " in byte_of_block ")
	}
}

func TestCargoTestChecksTestsAndExamples(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(kit.CopyOf(t, "rust"), "bugs")
	kit.WantPhrases(t, kit.Succeed(t, dir, cargo(dir, "test", "-p", "checksum")...).Stdout, "ok. 3 passed", "ok. 2 passed")
	o := kit.Run(t, dir, append([]string{"OVERFLOW=1"}, cargo(dir, "test", "-p", "checksum", "--doc")...)...)
	kit.WantPhrases(t, o.Stdout, "1 passed; 1 failed", "heap-buffer-overflow")
}

func TestARustHarnessServesBothFuzzers(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(kit.CopyOf(t, "rust"), "parser")
	o := kit.Run(t, dir, cargo(dir, "fuzz", "run", "parser", "--", "-seed=1", "-max_total_time=60")...)
	kit.WantWords(t, o, 77, "panicked at", "fuzz/artifacts/parser/crash-")
	kit.Succeed(t, dir, cargo(dir, "fuzz", "build")...)
	// Caught panics are no findings, and only the coverage of the C leads to the overflow.
	kit.Write(t, dir, "seeds/1", "Rumour")
	kit.WantBug(t, kit.Run(t, dir, "CATCH=1", "RUST_BACKTRACE=0", "fuzz/"+built+"release/bare", "-seed=1", "-max_total_time=60", "-close_fd_mask=2", t.TempDir(), "seeds"), "heap-buffer-overflow")

	for name, input := range map[string]string{"1": "i9", "2": "iz and more", "3": "u", "4": "Rusty!"} {
		kit.Write(t, dir, "crashes/"+name, input)
	}
	wantListed := func(folder ...string) {
		t.Helper()
		var got []string
		for _, b := range kit.ListedBugs(t, folder...) {
			message, _, _ := strings.Cut(b.Message, ":")
			got = append(got, fmt.Sprint(b.Type, " ", b.Frames[0].Function, " ", message))
		}
		want := []string{"heap-buffer-overflow checksum::byte_at ", "panic parser::parse a byte after the u", "panic parser::parse index out of bounds"}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("%s lists %q", folder, got)
		}
	}
	for _, harness := range []string{"parser", "bare"} {
		kit.Succeed(t, dir, "sanshift", "build", "--stores", "minshadow", "fuzz/"+built+"release/"+harness)
		kit.Run(t, dir, "sanshift", "triage", "./"+harness+".fuzz", "crashes", "-o", harness)
		wantListed(dir, harness)
	}
	kit.Write(t, dir, "crashes/0", "fine")
	for _, engine := range []string{"afl", "libfuzzer"} {
		kit.WantWords(t, kit.Run(t, dir, "sanshift", "fuzz", "./parser.fuzz", "--engine", engine, "-i", "crashes", "-o", engine, "--time", "2s"), 3)
		wantListed(dir, engine, "bugs")
	}

	kit.Succeed(t, dir, "sanshift", "cover", "./parser.fuzz", "-i", "seeds", "-o", "coverage")
	if lines := kit.Read(t, dir, "coverage", "lcov.info"); !strings.Contains(lines, "checksum.c\n") || strings.Contains(lines, "/library/core/") {
		t.Errorf("want the C and not the standard library:\n%.2000s", lines)
	}
	if reached := kit.LinesReached(t, filepath.Join(dir, "coverage"), "parser/src/lib.rs"); reached[3] != 1 || reached[4] != 0 {
		t.Errorf("lines reached: %v", reached)
	}
}

func TestCargoNamesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(kit.CopyOf(t, "rust"), "parser")
	withLLVM := func(release int, env ...string) kit.Outcome {
		rustc := kit.Write(t, dir, "rustc", fmt.Sprintf("#!/bin/sh\necho rustc 1.0\necho LLVM version: %d.1.0\n", release))
		kit.Check(t, os.Chmod(rustc, 0o755))
		return kit.Run(t, dir, slices.Concat(env, []string{"RUSTC=" + rustc}, cargo(dir, "build"))...)
	}
	kit.WantRefusal(t, withLLVM(toolchain.Newest+1), "rustc 1.0 has LLVM", "rustc-web")
	kit.WantRefusal(t, withLLVM(20, "SANSHIFT_CLANG=clang-16"), "its LLVM 20", "apt-get install clang-20 llvm-20-dev")
	kit.WantRefusal(t, kit.Run(t, dir, cargo(dir, "fuzz", "tmin", "parser")...), "cargo install cargo-fuzz")
	kit.WantWords(t, kit.Run(t, dir, cargo(dir, "build", "--target", "aarch64-unknown-linux-gnu")...), 101, "cannot check a build for aarch64")
}
