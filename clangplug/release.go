package clangplug

import (
	"cmp"
	"fmt"

	"github.com/sanshift/sanshift/internal/toolchain"
)

// release is the one of LLVM that compiled all modules, or 0 if there are none.
// A variant has one plugin and one stock runtime, and oracles' objects are compiled already.
func (c *code) release() (int, error) {
	for _, m := range c.modules {
		if first := c.modules[0]; m.release != first.release {
			return 0, fmt.Errorf("%s was compiled by LLVM %d, and %s by LLVM %d: compile everything again with one of them (SANSHIFT_CLANG chooses)",
				c.titleOf(first), first.release, c.titleOf(m), m.release)
		}
	}
	if len(c.modules) == 0 {
		return 0, nil
	}
	return c.modules[0].release, nil
}

func (c *code) titleOf(m module) string {
	for o := range c.plan.objects() {
		if o.Module == m.digest {
			return cmp.Or(o.title(), "one object")
		}
	}
	return "one object"
}

// forCode gives the builder of the release that compiled the code.
func (b builder) forCode(c *code) (builder, error) {
	release, err := c.release()
	if err != nil || release == 0 || release == b.Release {
		return b, err
	}
	llvm, err := toolchain.FindRelease(release)
	return builder{llvm}, err
}
