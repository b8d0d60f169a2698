package builder

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/internal/bundle"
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
func (b Builder) undefinedRuntime(ctx context.Context, v *traits.Variant, checks, cxx bool) ([]string, error) {
	if !checks || v.Stock != nil { // each of LLVM's runtimes has the handlers
		return nil, nil
	}
	before, _, err := link.ClangLinkLine(ctx, b.Toolchain, cxx, "-fsanitize=undefined")
	if err != nil {
		return nil, err
	}
	args := []string{"-r", "-u", "__ubsan_handle_add_overflow", "-u", "__ubsan_handle_dynamic_type_cache_miss"}
	var sources []bundle.Source
	for _, word := range before {
		if strings.HasPrefix(filepath.Base(word), "libclang_rt.ubsan_standalone") {
			args, sources = append(args, word), append(sources, bundle.SourceOf(word))
		}
	}
	handlers, err := b.Cached(fmt.Sprintf("parts/%s-ubsan.o", files.Digest(fmt.Append(nil, sources))), func(out string) error {
		if err := b.Run(ctx, "ld.lld", append(args, "-o", out)...); err != nil {
			return err
		}
		return b.Run(ctx, "llvm-objcopy", "--wildcard", "--keep-global-symbol=__ubsan_*", "--remove-section=*.init_array", out)
	})
	return []string{handlers}, err
}
