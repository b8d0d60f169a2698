// Package wrapper is sanshift-cc and sanshift-c++. One command may run it twice: first as the compiler, which runs
// clang with the pass plugin, and then as clang's linker, which runs the real one and records the link. A checked program
// holds a copy of it, which that runs to write its reports.
package wrapper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/sanshift/sanshift/clangplug/internal/builder"
	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/clangplug/internal/sanitize"
	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/diagnose/symbols"
	"github.com/sanshift/sanshift/internal/frontend/alone"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// linkVariable holds a linkOrder, which the wrapper passes to itself through clang. It tells the wrapper that it runs
// as the linker.
const linkVariable = "SANSHIFT_PASS_LINK"

// Every compile but MSan's makes the IR that clang would for ASan, and the plugin embeds that.
var (
	// With uncheckedFlags, the plugin then removes the attributes that ASan's pass looks for.
	uncheckedFlags = strings.Fields("-mllvm -asan-constructor-kind=none -mllvm -asan-globals=0")
	// With checkedFlags, that pass emits a callback for each access, which the plugin turns into our checks. Whether
	// they recover is the plugin's to say.
	checkedFlags = strings.Fields(`-mllvm -asan-instrumentation-with-call-threshold=0 -mllvm -asan-force-dynamic-shadow
		-mllvm -asan-guard-against-version-mismatch=0 -fno-sanitize-recover=address`)
)

// aflMacros are those that afl-clang-fast defines.
var aflMacros = []string{
	"-D__AFL_COMPILER=1", "-D__AFL_HAVE_MANUAL_CONTROL=1",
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
	switch order := os.Getenv(linkVariable); {
	case os.Args[0] == abi.ReporterName:
		err = alone.Serve(args)
	case order != "":
		err = linkAndRecord(ctx, order, args)
	default:
		err = compile(ctx, compiler, args)
	}
	return files.StatusOf(err)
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
		return files.ExecInto(clang, c.args)
	}
	if c.fuzzer, err = config.LinkedFuzzer(); err != nil {
		return err
	}
	if c.sanitizers.IsForeign() && c.fuzzer == config.AFL {
		return fmt.Errorf("no bundle can have the checks of %s: unset %s", strings.Join(c.sanitizers, " "), config.FuzzerVariable)
	} else if c.sanitizers.IsForeign() || (c.preloadsRuntime && c.fuzzer != config.AFL) {
		return files.ExecInto(clang, args)
	}
	env, err := c.applyEnvironment()
	if err != nil {
		return err
	}
	side := sideCompiler{compilerArguments: c, clang: clang, common: withoutUnusedWarnings(c.commonFlags())}
	ours, mode := c.sanitizerFlags()
	if !c.noCode {
		if side.plugin, err = b.PluginFor(ctx, c.sanitizers); err != nil {
			return err
		}
		linker, err := selfAsLinker(b.Toolchain)
		if err != nil {
			return err
		}
		ours = append(ours, "-fpass-plugin="+side.plugin, "--ld-path="+linker)
	}
	full := slices.Concat(side.common, withoutUnusedWarnings(ours), c.args)
	mainEnv := []string{linkVariable + "=" + c.linkOrder().String(), "SANSHIFT_PASS_MODE=" + mode}
	hasSideCompiles := len(c.oracles) > 0 && len(c.sources) > 0 && !c.noCode
	if !hasSideCompiles && c.objects() == nil {
		if err := files.ExecInto(clang, full, append(env, mainEnv...)...); !errors.Is(err, syscall.E2BIG) {
			return err
		}
	}

	if hasSideCompiles || files.IsTooLong(full) {
		folder, remove, err := files.ScratchFolder()
		if err != nil {
			return err
		}
		defer remove()
		side.folder = folder
	}
	var sideFailure error
	if hasSideCompiles {
		if err := side.readStdin(); err != nil {
			return err
		}
		env = append(env, "SANSHIFT_PASS_FOLDER="+side.folder, "SANSHIFT_PASS_ORACLES="+strings.Join(variants.Names(c.oracles), ","))
		if sideFailure = side.compileOracles(ctx); sideFailure == nil && mode == stockMode {
			sideFailure = side.compileRecords(ctx, env)
		}
	}
	// This runs even if one of those has failed, because it reports an error in the source more clearly.
	cmd, err := files.Command(ctx, side.folder, clang, full, append(env, mainEnv...))
	if err != nil {
		return err
	}
	cmd.Stdin = os.Stdin
	if side.stdin != nil {
		cmd.Stdin = bytes.NewReader(side.stdin)
	}
	if err := cmd.Run(); err != nil {
		return err
	}
	return errors.Join(c.addFingerprints(), sideFailure)
}

func (c *compilerArguments) commonFlags() []string {
	// libc++ 16 would promise the optimiser that each index is in range, and so have our check of it removed.
	flags := append(slices.Clone(aflMacros), "-D_LIBCPP_ASSERTIONS_DISABLE_ASSUME")
	// Projects leave out checksums and the like under this macro, so their own tests would fail with it.
	isForTests := c.sanitizers.Has(sanitize.Address, sanitize.Memory) && len(c.sanitizers.Coverage()) == 0 && c.fuzzer == ""
	if !isForTests {
		flags = append(flags, "-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION=1")
	}
	return append(flags, c.debugFlags()...)
}

// debugFlags see to it that there are line tables, and each function's first line. A bug's id counts lines from there.
func (c *compilerArguments) debugFlags() []string {
	const firstLines = "-fdebug-info-for-profiling"
	switch {
	case !c.debugInfo:
		return []string{"-gline-tables-only", firstLines}
	case c.linesOnly && !slices.Contains(c.args, firstLines):
		return []string{firstLines, "-Xclang", "-dwarf-debug-flags", "-Xclang", symbols.AmendedMark}
	default:
		return nil
	}
}

// What the plugin does with the object's own code. pass/plugin.cpp reads these names.
const (
	uncheckedMode = "unchecked"
	checkedMode   = "checked"
	// guidedMode is checkedMode, with libFuzzer's callbacks done inline.
	guidedMode = "guided"
	// stockMode leaves the code as clang makes it.
	stockMode = "stock"
)

// sanitizerFlags gives those that clang is to get, and the plugin's mode. The linker's half of the wrapper adds the runtimes.
func (c *compilerArguments) sanitizerFlags() (flags []string, mode string) {
	const noRuntime = "-fno-sanitize-link-runtime"
	switch given := c.sanitizers; {
	case given.Has(sanitize.Memory):
		return append(slices.Clone(given), noRuntime), stockMode
	case !given.Has(sanitize.Address):
		return append(slices.Concat(given.With(sanitize.Address), uncheckedFlags), noRuntime), uncheckedMode
	case given.Has(sanitize.Fuzzer, sanitize.Guidance) && len(given.OwnCoverage()) == 0:
		return append(slices.Concat(given, checkedFlags), noRuntime), guidedMode
	default:
		return append(slices.Concat(given, checkedFlags), noRuntime), checkedMode
	}
}

func (c *compilerArguments) addFingerprints() error {
	for _, path := range c.objects() {
		if files.IsFile(path) && files.TypeOf(path) == files.Object && !slices.Contains(c.args, "-emit-llvm") {
			if err := link.AddFingerprint(path, nil); err != nil {
				return errors.Join(fmt.Errorf("cannot complete %s: %w", path, err), os.Remove(path))
			}
		}
	}
	return nil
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
