// Package cargo is `sanshift cargo`. It runs cargo with tools of ours in the places of rustc, rustdoc and the C
// compilers. Those have rustc stop at unoptimised bitcode, and leave all the rest to sanshift-cc.
package cargo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// triple is always named to cargo. Only then does it build the program's crates apart from build scripts and macros.
const triple = "x86_64-unknown-linux-gnu"

// These tell our tools which ones they stand for.
const (
	rustcVariable   = "SANSHIFT_PASS_RUSTC"
	rustdocVariable = "SANSHIFT_PASS_RUSTDOC"
)

// testsVariable is not empty while cargo builds tests.
const testsVariable = "SANSHIFT_PASS_TESTS"

// noLibFuzzer is an empty archive, which libfuzzer-sys links in the place of its own copy of libFuzzer.
const noLibFuzzer = "libsanshift_none.a"

// Run replaces this process by cargo, and so returns only an error.
func Run(ctx context.Context, args []string) error {
	cargo, err := exec.LookPath("cargo")
	if err != nil {
		return fmt.Errorf("%w: install Rust, as by `apt-get install rustc-web cargo-web` on Debian 12", err)
	}
	env := map[string]string{testsVariable: ""}
	if len(args) > 0 && strings.HasPrefix(args[0], "+") {
		env["RUSTUP_TOOLCHAIN"] = args[0][1:]
	}
	at := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "+") && !strings.HasPrefix(arg, "-") })
	if at >= 0 && slices.Contains([]string{"test", "t", "bench", "nextest"}, args[at]) {
		env[testsVariable] = "1"
	}
	// Under another `sanshift cargo`, RUSTC is ours already.
	env[rustcVariable] = cmp.Or(os.Getenv(rustcVariable), os.Getenv("RUSTC"), "rustc")
	env[rustdocVariable] = cmp.Or(os.Getenv(rustdocVariable), os.Getenv("RUSTDOC"), "rustdoc")
	if err := export(env); err != nil {
		return err
	}
	llvm, err := llvmOf(ctx, env[rustcVariable])
	if err != nil {
		return err
	}
	folder, err := placeTools(llvm)
	if err != nil {
		return err
	}
	if err := export(variablesFor(folder, llvm.Tool("clang"))); err != nil {
		return err
	}
	if at >= 0 && args[at] == "fuzz" && !hasCargoFuzz() {
		instead, err := withoutCargoFuzz(args[at+1:])
		if err != nil {
			return err
		}
		args = slices.Concat(args[:at], instead)
	}
	return files.ExecInto(cargo, args)
}

func export(env map[string]string) (err error) {
	for name, value := range env {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

var llvmLine = regexp.MustCompile(`(?m)^LLVM version: (\d+)`)

// llvmOf finds the clang that can read a rustc's bitcode.
func llvmOf(ctx context.Context, rustc string) (*toolchain.Toolchain, error) {
	told, err := toolchain.RunIn(ctx, "", rustc, "-vV")
	if err != nil {
		return nil, fmt.Errorf("%w: put a working rustc on the PATH, or name one in RUSTC", err)
	}
	release := 0
	if match := llvmLine.FindStringSubmatch(told); match != nil {
		release, _ = strconv.Atoi(match[1]) // the pattern has seen to that
	}
	name, _, _ := strings.Cut(told, "\n")
	if release < toolchain.Oldest || release > toolchain.Newest {
		return nil, fmt.Errorf("%s has LLVM %d, and sanshift needs LLVM %d to %d: use another release of Rust, such as Debian 12's rustc-web and cargo-web",
			name, release, toolchain.Oldest, toolchain.Newest)
	}
	llvm, err := toolchain.FindRelease(release)
	if err == nil {
		err = llvm.Missing()
	}
	if err != nil {
		return nil, fmt.Errorf("%s needs the clang of its LLVM %d: %w", name, release, err)
	}
	return llvm, nil
}

var compilerSetting = regexp.MustCompile(`^(AFL_LLVM_|AFL_USE_|` + config.FuzzerVariable + `=)`)

// placeTools makes a folder of links to this program, one for each tool. Its name changes with all that decides what the
// tools make. Our rustc gives that name as a part of its version, so cargo reuses no other build's crates.
func placeTools(llvm *toolchain.Toolchain) (folder string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	compiler, err := files.OurCommand("sanshift-cc")
	if err != nil {
		return "", err
	}
	oracles, err := config.Oracles()
	if err != nil {
		return "", err
	}
	settings := slices.DeleteFunc(os.Environ(), func(variable string) bool { return !compilerSetting.MatchString(variable) })
	slices.Sort(settings)
	build := files.Digest(fmt.Append(nil, bundle.SourceOf(compiler), bundle.SourceOf(llvm.Tool("clang")), checks(), oracles, settings))
	for name := range tools {
		if _, err := llvm.Cached(filepath.Join("cargo", build, name), func(out string) error { return os.Symlink(self, out) }); err != nil {
			return "", err
		}
	}
	path, err := llvm.Cached(filepath.Join("cargo", build, noLibFuzzer), func(out string) error { return os.WriteFile(out, []byte(files.ArchiveMagic), 0o644) })
	return filepath.Dir(path), err
}

// variablesFor gives the variables through which cargo and the crates cc and libfuzzer-sys take our tools.
func variablesFor(folder, clang string) map[string]string {
	env := map[string]string{
		toolchain.ClangVariable: clang,
		"CARGO_BUILD_TARGET":    triple,
		"RUSTC":                 filepath.Join(folder, "rustc"),
		"RUSTDOC":               filepath.Join(folder, "rustdoc"),
		// A cache such as sccache would hand out crates without checks.
		"RUSTC_WRAPPER":            "",
		"CUSTOM_LIBFUZZER_PATH":    filepath.Join(folder, noLibFuzzer),
		"CUSTOM_LIBFUZZER_STD_CXX": "none",
	}
	for variable, tool := range map[string]string{"CC": "cc", "CXX": "c++"} {
		// The longer names win over the plain one.
		for _, name := range []string{variable, variable + "_" + triple, variable + "_" + strings.ReplaceAll(triple, "-", "_")} {
			env[name] = filepath.Join(folder, tool)
		}
	}
	return env
}
