package builder

import (
	"context"
	"slices"

	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/internal/bundle/traits"
)

// checksUndefined reports whether the program or one of its libraries may have UBSan's checks in its own code.
func (p *linkedProgram) checksUndefined() bool {
	modules := slices.Clone(p.Modules)
	for _, library := range p.libraryCode {
		modules = append(modules, library.Modules...)
	}
	return slices.ContainsFunc(modules, func(m link.BitcodeModule) bool { return m.Sanitizers.MayCheckUndefined() })
}

// undefinedRuntime gives the objects that serve those checks, in a variant or in a checked program.
func (b Builder) undefinedRuntime(_ context.Context, _ *traits.Variant, _, _ bool) ([]string, error) {
	return nil, nil
}
