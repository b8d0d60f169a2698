package cargo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// checks is sanshift-cc's flag. Whether a crate goes into a harness is known only at the link, so all code gets
// libFuzzer's coverage. Tests do not, since their threads would fight over its counters.
func checks() string {
	if os.Getenv(testsVariable) != "" {
		return "-fsanitize=address"
	}
	return "-fsanitize=address,fuzzer-no-link"
}

// tools are what this program is when it is called by one of these names.
var tools = map[string]func(ctx context.Context, args []string) error{
	"rustc":   runRustc,
	"rustdoc": runRustdoc,
	"linker":  runLinker,
	"cc": func(_ context.Context, args []string) error {
		return compileForBuildScript("clang", "sanshift-cc", args)
	},
	"c++": func(_ context.Context, args []string) error {
		return compileForBuildScript("clang++", "sanshift-c++", args)
	},
}

// ServeAsTool returns at once, unless this program was called as one of the tools that Run gives to cargo.
func ServeAsTool() {
	if tool := tools[filepath.Base(os.Args[0])]; tool != nil {
		os.Exit(files.StatusOf(tool(context.Background(), os.Args[1:])))
	}
}

func toolFolder() string { return filepath.Dir(os.Args[0]) }

func realTool(variable string) (string, error) {
	if name := os.Getenv(variable); name != "" {
		return name, nil
	}
	return "", fmt.Errorf("%s is a part of `sanshift cargo`: run that", os.Args[0])
}

func run(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

func runRustc(ctx context.Context, args []string) error {
	rustc, err := realTool(rustcVariable)
	if err != nil {
		return err
	}
	if slices.Equal(args, []string{"-vV"}) {
		if err = run(ctx, rustc, args...); err == nil {
			_, err = fmt.Println("sanshift:", filepath.Base(toolFolder()))
		}
		return err
	}
	c, err := readCrate(args)
	if err != nil {
		return err
	}
	if !c.isForProgram {
		return files.ExecInto(rustc, args)
	}
	if err := c.compile(ctx, rustc); err != nil {
		return err
	}
	for _, archive := range c.archives() {
		if err := compileMembers(ctx, archive, c.level); err != nil {
			return errors.Join(err, os.Remove(archive))
		}
	}
	return nil
}

// runRustdoc has the examples in the documentation compiled as tests are.
func runRustdoc(ctx context.Context, args []string) error {
	rustdoc, err := realTool(rustdocVariable)
	if err != nil {
		return err
	}
	c, err := readCrate(args)
	if err != nil {
		return err
	}
	if !c.isForProgram || !slices.Contains(c.args, "--test") {
		return files.ExecInto(rustdoc, args)
	}
	return c.compile(ctx, rustdoc)
}

// compile runs rustc or rustdoc. If cargo's arguments were too long for anything but a file, so are these.
func (c crate) compile(ctx context.Context, program string) error {
	args := c.argsForBitcode(filepath.Join(toolFolder(), "linker"))
	if !c.hasArgumentFile {
		return run(ctx, program, args...)
	}
	path, err := files.WriteTemp("", "sanshift-*.args", []byte(strings.Join(args, "\n")))
	if err != nil {
		return err
	}
	defer os.Remove(path)
	return run(ctx, program, "@"+path)
}

// runLinker gets what rustc would give to cc. The crate's own objects are still bitcode.
func runLinker(ctx context.Context, args []string) error {
	args, err := files.ExpandResponseFiles(args)
	if err != nil {
		return err
	}
	args = slices.DeleteFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-Wl,-plugin-opt") })
	level, isProgram, hasMain := "0", !slices.Contains(args, "-shared"), false
	for _, arg := range args {
		if given, ok := strings.CutPrefix(arg, levelFlag); ok {
			level = given
		}
	}
	for _, arg := range args {
		if strings.HasSuffix(arg, objectSuffix) {
			if err := compileInPlace(ctx, arg, level); err != nil {
				return err
			}
			hasMain = hasMain || files.Defines(files.SymbolsOf(arg), "main")
		}
	}
	if isProgram && !hasMain { // as with #![no_main]. Any other main function still wins over libFuzzer's.
		isHarness, err := definesHarness(ctx, args)
		if err != nil {
			return err
		} else if isHarness {
			args = append(args, "-lFuzzingEngine")
		}
	}
	compiler, err := files.OurCommand("sanshift-cc")
	if err != nil {
		return err
	}
	scratch, remove, err := files.ScratchFolder()
	if err != nil {
		return err
	}
	defer remove()
	// rustc's own default is lld too, but for Debian's. A later flag wins.
	cmd, err := files.Command(ctx, scratch, compiler, slices.Concat([]string{"-fuse-ld=lld"}, args, []string{checks()}), nil)
	if err != nil {
		return err
	}
	return cmd.Run()
}

// definesHarness looks through the crates of a link, and the C that is packed into them.
func definesHarness(ctx context.Context, args []string) (bool, error) {
	llvm, err := toolchain.Find()
	if err != nil {
		return false, err
	}
	inputs := slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return !strings.HasSuffix(arg, objectSuffix) && !strings.HasSuffix(arg, ".rlib")
	})
	names, err := toolchain.RunIn(ctx, "", llvm.Tool("llvm-nm"), append([]string{"--defined-only", "--extern-only", "--just-symbol-name", "--quiet"}, inputs...)...)
	return slices.Contains(strings.Fields(names), "LLVMFuzzerTestOneInput"), err
}

// The folder in which a build script writes tells whether it works for the program, or for other build scripts and macros.
var folderForProgram = regexp.MustCompile(`/` + triple + `/[^/]+/build/`)

func compileForBuildScript(clang, ours string, args []string) error {
	if !folderForProgram.MatchString(os.Getenv("OUT_DIR")) {
		llvm, err := toolchain.Find()
		if err != nil {
			return err
		}
		return files.ExecInto(llvm.Tool(clang), args)
	}
	compiler, err := files.OurCommand(ours)
	if err != nil {
		return err
	}
	flags := []string{checks()}
	// Libraries leave out checksums under this macro, so it goes with Rust's `--cfg fuzzing`.
	if _, isForFuzzing := os.LookupEnv("CARGO_CFG_FUZZING"); !isForFuzzing {
		flags = append(flags, "-UFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION")
	}
	return files.ExecInto(compiler, append(flags, args...))
}
