package clangplug

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/config"
)

// clang runs the wrapper again as its linker, and these variables say so.
const (
	linkerVariable = "SANSHIFT_PASS_LINKER"
	driverVariable = "SANSHIFT_PASS_DRIVER"
)

// frontEndFlags compile as for ASan. The plugin then keeps ASan's pass from
// finding anything to do.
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

// Compile is the whole of sanshift-cc, whose driver is "clang", and of
// sanshift-c++, whose driver is "clang++". It must be called from the main
// function of a program of its own, which clang runs again as its linker. It
// returns the exit status, or never, having become clang.
func Compile(driver string, args []string) int {
	ctx := context.Background()
	var err error
	if linker := os.Getenv(linkerVariable); linker != "" {
		err = link(ctx, linker, args)
	} else {
		err = compile(ctx, driver, args)
	}
	if failed, ok := err.(*exec.ExitError); ok { //nolint:errorlint // only an unwrapped one has had its say
		return max(failed.ExitCode(), 1)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sanshift:", err)
		return abi.ExitFailureStatus
	}
	return 0
}

func compile(ctx context.Context, driver string, args []string) error {
	b, err := newBuilder()
	if err != nil {
		return err
	}
	c, err := parseCommand(args)
	if err != nil {
		return err
	}
	clang := b.Tool(driver)
	if c.query {
		return become(clang, c.args, nil)
	}
	env, err := c.applyEnvironment()
	if err != nil {
		return err
	}
	common := slices.Clone(aflMacros)
	if !c.debugInfo {
		// The second flag adds each function's first line, from which a bug's id counts.
		common = append(common, "-gline-tables-only", "-fdebug-info-for-profiling")
	}
	ours := slices.Concat(common, frontEndFlags)
	engine, err := config.LinkedEngine()
	if err != nil {
		return err
	}
	if engine == config.LibFuzzer {
		ours = append(ours, libFuzzerFlags...)
	}
	if c.unchecked {
		ours = append(ours, "-fno-sanitize=address")
	}
	var plugin string
	if !c.noCode {
		if plugin, err = b.plugin(ctx); err != nil {
			return err
		}
		linker, err := b.selfAsLinker()
		if err != nil {
			return err
		}
		ours = append(ours, "-fpass-plugin="+plugin, "--ld-path="+linker)
	}
	full := append(quietly(ours), c.args...)
	wantsOracles := len(c.oracles) > 0 && len(c.sources) > 0 && !c.noCode
	if !wantsOracles && c.objects() == nil {
		if err := become(clang, full, env); !errors.Is(err, syscall.E2BIG) {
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
		stdin, oracleFailure = c.compileOracles(ctx, clang, plugin, quietly(common), scratch)
		env = append(env, "SANSHIFT_PASS_ORACLES="+scratch, "SANSHIFT_PASS_ORACLE_NAMES="+c.oracleNames())
	}
	// An error in the source is best told by the ordinary compile.
	cmd, err := visibleCommand(ctx, scratch, clang, full, env)
	if err != nil {
		return err
	}
	cmd.Stdin = stdin
	if err := cmd.Run(); err != nil {
		return err
	}
	for _, path := range c.objects() {
		if isFile(path) && kindOf(path) == objectFile && !slices.Contains(c.args, "-emit-llvm") {
			if err := noteShape(path, nil); err != nil {
				return errors.Join(fmt.Errorf("cannot complete %s: %w", path, err), os.Remove(path))
			}
		}
	}
	return oracleFailure
}

// selfAsLinker gives the wrapper a linker's name. CMake learns the system's folders of libraries
// from the line of `clang -v` that has such a name.
func (b builder) selfAsLinker() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return b.Cached("linkers/"+digest([]byte(self))+"-ld", func(out string) error { return os.Symlink(self, out) })
}

// quietly keeps clang from warning of flags that a command has no use for.
func quietly(flags []string) []string {
	return slices.Concat([]string{"--start-no-unused-arguments"}, flags, []string{"--end-no-unused-arguments"})
}

func become(program string, args, env []string) error {
	return fmt.Errorf("cannot run %s: %w", program, syscall.Exec(program, append([]string{program}, args...), append(os.Environ(), env...)))
}

// visibleCommand prepares a program that has our standard streams, and ends with us.
func visibleCommand(ctx context.Context, scratch, program string, args, env []string) (*exec.Cmd, error) {
	args, err := viaResponseFile(scratch, args)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	return cmd, err
}

// applyEnvironment reads the user's variables, and returns those for the plugin
// and for our turn as the linker.
func (c *command) applyEnvironment() ([]string, error) {
	folders, flags := assemblerSettings(c.args)
	env := []string{
		linkerVariable + "=" + c.linker,
		"SANSHIFT_PASS_INCLUDE=" + strings.Join(append(folders, filepath.SplitList(os.Getenv("CPATH"))...), "\n"),
		"SANSHIFT_PASS_ASSEMBLER=" + strings.Join(flags, "\n"),
	}
	if c.driver {
		env = append(env, driverVariable+"=1")
	}
	if c.recovers {
		env = append(env, "SANSHIFT_PASS_RECOVER=1")
	}
	if c.afterReturn == "never" {
		env = append(env, "SANSHIFT_PASS_REAL_FRAMES=1")
	} else if c.afterReturn == "always" && !c.noCode {
		warnf("-fsanitize-address-use-after-return=always does not turn that check on: run with ASAN_OPTIONS=detect_stack_use_after_return=1")
	}
	oracles, err := config.Oracles()
	if err == nil {
		err = c.addOracles(oracles)
	}
	if err != nil {
		return nil, err
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		var list string
		switch name {
		case "AFL_LLVM_ALLOWLIST", "AFL_LLVM_INSTRUMENT_FILE", "AFL_LLVM_WHITELIST":
			list, err = readCoverageList(name, value)
			env = append(env, "SANSHIFT_PASS_ALLOW="+list)
		case "AFL_LLVM_DENYLIST", "AFL_LLVM_BLOCKLIST":
			list, err = readCoverageList(name, value)
			env = append(env, "SANSHIFT_PASS_DENY="+list)
		case "AFL_USE_ASAN":
		default:
			if oracle := oracleWhere(func(s *traits.Sanitizer) bool { return s.Switch == name }); oracle != nil {
				c.addOracle(oracle)
			} else if !c.noCode && (strings.HasPrefix(name, "AFL_LLVM_") || strings.HasPrefix(name, "AFL_USE_")) {
				warnf("%s has no effect on this compiler: unset it", name)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return env, nil
}
