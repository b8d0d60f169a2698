// Package debugger opens a bundle's variants to ordinary tools.
package debugger

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/diagnose/symbols"
	"github.com/sanshift/sanshift/internal/frontend/byhand"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/toolchain"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

//go:embed stop.py
var script []byte

// Options says what to debug.
type Options struct {
	engine.Job
	// Variant defaults to the one that detects by hand.
	Variant string
	// Stdin, if set, is a file for the program to read, since gdb has the terminal.
	Stdin string
	// Commands are run once the program has stopped. With Batch, gdb then ends.
	Commands []string
	Batch    bool
	// Timeout, if not 0, is how long the program may run before it is stopped for a hang.
	Timeout time.Duration
}

// DefaultTimeout is far more than a fuzzer gives an input, and than a program needs to start under a debugger.
const DefaultTimeout = 10 * time.Second

var errFailed = errors.New("gdb failed: see what it printed")

// Feed turns a job that takes inputs into one run with the input at a path, which is a folder for a harness's sequence.
func (o *Options) Feed(path string) error {
	manifest, err := bundle.ReadManifest(o.Bundle)
	if err != nil {
		return err
	}
	o.Env = runner.WithVariables(slices.Clone(o.Env), "ASAN_OPTIONS="+runner.FuzzingOptions+":"+o.Getenv("ASAN_OPTIONS"))
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir() && !manifest.Harness:
		return errors.New("this bug takes several inputs in a row, which a debugger cannot feed to __AFL_LOOP: run the command in its report")
	case info.IsDir():
		files, err := corpus.List(path)
		o.Args = slices.DeleteFunc(slices.Clone(o.Args), func(arg string) bool { return arg == "@@" })
		for _, file := range files {
			o.Args = append(o.Args, file.Path)
		}
		return err
	case o.TakesFile():
		o.Args = o.Argv(path)[1:]
	default:
		o.Stdin = path
	}
	return nil
}

// Run runs the program in gdb, up to its first finding.
func Run(o Options) error {
	if o.TakesFile() {
		return errors.New("@@ is the fuzzer's word for the input: put the path of the crash in its place")
	}
	// gdb would take what the program has not read for commands.
	if stdin, err := os.Stdin.Stat(); err == nil && stdin.Mode().IsRegular() && len(o.Args) == 0 && o.Stdin == "" {
		return errors.New("stdin is gdb's: give the program's input with --stdin FILE")
	}
	if _, err := os.Stat(o.Stdin); err != nil && o.Stdin != "" {
		return fmt.Errorf("%w: give --stdin the crash", err)
	}
	settings, err := config.Load(o.Settings)
	if err != nil {
		return err
	}
	b, err := bundle.Open(o.Bundle, o.Bundle)
	if err != nil {
		return err
	}
	defer b.Close()
	gdb, err := findGDB(b)
	if err != nil {
		return err
	}
	// Only this user can enter it, and so reach the emulator's socket.
	folder, err := os.MkdirTemp("", "sanshift-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	s := gdbRun{o, folder, []string{gdb, "-q", "-x", filepath.Join(folder, "stop.py"), "-ex", `python follow_rust(r"` + symbols.RustSources + `")`}}
	if err := os.WriteFile(filepath.Join(folder, "stop.py"), script, 0o644); err != nil {
		return err
	}
	p, setUp := runner.Spec{Bundle: b, Settings: settings, Argv: o.Argv(""), Env: o.Environment(), Folder: o.Folder, Warn: o.Warn}, s.setUpNative
	if b.Emulated() {
		p.Settings.RealPaths = append(p.Settings.RealPaths, folder) // for the emulator's socket
		setUp = s.setUpEmulated
	}
	r, err := byhand.Debug(p, o.Variant, o.Stdin, setUp)
	if err == nil && r.Status != 0 && !b.Emulated() {
		err = errFailed
	}
	return err
}

func findGDB(b *bundle.Bundle) (string, error) {
	if guest := toolchain.ArchitectureNamed(b.Architecture); guest != nil && guest.IsForeign() {
		for _, name := range []string{"gdb-multiarch", guest.Triple + "-gdb"} {
			if path, err := exec.LookPath(name); err == nil {
				return path, nil
			}
		}
		// Other systems build their only gdb for all processors.
		if path, err := exec.LookPath("gdb"); err == nil && exec.Command(path, "-nx", "-batch", "-ex", "set architecture "+guest.Name).Run() == nil {
			return path, nil
		}
		return "", fmt.Errorf("cannot find a gdb for %s: apt-get install gdb-multiarch", guest.Name)
	}
	path, err := exec.LookPath("gdb")
	if err != nil {
		return "", errors.New("cannot find gdb: apt-get install gdb, or write the variant for another debugger with `sanshift extract`")
	}
	return path, nil
}

// gdbRun is one run of gdb.
type gdbRun struct {
	Options
	folder string
	gdb    []string
}

// commandLine has gdb run the commands that start the program, and then the user's.
func (s gdbRun) commandLine(start ...string) []string {
	argv := slices.Clone(s.gdb)
	for _, command := range append(start, s.Commands...) {
		argv = append(argv, "-ex", command)
	}
	if s.Batch {
		argv = append(argv, "-batch")
	}
	return argv
}

func (s gdbRun) setUpNative(h *runner.Host, a *runner.Standalone) error {
	start := []string{fmt.Sprintf("python limit_time(%g)", s.Timeout.Seconds()), "run"}
	if s.Stdin != "" {
		// gdb starts the program through a shell, which finds the name in a variable and so cannot misread it.
		h.Spec.Env = append(h.Spec.Env, "__SANSHIFT_STDIN="+s.Stdin)
		start = slices.Insert(start, 0, `set exec-wrapper sh -c 'exec "$@" <"$__SANSHIFT_STDIN"' sh`)
	}
	a.Debugger = append(s.commandLine(start...), "--args")
	return nil
}

// Extract writes a variant as an ordinary ELF file, and the bundle's libraries
// into a folder beside it, whose path it returns if there are any.
func Extract(path, variant, output string) (libraries string, err error) {
	b, err := bundle.Open(path, path)
	if err != nil {
		return "", err
	}
	defer b.Close()
	if b.Emulated() {
		return "", fmt.Errorf("%s holds a program without source, which has no variants of its own: use %s", path, b.Source.Path)
	}
	if err := errors.Join(b.Require(variant), bundle.SourceOf(path).CheckOutput(output), b.Source.CheckOutput(output)); err != nil {
		return "", err
	}
	for _, name := range b.Libraries {
		libraries = output + ".libs"
		if err := bundle.WriteExecutable(filepath.Join(libraries, name), func(to io.Writer) error { return b.CopyLibrary(to, name, variant) }); err != nil {
			return "", err
		}
	}
	return libraries, bundle.WriteExecutable(output, func(to io.Writer) error { return b.CopyVariant(to, variant) })
}
