package clangplug

import (
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sanshift/sanshift/internal/bundle/traits"
)

// instrumentLibrary links a shared library again, from its own bitcode. Its
// checks then serve whichever variant loads it, even one that `sanshift build`
// never knew would, and do nothing in any other program.
func (b builder) instrumentLibrary(ctx context.Context, c *code, out, scratch string) error {
	return b.linkLibrary(ctx, c, &traits.Variant{Pipeline: traits.LibraryChecks}, 0, linkCommand{options: parseOptions(c.plan.Steps)}, out, scratch)
}

// linkLibrary adds our parts to a library's link. An offset of 0 leaves
// the library's range of the coverage map to the variant.
func (b builder) linkLibrary(ctx context.Context, c *code, v *traits.Variant, offset int, command linkCommand, out, scratch string) error {
	if err := c.keepPlanned(); err != nil {
		return err
	}
	b, err := b.forCode(c)
	if err != nil {
		return err
	}
	release, err := b.Hold()
	if err != nil {
		return err
	}
	defer release()
	pipeline := cmp.Or(v.LibraryPipeline, v.Pipeline)
	compiled, err := b.compileModules(ctx, c.modules, []traits.Pipeline{pipeline}, func() {})
	if err != nil {
		return err
	}
	ours, err := b.objects(ctx, childPart("edges_begin"), childPart("library", "-fvisibility=hidden", fmt.Sprint("-DMAP_OFFSET=", offset)), childPart("edges_end"))
	if err != nil {
		return err
	}
	objects, err := c.withOracleObjects(v, compiled[pipeline], scratch)
	if err != nil {
		return err
	}
	command.before, command.after = ours[:2], append(command.after, ours[2])
	return relink{builder: b, code: c, compiled: objects, scratch: scratch}.run(ctx, c.plan, command, out)
}

// readLibraries gives the code of those of the program's libraries that can be linked again.
func readLibraries(p *program) (map[string]*code, error) {
	all := map[string]*code{}
	for name, path := range p.libraries {
		file, err := elf.Open(path)
		if err != nil {
			return nil, err
		}
		c, err := readCode(path, file)
		if _ = file.Close(); err != nil { // it was only read
			return nil, err
		}
		if c.plan != nil {
			all[name] = c
		}
	}
	return all, nil
}

// libraryFor links a library for one variant alone.
func (b builder) libraryFor(ctx context.Context, v *traits.Variant, c *code, name string, offset int, scratch string) (out string, err error) {
	folder, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return "", err
	}
	command := linkCommand{
		options: parseOptions(c.plan.Steps).withSymbols().withLibrariesByName(c.plan.namelessLibraries()),
		// It calls the variant's functions, even if its own link forbids undefined symbols.
		after: []string{"-soname", name, "--enable-new-dtags", "--unresolved-symbols=ignore-all"},
	}
	out = filepath.Join(folder, name)
	return out, b.linkLibrary(ctx, c, v, offset, command, out, folder)
}
