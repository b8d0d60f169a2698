package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sanshift/sanshift/clangplug"
	"github.com/sanshift/sanshift/emulator"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/campaign"
	"github.com/sanshift/sanshift/internal/workdir"
)

const (
	binaryHelp  = "the program has no source: run it under QEMU, and check its heap"
	sysrootHelp = "with --binary, the folder that holds the program's libraries (default Debian's for its architecture)"
	harnessHelp = "with --binary, a source file of the LLVMFuzzerTestOneInput that tests PROG, a shared library"
)

// buildFlags holds the flags of the build command.
type buildFlags struct {
	clangplug.BuildOptions
	binary, quiet bool
	recipe        bundle.Recipe
	// beside is set while another command has the terminal's last line.
	beside bool
}

func (b buildFlags) run(ctx context.Context, program, output string) (err error) {
	b.Program, b.Output, b.Parent = program, output, "/proc/self/exe"
	if b.binary && (b.Stores != nil || b.PluginEdges != 0) {
		return errors.New("--stores and --plugin-edges are for programs with source: leave them out with --binary")
	}
	r := b.recipe
	if !b.binary && (r.Sysroot != "" || r.Harness != nil || r.Flags != nil) {
		return errors.New("--sysroot, --harness and what follows -- are for programs without source: add --binary")
	}
	done := "wrote " + output
	if b.binary {
		err = emulator.Build(ctx, emulator.Options{Program: program, Output: output, Parent: b.Parent, Warn: warn,
			Sysroot: r.Sysroot, Harness: r.Harness, Flags: r.Flags, Folder: r.Folder})
		done += ", which finds heap errors only: stack and global overflows need the source"
	} else {
		if !b.quiet && !b.beside {
			b.Progress = progress("building")
		}
		if err = clangplug.Build(ctx, b.BuildOptions); err == nil {
			err = b.tellCensus()
		}
	}
	if err == nil && !b.quiet {
		fmt.Fprintln(os.Stderr, done)
	}
	return err
}

// usualOutput is PROG.fuzz in the working folder, unless that is some other file of the user's.
func usualOutput(program string) (string, error) {
	path := workdir.BundleName(program)
	if _, err := bundle.ReadManifest(path); errors.Is(err, bundle.ErrNotBundle) {
		return "", workdir.ErrNotOurs(path)
	}
	return path, nil
}

// bundleFor lets a checked program, such as a libFuzzer target, stand for its bundle. It builds that if need be. Any other
// path stays as it is.
func bundleFor(ctx context.Context, path string) (string, error) {
	if !clangplug.IsChecked(path) {
		return path, nil
	}
	output, err := usualOutput(path)
	if err != nil {
		return "", err
	}
	program, _ := filepath.Abs(path) // it has just been read
	if m, err := bundle.ReadManifest(output); err == nil && m.Source == bundle.SourceOf(program) && m.Stale() == "" && !m.IsOutdated() {
		return "./" + output, nil
	} else if err == nil && m.Source.Path != program {
		return "", fmt.Errorf("%s is the bundle of %s: run `sanshift build %s -o FILE`, and name that file", output, m.Source.Path, path)
	}
	return "./" + output, buildFlags{}.run(ctx, path, output)
}

// buildOrder makes the bundle that a campaign asks for.
func buildOrder(ctx context.Context, order campaign.Order) error {
	b := buildFlags{binary: order.Binary, recipe: order.Recipe, beside: order.Completing}
	b.Stores, b.PluginEdges, b.Hurried = order.Stores, order.PluginEdges, order.Hurried
	return b.run(ctx, order.Program, order.Bundle)
}

// tellCensus says how much of the new bundle's program is checked. If nothing is, it says so even when quiet.
func (b buildFlags) tellCensus() error {
	built, err := bundle.Open(b.Output, b.Output)
	if err != nil {
		return err
	}
	defer built.Close()
	switch {
	case built.Instrumentation == nil: // it is still pending
		return nil
	case built.ChecksNothing():
		warn(built.Instrumentation.Summary())
	case b.quiet:
		return nil
	default:
		fmt.Fprintln(os.Stderr, built.Instrumentation.Summary())
	}
	for _, gap := range built.Instrumentation.Gaps() {
		fmt.Fprintln(os.Stderr, "  unchecked:", gap)
	}
	return nil
}

func buildCommand() *cobra.Command {
	var b buildFlags
	cmd := &cobra.Command{
		Use:   "build PROG [flags] [-- COMPILER FLAGS]",
		Short: "Make a bundle of a program that sanshift-cc built, or of one without source",
		Example: `  sanshift build ./prog -o prog.fuzz
  sanshift build --binary /usr/bin/xmllint -o xmllint.fuzz
  sanshift build --binary --sysroot firmware firmware/usr/bin/parser
  sanshift build --binary libvendor.so --harness harness.c -- -I include`,
		Args: files(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if b.Output == "" {
				if b.Output, err = usualOutput(args[0]); err != nil {
					return err
				}
			}
			if len(args) > 1 {
				b.recipe.Flags = args[1:]
			}
			return b.run(cmd.Context(), args[0], b.Output)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&b.Output, "output", "o", "", "the bundle to write (default PROG.fuzz, in this folder)")
	flags.BoolVar(&b.binary, "binary", false, binaryHelp)
	flags.StringVar(&b.recipe.Sysroot, "sysroot", "", sysrootHelp)
	flags.StringArrayVar(&b.recipe.Harness, "harness", nil, harnessHelp)
	flags.StringSliceVar(&b.Stores, "stores", nil, "build only these stores, besides minshadow and asan (default all)")
	flags.IntVar(&b.PluginEdges, "plugin-edges", 0, "room in the coverage map for dlopen'ed libraries (default 65536 if the program calls dlopen)")
	flags.BoolVarP(&b.quiet, "quiet", "q", false, "show no progress, and no count of checked functions unless nothing is checked")
	return cmd
}
