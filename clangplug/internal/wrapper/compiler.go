// Package wrapper is sanshift-cc and sanshift-c++. One command may run it twice: first as the compiler, which runs
// clang with the pass plugin, and then as clang's linker, which runs the real one and records the link.
package wrapper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/sanshift/sanshift/clangplug/internal/builder"
	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// The wrapper passes these variables to itself through clang. The first names the real linker, and tells the wrapper
// that it runs as the linker. The second is set if the program needs the main function of a harness.
const (
	linkerVariable  = "SANSHIFT_PASS_LINKER"
	harnessVariable = "SANSHIFT_PASS_DRIVER"
)

// frontEndFlags make clang emit the IR that it would for ASan. The plugin embeds that IR, and then removes the
// attributes that ASan's pass looks for, so the object itself gets no checks.
var frontEndFlags = []string{
	"-fsanitize=address", "-fno-sanitize-link-runtime", "-mllvm", "-asan-constructor-kind=none", "-mllvm", "-asan-globals=0",
}

// aflMacros are those that afl-clang-fast defines.
var aflMacros = []string{
	"-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION=1", "-D__AFL_COMPILER=1", "-D__AFL_HAVE_MANUAL_CONTROL=1",
	"-D__AFL_FUZZ_INIT()=int __afl_sharedmem_fuzzing = 1;",
	"-D__AFL_COVERAGE()=int __afl_selective_coverage = 1;", "-D__AFL_COVERAGE_START_OFF()=",
	callMacro("__AFL_INIT()", "void", "__afl_manual_init", "void", ""),
	callMacro("__AFL_LOOP(count)", "int", "__afl_persistent_loop", "unsigned", "count"),
	callMacro("__AFL_FUZZ_TESTCASE_BUF", "unsigned char *", "__sanshift_testcase", "void", ""),
	callMacro("__AFL_FUZZ_TESTCASE_LEN", "unsigned", "__sanshift_testcase_size", "void", ""),
	callMacro("__AFL_COVERAGE_ON()", "void", "__afl_coverage_on", "void", ""),
	callMacro("__AFL_COVERAGE_OFF()", "void", "__afl_coverage_off", "void", ""),
	callMacro("__AFL_COVERAGE_DISCARD()", "void", "__afl_coverage_discard", "void", ""),
	callMacro("__AFL_COVERAGE_SKIP()", "void", "__afl_coverage_skip", "void", ""),
}

// callMacro defines a macro that calls a C function which no header declares.
func callMacro(macro, result, symbol, parameter, argument string) string {
	return fmt.Sprintf(`-D%s=(__extension__({ %s %s_(%s) __asm__("%s"); %s_(%s); }))`, macro, result, symbol, parameter, symbol, symbol, argument)
}

// Main is clangplug.Compile, which describes it.
func Main(compiler string, args []string) int {
	ctx := context.Background()
	var err error
	if linker := os.Getenv(linkerVariable); linker != "" {
		err = linkAndRecord(ctx, linker, args)
	} else {
		err = compile(ctx, compiler, args)
	}
	if failed, ok := err.(*exec.ExitError); ok { //nolint:errorlint // a tool whose error is not wrapped has printed its own message
		return max(failed.ExitCode(), 1)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sanshift:", err)
		return abi.ExitFailureStatus
	}
	return 0
}

func compile(ctx context.Context, compiler string, args []string) error {
	b, err := builder.New()
	if err != nil {
		return err
	}
	c, err := parseCommand(args)
	if err != nil {
		return err
	}
	clang := b.Tool(compiler)
	if c.query {
		return execInto(clang, c.args, nil)
	}
	env, err := c.applyEnvironment()
	if err != nil {
		return err
	}
	common := slices.Clone(aflMacros)
	if !c.debugInfo {
		// The second flag adds each function's first line. A bug's id counts lines from there.
		common = append(common, "-gline-tables-only", "-fdebug-info-for-profiling")
	}
	ours := slices.Concat(common, frontEndFlags)
	fuzzer, err := config.LinkedFuzzer()
	if err != nil {
		return err
	}
	if fuzzer == config.LibFuzzer {
		ours = append(ours, libFuzzerFlags...)
	}
	if c.unchecked {
		ours = append(ours, "-fno-sanitize=address")
	}
	var plugin string
	if !c.noCode {
		if plugin, err = b.Plugin(ctx); err != nil {
			return err
		}
		linker, err := selfAsLinker(b.Toolchain)
		if err != nil {
			return err
		}
		ours = append(ours, "-fpass-plugin="+plugin, "--ld-path="+linker)
	}
	full := append(withoutUnusedWarnings(ours), c.args...)
	wantsOracles := len(c.oracles) > 0 && len(c.sources) > 0 && !c.noCode
	if !wantsOracles && c.objects() == nil {
		if err := execInto(clang, full, env); !errors.Is(err, syscall.E2BIG) {
			return err
		}
	}

	scratch, err := os.MkdirTemp("", "sanshift-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	var stdin io.Reader = os.Stdin
	var oracleFailure error
	if wantsOracles {
		stdin, oracleFailure = c.compileOracles(ctx, clang, plugin, withoutUnusedWarnings(common), scratch)
		// The names are sorted, so that the same command makes the same object.
		env = append(env, "SANSHIFT_PASS_ORACLES="+scratch, "SANSHIFT_PASS_ORACLE_NAMES="+strings.Join(slices.Sorted(maps.Keys(c.oracles)), ","))
	}
	// This runs even if an oracle's compile has failed, because it reports an error in the source more clearly.
	cmd, err := files.Command(ctx, scratch, clang, full, env)
	if err != nil {
		return err
	}
	cmd.Stdin = stdin
	if err := cmd.Run(); err != nil {
		return err
	}
	for _, path := range c.objects() {
		if files.IsFile(path) && files.TypeOf(path) == files.Object && !slices.Contains(c.args, "-emit-llvm") {
			if err := link.AddFingerprint(path, nil); err != nil {
				return errors.Join(fmt.Errorf("cannot complete %s: %w", path, err), os.Remove(path))
			}
		}
	}
	return oracleFailure
}

// selfAsLinker returns a symlink to the wrapper whose name ends in "-ld". CMake finds the system's library folders in
// the output of `clang -v`, and only on a line that has a linker's name.
func selfAsLinker(llvm *toolchain.Toolchain) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return llvm.Cached("linkers/"+files.Digest([]byte(self))+"-ld", func(out string) error { return os.Symlink(self, out) })
}

// withoutUnusedWarnings keeps clang from warning if a command has no use for one of our flags.
func withoutUnusedWarnings(flags []string) []string {
	return slices.Concat([]string{"--start-no-unused-arguments"}, flags, []string{"--end-no-unused-arguments"})
}

// execInto replaces this process by the program, and so returns only an error.
func execInto(program string, args, env []string) error {
	return fmt.Errorf("cannot run %s: %w", program, syscall.Exec(program, append([]string{program}, args...), append(os.Environ(), env...)))
}

// libFuzzerFlags keep the optimiser from hiding branches and comparisons, as -fsanitize=fuzzer does. They add no coverage.
var libFuzzerFlags = strings.Fields(`-Xclang -fsanitize=fuzzer-no-link -fno-builtin-bcmp -fno-builtin-memcmp -fno-builtin-memmem
	-fno-builtin-strcmp -fno-builtin-strncmp -fno-builtin-strcasecmp -fno-builtin-strncasecmp -fno-builtin-strstr -fno-builtin-strcasestr`)
