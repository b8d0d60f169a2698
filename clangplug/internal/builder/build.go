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
)

const (
	pageSize           = 4096
	defaultPluginEdges = 1 << 16
)

// BuildOptions says what Build is to make.
type BuildOptions struct {
	Program string // linked by sanshift-cc
	Output  string
	// Parent is the sanshift executable, a copy of which becomes the bundle's parent.
	Parent string
	// Stores limits the bundle to these of rbtree, token and token-lite. Nil means
	// all. minshadow and asan are always there, since the others fall back on them.
	Stores []string
	// PluginEdges is the room in the coverage map for libraries that are loaded by
	// dlopen. 0 means 65,536 if the program calls dlopen.
	PluginEdges int
	// Hurried leaves out all but minshadow and the oracles, if the rest would take long. A second Build adds it.
	Hurried bool
	// Progress, if set, is called after each step, from any goroutine.
	Progress func(done, total int)
}

// Build writes a bundle. Only a link may have it take the program's place.
func Build(ctx context.Context, o BuildOptions, inPlace bool) error {
	b, err := New()
	if err != nil {
		return err
	}
	p, err := b.readProgram(ctx, o.Program)
	if err != nil {
		return err
	}
	b, done, err := b.prepareFor(p.Embedded)
	if err != nil {
		return err
	}
	defer done()
	if err := b.Missing(); err != nil {
		return err
	}
	source := bundle.SourceOf(p.path)
	if err := source.CheckOutput(o.Output); err != nil && !inPlace {
		return err
	}
	oracles := chooseOracles(p)
	chosen, err := chooseVariants(oracles, o.Stores, b.wantsLibFuzzer(p))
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
	if err := b.instrumentStockLibraries(ctx, p, scratch); err != nil {
		return err
	}
	linked, differences, identity, err := b.buildVariants(ctx, p, chosen, scratch, o.Progress)
	if err != nil {
		return err
	}

	manifest := bundle.Manifest{
		Program:      filepath.Base(p.path),
		Identity:     identity,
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
		Fuzzer:       string(p.fuzzer()),
		Harness:      p.hasDriver,
		Mutates:      p.mutates,
		DebugVariant: debugSectionsOf(linked, p.fuzzer()),
		Named:        namedSanitizers(p),
	}
	if manifest.UndefinedChecks, err = b.undefinedChecks(ctx, p.allModules()); err != nil {
		return err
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
		if err := b.completeInspection(ctx, p, linked[variants.Inspector.Name], scratch, &manifest); err != nil {
			return err
		}
	}
	if manifest.OracleLibraries, err = b.linkOwnLibraries(ctx, p, chosen, scratch); err != nil {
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

// buildVariants compiles the program's modules and links each chosen variant in scratch. It returns each variant's
// path by its name, and the warnings of how they differ from the program.
func (b Builder) buildVariants(ctx context.Context, p *linkedProgram, chosen []*traits.Variant, scratch string, progress func(done, total int)) (linked map[string]string, differences []string, identity target.Program, err error) {
	var pipelines []traits.Pipeline
	for _, v := range chosen {
		if !slices.Contains(pipelines, v.Pipeline) {
			pipelines = append(pipelines, v.Pipeline)
		}
	}
	selfTest, err := b.selfTest(ctx)
	if err != nil {
		return nil, nil, identity, err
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
		return nil, nil, identity, err
	}

	// A runtime replaces functions of libc, which the program then does not import.
	for _, object := range compiled[variants.Default.Pipeline] {
		for _, name := range undefined(files.SymbolsOf(object)) {
			p.imports[name] = true
		}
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
	return linked, listDifferences(p, chosen, found), identify(p, compiled[variants.Default.Pipeline]), err
}
