package builder

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
)

const (
	pageSize           = 4096
	defaultPluginEdges = 1 << 16
)

// Request has the fields of clangplug.BuildOptions, which describes them.
type Request struct {
	Program, Output, Parent string
	Stores                  []string
	PluginEdges             int
	Hurried                 bool
	Progress                func(done, total int)
}

// Build writes a bundle. The engine is empty, except when a link under SANSHIFT_ENGINE replaces its own output by the
// bundle.
func Build(ctx context.Context, o Request, engine config.Fuzzer) error {
	b, err := New()
	if err != nil {
		return err
	}
	release, err := b.Hold()
	if err != nil {
		return err
	}
	defer release()
	p, err := b.readProgram(ctx, o.Program)
	if err != nil {
		return err
	}
	if b, err = b.withLLVMOf(p.Embedded); err != nil {
		return err
	}
	if err := b.Missing(); err != nil {
		return err
	}
	source := bundle.SourceOf(p.path)
	if err := source.CheckOutput(o.Output); err != nil && engine == "" {
		return err
	}
	libraries, err := readLibraries(p)
	if err != nil {
		return err
	}
	oracles := chooseOracles(p, libraries)
	chosen, err := chooseVariants(oracles, o.Stores, b.wantsLibFuzzer(p, engine))
	if err != nil {
		return err
	}
	var pending []*traits.Variant
	if o.Hurried {
		if chosen, pending, err = b.splitForQuickStart(ctx, p, chosen); err != nil {
			return err
		}
	}
	scratch, remove, err := files.ScratchFolder()
	if err != nil {
		return err
	}
	defer remove()
	built, err := b.buildVariants(ctx, p, chosen, scratch, o.Progress)
	if err != nil {
		return err
	}
	linked, differences := built.executables, built.differences

	manifest := bundle.Manifest{
		Program:      filepath.Base(p.path),
		Identity:     built.identity,
		Variants:     slices.Sorted(maps.Keys(linked)),
		Pending:      variants.Names(pending),
		PluginEdges:  max(o.PluginEdges, 0),
		Libraries:    slices.Sorted(maps.Keys(p.libraries)),
		LibraryPath:  p.folders,
		OriginPath:   p.originPath,
		Written:      files.Absolute(o.Output),
		Deferred:     p.deferred,
		Loops:        p.loops,
		SetsLocale:   p.imports["setlocale"],
		Source:       source,
		Differences:  differences,
		Fuzzer:       string(engine),
		Harness:      p.hasDriver,
		Mutates:      p.mutates,
		DebugVariant: debugSectionsOf(linked, engine),
	}
	for _, name := range manifest.Libraries {
		manifest.LibrarySources = append(manifest.LibrarySources, bundle.SourceOf(p.libraries[name]))
	}
	if err := checkVariants(ctx, p, linked, &manifest); err != nil {
		return err
	}
	for _, difference := range differences {
		Warnf("%s: %s", difference, bundle.DifferenceCure)
	}
	if pending == nil {
		if err := b.completeInspection(ctx, p, libraries, linked[variants.Inspector.Name], scratch, &manifest); err != nil {
			return err
		}
	}
	if manifest.OracleLibraries, err = b.linkOwnLibraries(ctx, p, libraries, chosen, scratch); err != nil {
		return err
	}
	if o.PluginEdges <= 0 && p.imports["dlopen"] {
		o.PluginEdges = defaultPluginEdges
	}
	manifest.MapSize = mapSize(manifest.Edges, p.libraryEdges+o.PluginEdges)
	if manifest.MapSize > bundle.MaxMapSize {
		return fmt.Errorf("%s has %d edges, and AFL's map holds %d: leave some code out with AFL_LLVM_DENYLIST", o.Program, manifest.MapSize, bundle.MaxMapSize)
	}
	return bundle.Write(o.Output, manifest, bundle.Contents{Parent: o.Parent, Variants: linked, Libraries: p.libraries})
}

// mapSize is the size of the coverage map. The libraries' counters are mapped from it, and so begin at a page boundary.
func mapSize(programEdges, libraryEdges int) int {
	if libraryEdges > 0 {
		programEdges = (programEdges + pageSize - 1) &^ (pageSize - 1)
	}
	return (programEdges + libraryEdges + 63) &^ 63
}

type builtVariants struct {
	// executables has each variant's path, by its name. differences are the warnings of compareVariant.
	executables map[string]string
	differences []string
	identity    target.Program
}

// buildVariants compiles the program's modules and links each chosen variant in scratch.
func (b Builder) buildVariants(ctx context.Context, p *program, chosen []*traits.Variant, scratch string, progress func(done, total int)) (builtVariants, error) {
	var pipelines []traits.Pipeline
	for _, v := range chosen {
		if !slices.Contains(pipelines, v.Pipeline) {
			pipelines = append(pipelines, v.Pipeline)
		}
	}
	selfTest, err := b.selfTest(ctx)
	if err != nil {
		return builtVariants{}, err
	}
	modules := append(slices.Clone(p.Modules), selfTest)
	var done atomic.Int64
	step := func() {
		if progress != nil {
			progress(int(done.Add(1)), len(pipelines)*len(modules)+len(chosen))
		}
	}
	compiled, err := b.compileModules(ctx, modules, pipelines, step)
	if err != nil {
		return builtVariants{}, err
	}

	linked, found := map[string]string{}, make([][]string, len(chosen))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, v := range chosen {
		out := filepath.Join(scratch, v.Name)
		linked[v.Name] = out
		group.Go(func() (err error) {
			defer step()
			if found[i], err = b.linkVariant(ctx, p, v, compiled[v.Pipeline], selfTest.Digest, out); err != nil {
				return fmt.Errorf("cannot link the %s variant: %w", v.Name, err)
			}
			return nil
		})
	}
	err = group.Wait()
	return builtVariants{linked, listDifferences(p, chosen, found), identify(p, compiled[variants.Default.Pipeline])}, err
}
