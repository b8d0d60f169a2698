package builder

import (
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/clangplug/internal/sanitize"
	"github.com/sanshift/sanshift/internal/bundle/traits"
)

// allowUndefined lets a library call the program's runtime, even if its own link has -z defs.
const allowUndefined = "--unresolved-symbols=ignore-all"

// InstrumentLibrary links a shared library again from its bitcode, with checks. These go through the table in
// child/hooks.h, so they work in whichever variant loads the library, even by dlopen, and in a checked program.
// In any other they do nothing, unless a flag has asked for them: then the library refuses to run.
func (b Builder) InstrumentLibrary(ctx context.Context, e *link.Embedded, out, scratch string) error {
	command := link.Invocation{Line: link.ParseCommandLine(e.Link.Args)}
	if slices.ContainsFunc(e.Modules, func(m link.BitcodeModule) bool { return m.Sanitizers.Has(sanitize.Address) }) {
		guard, err := b.compileObject(ctx, childObject("needs_runtime"))
		if err != nil {
			return err
		}
		command.After = append([]string{guard}, asNeeded("-lc")...)
	}
	if slices.ContainsFunc(e.Modules, callsTheProgram) {
		command.After = append(command.After, allowUndefined)
	}
	return b.linkLibrary(ctx, e, &traits.Variant{Pipeline: traits.LibraryChecks}, 0, command, out, scratch)
}

// callsTheProgram reports whether a module needs functions that are not in the table.
func callsTheProgram(m link.BitcodeModule) bool {
	return m.Sanitizers.MayCheckUndefined() || len(m.Sanitizers.Coverage()) > 0
}

// instrumentStockLibraries puts a build for our variants in the place of each library that MSan checks.
func (b Builder) instrumentStockLibraries(ctx context.Context, p *linkedProgram, scratch string) error {
	for _, name := range p.stockLibraries {
		out, err := b.libraryFor(ctx, &traits.Variant{Pipeline: traits.LibraryChecks}, p.libraryCode[name], name, 0, scratch)
		if err != nil {
			return fmt.Errorf("cannot link %s for a bundle: %w", name, err)
		}
		file, err := elf.Open(out)
		if err != nil {
			return err
		}
		p.libraries[name], p.libraryEdges = out, p.libraryEdges+roomForEdges(file)
		if err := file.Close(); err != nil {
			return err
		}
	}
	return nil
}

// linkLibrary compiles a library's modules for a variant and repeats its link. The offset is where its edges go in
// the coverage map. With 0, the runtime picks a free range when the library is loaded.
func (b Builder) linkLibrary(ctx context.Context, e *link.Embedded, v *traits.Variant, offset int, command link.Invocation, out, scratch string) error {
	if err := keepLinkedModules(e); err != nil {
		return err
	}
	b, done, err := b.prepareFor(e)
	if err != nil {
		return err
	}
	defer done()
	pipeline := cmp.Or(v.LibraryPipeline, v.Pipeline)
	compiled, err := b.compileModules(ctx, e.Modules, []traits.Pipeline{pipeline}, func() {})
	if err != nil {
		return err
	}
	ours, err := b.compileObjects(ctx, childObject("edges_begin"), childObject("library", "-fvisibility=hidden", fmt.Sprint("-DMAP_OFFSET=", offset)), childObject("edges_end"))
	if err != nil {
		return err
	}
	objects, err := withOracleObjects(e, v, compiled[pipeline], scratch)
	if err != nil {
		return err
	}
	command.Before, command.After = ours[:2], append(command.After, ours[2])
	return b.relinker(e, objects, scratch).Run(ctx, e.Link, command, out)
}

// libraryFor links a library for one variant alone.
func (b Builder) libraryFor(ctx context.Context, v *traits.Variant, e *link.Embedded, name string, offset int, scratch string) (out string, err error) {
	folder, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return "", err
	}
	command := link.Invocation{
		Line:  link.ParseCommandLine(e.Link.Args).WithSymbols().WithLibrariesByName(e.Link.LibrariesWithoutSoname()),
		After: []string{"-soname", name, "--enable-new-dtags", allowUndefined},
	}
	out = filepath.Join(folder, name)
	return out, b.linkLibrary(ctx, e, v, offset, command, out, folder)
}
