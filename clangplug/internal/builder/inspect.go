package builder

import (
	"context"
	"debug/elf"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/notes"
	"github.com/sanshift/sanshift/internal/bundle/variants"
)

// completeInspection does the rest for the inspecting variant, which serves line coverage and CmpLog. It links each
// shared library again for that variant, gives each its range of the variant's coverage map, and adds it to
// p.libraries. From the notes of them all it makes the dictionary and the counts of checked functions.
func (b Builder) completeInspection(ctx context.Context, p *linkedProgram, variant, scratch string, manifest *bundle.Manifest) error {
	inspection := &bundle.Inspection{Offsets: map[string]int{}}
	var words []string
	parts := p.uncheckedLibraries
	add := func(path string) error {
		file, err := elf.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		n, err := notes.Read(file)
		if err != nil {
			return err
		}
		inspection.MapSize += (notes.FirstFlag + len(n.Segments) + pageSize - 1) &^ (pageSize - 1)
		counted, err := functionCounts(path, file, n.FunctionCounts)
		words, parts = append(words, n.Words...), append(parts, counted...)
		return err
	}
	if err := add(variant); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(p.libraries)) {
		if p.libraryCode[name] == nil {
			Warnf("%s gets no line coverage and no CmpLog: link it again with sanshift-cc (%s carries no bitcode)", name, p.libraries[name])
			parts = append(parts, p.libraryWithoutBitcode(name))
			continue
		}
		out, err := b.libraryFor(ctx, variants.Inspector, p.libraryCode[name], name, inspection.MapSize, scratch)
		if err != nil {
			return fmt.Errorf("cannot link %s for the inspecting variant: %w", name, err)
		}
		inspection.Offsets[name], p.libraries[filepath.Join(bundle.InspectedLibraries, name)] = inspection.MapSize, out
		if err := add(out); err != nil {
			return err
		}
	}
	manifest.Inspection, manifest.Dictionary, manifest.Instrumentation = inspection, notes.Dictionary(words), bundle.NewInstrumentation(parts)
	manifest.Instrumentation.HasRustLibrary = p.hasRust
	return nil
}
