package clangplug

import (
	"context"
	"fmt"

	"github.com/sanshift/sanshift/internal/traits"
)

// instrumentLibrary links a shared library again, from its own bitcode. Its
// checks then serve whichever variant loads it, even one that `sanshift build`
// never knew would, and do nothing in any other program.
func (b builder) instrumentLibrary(ctx context.Context, c *code, out, scratch string) error {
	return b.linkLibrary(ctx, c, traits.LibraryChecks, 0, linkCommand{options: parseOptions(c.plan.Steps)}, out, scratch)
}

// linkLibrary adds our parts to a library's link. An offset of 0 leaves
// the library's range of the coverage map to the variant.
func (b builder) linkLibrary(ctx context.Context, c *code, pipeline traits.Pipeline, offset int, command linkCommand, out, scratch string) error {
	if err := c.keepPlanned(); err != nil {
		return err
	}
	b, err := b.forCode(c)
	if err != nil {
		return err
	}
	compiled, err := b.compileModules(ctx, c.modules, []traits.Pipeline{pipeline}, func() {})
	if err != nil {
		return err
	}
	ours, err := b.objects(ctx, childPart("edges_begin"), childPart("library", "-fvisibility=hidden", fmt.Sprint("-DMAP_OFFSET=", offset)), childPart("edges_end"))
	if err != nil {
		return err
	}
	command.before, command.after = ours[:2], append(command.after, ours[2])
	return relink{builder: b, code: c, compiled: compiled[pipeline], scratch: scratch}.run(ctx, c.plan, command, out)
}
