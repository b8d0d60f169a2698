package clangplug

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
)

// fillMark is in each object that keeps the fill. Those of the first release do not.
const fillMark = "__sanshift_for_poison"

// oracleChoice is the oracles that a bundle is to hold, and whether the one that needs a fill gets it.
type oracleChoice struct {
	chosen []*traits.Variant
	fills  bool
}

// chooseOracles takes each that some of the program, or of its libraries, was compiled for.
func chooseOracles(p *program, libraries map[string]*code) (choice oracleChoice) {
	modules := slices.Clone(p.modules)
	for _, library := range libraries {
		modules = append(modules, library.modules...)
	}
	for _, oracle := range variants.Oracles() {
		has := func(m module) bool { return m.oracles[oracle.Name] != nil }
		lacks := func(m module) bool { return !has(m) }
		isOld := func(m module) bool { return has(m) && !bytes.Contains(m.oracles[oracle.Name], []byte(fillMark)) }
		switch {
		case !slices.ContainsFunc(modules, has):
			continue
		case !oracle.Stock.Fills:
		case !slices.ContainsFunc(modules, isOld):
			choice.fills = true
		case slices.ContainsFunc(modules, lacks) || len(p.libraries) > 0:
			warnf("the %s oracle is left out, because objects of an earlier release would raise false alarms: compile them again", oracle.Name)
			continue
		}
		choice.chosen = append(choice.chosen, oracle)
	}
	return choice
}

// withOracleObjects puts the objects that were compiled for the variant, if any, in the places of the unchecked ones.
func (c *code) withOracleObjects(v *traits.Variant, compiled map[string]string, scratch string) (objects map[string]string, err error) {
	objects = maps.Clone(compiled)
	for _, m := range c.modules {
		if object := m.oracles[v.Name]; object != nil {
			if objects[m.digest], err = writeTemp(scratch, "*.o", object); err != nil {
				return nil, err
			}
		}
	}
	return objects, nil
}

// linkOwnLibraries serves the oracles, and the variants with a pipeline for libraries. It adds the new libraries to the program's, and lists them for each.
func (b builder) linkOwnLibraries(ctx context.Context, p *program, libraries map[string]*code, chosen []*traits.Variant, scratch string) (map[string][]string, error) {
	linked := map[string][]string{}
	for _, v := range chosen {
		for _, name := range slices.Sorted(maps.Keys(libraries)) {
			if v.LibraryPipeline == "" && !slices.ContainsFunc(libraries[name].modules, func(m module) bool { return m.oracles[v.Name] != nil }) {
				continue
			}
			// Nobody reads its part of our map, so any fixed offset will do. With none, it would take a plugin's room.
			out, err := b.libraryFor(ctx, v, libraries[name], name, pageSize, scratch)
			if err != nil {
				return nil, fmt.Errorf("cannot link %s for the %s variant: %w", name, v.Name, err)
			}
			linked[v.Name], p.libraries[filepath.Join(v.Name, name)] = append(linked[v.Name], name), out
		}
	}
	return linked, nil
}
