package clangplug

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/notes"
	"github.com/sanshift/sanshift/internal/traits"
)

var errNoBitcode = errors.New("carries no bitcode")

// completeInspection links each shared library again for the inspecting variant,
// gives each module its range of that variant's map, and gathers the dictionary and the census.
// It adds the new libraries to the program's.
func (b builder) completeInspection(ctx context.Context, p *program, variant, scratch string, manifest *bundle.Manifest) error {
	inspection := &bundle.Inspection{Offsets: map[string]int{}}
	var words []string
	parts := p.uncheckedLibraries
	add := func(path string) error {
		counted, err := countParts(path)
		if err != nil {
			return err
		}
		parts = append(parts, counted...)
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		n, err := notes.Read(file)
		if err == nil {
			words = append(words, n.Words...)
			inspection.MapSize += (notes.FirstFlag + len(n.Flags) + pageSize - 1) &^ (pageSize - 1)
		}
		return err
	}
	if err := add(variant); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(p.libraries)) {
		out, err := b.inspectingLibrary(ctx, p.libraries[name], name, inspection.MapSize, scratch)
		if errors.Is(err, errNoBitcode) {
			warnf("%s gets no line coverage and no CmpLog: link it again with sanshift-cc (%v)", name, err)
			parts = append(parts, p.uncountedLibrary(name))
			continue
		} else if err != nil {
			return fmt.Errorf("cannot link %s for the inspecting variant: %w", name, err)
		}
		inspection.Offsets[name], p.libraries[filepath.Join(bundle.InspectedLibraries, name)] = inspection.MapSize, out
		if err := add(out); err != nil {
			return err
		}
	}
	manifest.Inspection, manifest.Dictionary, manifest.Census = inspection, notes.Dictionary(words), bundle.NewCensus(parts)
	return nil
}

func (b builder) inspectingLibrary(ctx context.Context, path, name string, offset int, scratch string) (string, error) {
	file, err := elf.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	c, err := readCode(file)
	if err != nil {
		return "", fmt.Errorf("%w: compile and link it again", err)
	}
	if c.plan == nil && c.outline == nil {
		return "", fmt.Errorf("%s %w", path, errNoBitcode)
	}
	if c.plan == nil {
		if c.plan, err = b.planFromOutline(ctx, c, "-shared"); err != nil {
			return "", err
		}
	}
	folder, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return "", err
	}
	command := linkCommand{
		options: parseOptions(c.plan.Steps).withSymbols().withLibrariesByName(c.plan.namelessLibraries()),
		// It logs comparisons through the variant's functions, even if its own link forbids undefined symbols.
		after: []string{"-soname", name, "--enable-new-dtags", "--unresolved-symbols=ignore-all"},
	}
	out := filepath.Join(folder, name)
	return out, b.linkLibrary(ctx, c, traits.Inspection, offset, command, out, folder)
}
