package cargo

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sanshift/sanshift/clangplug/internal/files"
)

// withoutCargoFuzz turns the arguments of `cargo fuzz run` and `cargo fuzz build` into one of cargo's own commands.
func withoutCargoFuzz(args []string) ([]string, error) {
	f, err := parseFuzzCommand(args)
	if err != nil {
		return nil, fmt.Errorf("%w: without cargo-fuzz, only `fuzz run TARGET [INPUTS] [-- FLAGS]` and `fuzz build [TARGET]` work: see docs/rust.md, or `cargo install cargo-fuzz`", err)
	}
	if f.folder == "" {
		if f.folder, err = findFuzzFolder(); err != nil {
			return nil, err
		}
	}
	if f.verb == "run" {
		if err := errors.Join(os.MkdirAll(f.corpus(), 0o755), os.MkdirAll(f.artifacts(), 0o755)); err != nil {
			return nil, err
		}
	}
	return f.cargoArgs(), os.Setenv("RUSTFLAGS", f.rustFlags()+" "+os.Getenv("RUSTFLAGS"))
}

// hasCargoFuzz looks where cargo does.
func hasCargoFuzz() bool {
	home := os.Getenv("CARGO_HOME")
	if user, err := os.UserHomeDir(); home == "" && err == nil {
		home = filepath.Join(user, ".cargo")
	}
	_, err := exec.LookPath("cargo-fuzz")
	return err == nil || files.IsFile(filepath.Join(home, "bin", "cargo-fuzz"))
}

func findFuzzFolder() (string, error) {
	for folder := files.Absolute("."); ; folder = filepath.Dir(folder) {
		if fuzz := filepath.Join(folder, "fuzz"); files.IsFile(filepath.Join(fuzz, "Cargo.toml")) {
			return fuzz, nil
		} else if folder == filepath.Dir(folder) {
			return "", errors.New("found no fuzz/Cargo.toml here or above: name its folder with --fuzz-dir")
		}
	}
}

// fuzzCommand is what follows `cargo fuzz`.
type fuzzCommand struct {
	verb, target, folder, features    string
	inputs, fuzzerFlags               []string
	isDev, isRelease, wantsAssertions bool
}

func parseFuzzCommand(args []string) (f fuzzCommand, err error) {
	flags := pflag.NewFlagSet("fuzz", pflag.ContinueOnError)
	flags.Usage = func() {}
	flags.StringVar(&f.folder, "fuzz-dir", "", "")
	flags.StringVar(&f.features, "features", "", "")
	flags.BoolVarP(&f.isDev, "dev", "D", false, "")
	flags.BoolVarP(&f.isRelease, "release", "O", false, "")
	flags.BoolVarP(&f.wantsAssertions, "debug-assertions", "a", false, "")
	if err := flags.Parse(args); err != nil {
		return f, err
	}
	words := flags.Args()
	if dash := flags.ArgsLenAtDash(); dash >= 0 {
		words, f.fuzzerFlags = words[:dash], words[dash:]
	}
	switch {
	case slices.Equal(words, []string{"build"}):
		f.verb = words[0]
	case len(words) == 2 && words[0] == "build", len(words) >= 2 && words[0] == "run":
		f.verb, f.target, f.inputs = words[0], words[1], words[2:]
	default:
		return f, fmt.Errorf("cannot do `fuzz %s`", strings.Join(words, " "))
	}
	return f, nil
}

func (f fuzzCommand) corpus() string    { return filepath.Join(f.folder, "corpus", f.target) }
func (f fuzzCommand) artifacts() string { return filepath.Join(f.folder, "artifacts", f.target) + "/" }

func (f fuzzCommand) rustFlags() string {
	if f.isRelease && !f.wantsAssertions {
		return "--cfg fuzzing"
	}
	return "--cfg fuzzing -Cdebug-assertions"
}

func (f fuzzCommand) cargoArgs() []string {
	args := []string{f.verb, "--manifest-path", filepath.Join(f.folder, "Cargo.toml"), "--features=" + f.features}
	if !f.isDev {
		args = append(args, "--release")
	}
	if f.target == "" {
		return append(args, "--bins")
	}
	args = append(args, "--bin", f.target)
	if f.verb == "build" {
		return args
	}
	inputs := f.inputs
	if len(inputs) == 0 {
		inputs = []string{f.corpus()}
	}
	return slices.Concat(args, []string{"--", "-artifact_prefix=" + f.artifacts()}, f.fuzzerFlags, inputs)
}
