package cargo

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
)

// levelFlag tells our linker how far to optimise. clang takes it too.
const levelFlag = "-O"

// crate is a command line of rustc or rustdoc.
type crate struct {
	// args lack what would get in the way of ours.
	args []string
	// isForProgram is false for a build script, a macro, and the crates that those use.
	isForProgram    bool
	hasArgumentFile bool
	// level is the value of -Copt-level.
	level        string
	hasDebugInfo bool
	types        []string
	// The names of its archives are made of these.
	folder, name, extra string
}

// readCrate expands rustc's argument files, which have one argument to a line.
func readCrate(given []string) (crate, error) {
	var args []string
	hasFile := false
	for _, arg := range given {
		path, isFile := strings.CutPrefix(arg, "@")
		if !isFile {
			args = append(args, arg)
			continue
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return crate{}, err
		}
		args, hasFile = append(args, strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' || r == '\r' })...), true
	}
	c, err := parseCrate(args)
	c.hasArgumentFile = hasFile
	return c, err
}

// flagsWithValue are those that matter here. The value may be joined to the flag, or be the next argument.
var flagsWithValue = []string{"-C", "-Z", "--codegen", "--target", "--crate-type", "--crate-name", "--out-dir"}

func parseCrate(args []string) (crate, error) {
	c := crate{level: "0", folder: "."}
	for len(args) > 0 {
		flag, value, _ := strings.Cut(args[0], "=")
		words := args[:1]
		if slices.Contains(flagsWithValue, args[0]) && len(args) > 1 {
			value, words = args[1], args[:2]
		} else if strings.HasPrefix(flag, "-C") || strings.HasPrefix(flag, "-Z") {
			flag, value = args[0][:2], args[0][2:]
		}
		keep, err := c.interpret(flag, value)
		if err != nil {
			return c, err
		}
		args = args[len(words):]
		if keep {
			c.args = append(c.args, words...)
		}
	}
	return c, nil
}

// interpret notes what a flag asks for, and reports whether rustc is to get it.
func (c *crate) interpret(flag, value string) (keep bool, err error) {
	switch flag {
	case "--target":
		c.isForProgram = true
		if value != triple {
			return false, fmt.Errorf("cannot check a build for %s: build for %s", value, triple)
		}
	case "--crate-type":
		c.types = append(c.types, strings.Split(value, ",")...)
	case "--crate-name":
		c.name = value
	case "--out-dir":
		c.folder = value
	case "-O":
		c.level = "3"
	case "-g":
		c.hasDebugInfo = true
	case "-C", "--codegen", "-Z":
		name, setting, _ := strings.Cut(value, "=")
		return c.interpretOption(strings.ReplaceAll(name, "_", "-"), setting)
	}
	return true, nil
}

func (c *crate) interpretOption(name, value string) (keep bool, err error) {
	switch name {
	case "opt-level":
		c.level = value
	case "extra-filename":
		c.extra = value
	case "debuginfo":
		c.hasDebugInfo = slices.Contains([]string{"1", "2", "limited", "full"}, value)
		return c.hasDebugInfo, nil
	// cargo-fuzz asks for checks and coverage with these three.
	case "sanitizer":
		if value != "address" && value != "leak" {
			return false, fmt.Errorf("cannot add the sanitizer %q to sanshift's checks: run cargo without sanshift for that one", value)
		}
		return false, nil
	case "passes":
		return value != "sancov-module" && value != "sancov", nil
	case "llvm-args":
		return !strings.HasPrefix(value, "-sanitizer-coverage"), nil
	// These would have rustc generate code itself, cut the crate into pieces, or take away what reports need.
	case "lto", "embed-bitcode", "linker-plugin-lto", "linker", "incremental", "codegen-units", "strip", "split-debuginfo":
		return false, nil
	}
	return true, nil
}

// argsForBitcode has rustc write its objects as bitcode, and not optimise that. An optimiser that does not know of the
// checks adds reads which the source does not make, and those could be false alarms.
func (c crate) argsForBitcode(linker string) []string {
	args := slices.Concat(c.args, []string{
		"-Clinker-plugin-lto", "-Cno-prepopulate-passes", "-Ccodegen-units=1", "-Cforce-frame-pointers=yes",
		"-Csymbol-mangling-version=v0", // the scheme that is to stay, since names are a part of a bug's id
		"-Clinker=" + linker, "-Clink-arg=" + levelFlag + c.level,
	})
	if !c.hasDebugInfo {
		args = append(args, "-Cdebuginfo=1")
	}
	if c.level == "0" {
		// Only from level 1 on does rustc mark where a variable's scope ends. Level 0 implies the assertions.
		args = slices.Concat([]string{"-Cdebug-assertions=on"}, args, []string{"-Copt-level=1"})
	}
	return args
}

// archives are those that rustc has written.
func (c crate) archives() (paths []string) {
	for _, kind := range c.types {
		suffix := map[string]string{"lib": ".rlib", "rlib": ".rlib", "staticlib": ".a"}[kind]
		if path := filepath.Join(c.folder, "lib"+c.name+c.extra+suffix); suffix != "" && files.IsFile(path) {
			paths = append(paths, path)
		}
	}
	return paths
}
