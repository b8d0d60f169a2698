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

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/engine"
	"github.com/sanshift/sanshift/internal/frontend/byhand"
	"github.com/sanshift/sanshift/internal/runner"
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
}

// Run runs the program in gdb, up to its first finding.
func Run(o Options) error {
	gdb, err := exec.LookPath("gdb")
	if err != nil {
		return errors.New("cannot find gdb: apt-get install gdb, or write the variant for another debugger with `sanshift extract`")
	}
	if o.TakesFile() {
		return errors.New("@@ is the fuzzer's word for the input: put the path of the crash in its place")
	}
	// gdb would take what the program has not read for commands.
	if stdin, err := os.Stdin.Stat(); err == nil && stdin.Mode().IsRegular() && len(o.Args) == 0 && o.Stdin == "" {
		return errors.New("stdin is gdb's: give the program's input with --stdin FILE")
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
	folder, err := os.MkdirTemp("", "sanshift-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	argv, err := o.commandLine(gdb, folder)
	if err != nil {
		return err
	}
	status, err := byhand.Debug(runner.Program{Bundle: b, Settings: settings, Argv: o.Argv(""), Env: os.Environ(), Warn: o.Warn}, o.Variant, argv)
	if err == nil && status != 0 {
		err = errors.New("gdb failed: see what it printed")
	}
	return err
}

func (o Options) commandLine(gdb, folder string) ([]string, error) {
	path := filepath.Join(folder, "stop.py")
	argv := []string{gdb, "-q", "-x", path}
	if o.Stdin != "" {
		if _, err := os.Stat(o.Stdin); err != nil {
			return nil, fmt.Errorf("%w: give --stdin the crash", err)
		}
		// gdb starts the program through a shell, which finds the name in a variable and so cannot misread it.
		if err := os.Setenv("__SANSHIFT_STDIN", o.Stdin); err != nil {
			return nil, err
		}
		argv = append(argv, "-ex", `set exec-wrapper sh -c 'exec "$@" <"$__SANSHIFT_STDIN"' sh`)
	}
	argv = append(argv, "-ex", "run")
	for _, command := range o.Commands {
		argv = append(argv, "-ex", command)
	}
	if o.Batch {
		argv = append(argv, "-batch")
	}
	return append(argv, "--args"), os.WriteFile(path, script, 0o644)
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
