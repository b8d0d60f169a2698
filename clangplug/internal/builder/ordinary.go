package builder

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/clangplug/internal/sanitize"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
)

// Wishes are what the flags of a link ask for, beyond the linker's own arguments.
type Wishes struct {
	Sanitizers sanitize.Flags
	// Engine is set if the command names a library that has a harness's main function.
	Engine config.FuzzerName
	// NoRuntime is set by -fno-sanitize-link-runtime.
	NoRuntime bool
}

// IsHarness reports whether a program needs the main function of a LLVMFuzzerTestOneInput.
func (w Wishes) IsHarness() bool { return w.Engine != "" || w.Sanitizers.Has(sanitize.Fuzzer) }

func (w Wishes) hasLibFuzzer() bool {
	return w.Engine == config.LibFuzzer || w.Sanitizers.Has(sanitize.Fuzzer)
}

// CompleteLink adds to the user's own link. The longer words are to be recorded, and the additions are not.
func (b Builder) CompleteLink(ctx context.Context, words []string, w Wishes, scratch string) (longer []string, a link.Additions, err error) {
	given := link.ParseCommandLine(link.WordArgs(words...))
	switch {
	case given.Has("relocatable"):
		return words, a, nil
	case given.Has("shared"):
		// These fallbacks call the runtime if the program has one.
		fallback, err := b.archive(ctx, []string{"-DIN_LIBRARY", "-fvisibility=hidden"}, fallbackMembers...)
		if len(w.Sanitizers) > 0 { // the checks and the coverage of this first link call the program
			a.After = []string{allowUndefined}
		}
		return beforeLibc(words, fallback), a, err
	case w.NoRuntime:
	case w.Sanitizers.Has(sanitize.Address):
		a, err = b.ownRuntime(ctx, given, w, scratch)
	case len(w.Sanitizers) > 0 || w.hasLibFuzzer():
		a, err = b.stockRuntime(ctx, given, w)
	}
	if err != nil {
		return nil, a, err
	}
	longer, a.Fallbacks, err = b.withHarnessSupport(ctx, words, w)
	return longer, a, err
}

// runtimeNeeds are the libraries whose functions the runtime replaces or calls, as clang links them for ASan. A static
// unwinder would hide exceptions from the runtime, so the shared one comes before it.
var runtimeNeeds = strings.Fields("--push-state -Bdynamic --no-as-needed -lpthread -ldl -lrt -lm -lresolv -lgcc_s --pop-state")

// ownRuntime makes the output a checked program.
func (b Builder) ownRuntime(ctx context.Context, given link.CommandLine, w Wishes, scratch string) (a link.Additions, err error) {
	if given.Has("static", "no-dynamic-linker") {
		return a, errors.New("-fsanitize=address needs a shared libc: drop -static")
	}
	v := variants.Default
	if w.hasLibFuzzer() {
		v = variants.LibFuzzer
	}
	ours, err := b.objectsOfProgram(ctx, v)
	if err != nil {
		return a, err
	}
	more, err := b.undefinedRuntime(ctx, v, w.Sanitizers.MayCheckUndefined(), given.UsesCXX())
	if err != nil {
		return a, err
	}
	ours = append(ours, more...)
	if w.hasLibFuzzer() {
		library, err := b.libFuzzer(ctx, libFuzzerEdits())
		if err != nil {
			return a, err
		}
		ours, a.After = append(ours, library), asNeeded(libFuzzerNeeds...)
	}
	if ours, err = b.bypassWraps(ctx, ours, given, scratch); err != nil {
		return a, err
	}
	if more == nil {
		handlers, err := b.undefinedArchive(ctx, given.UsesCXX())
		if err != nil {
			return a, err
		}
		a.After = append([]string{handlers}, a.After...)
	}
	if ours, err = b.serveLibraries(ctx, ours, given, nil, scratch); err != nil {
		return a, err
	}
	exporting, err := exportOption(runtimeExports, scratch)
	a.Before, a.After = slices.Concat(ours, runtimeNeeds), slices.Concat(a.After, asNeeded("-lc"), []string{exporting})
	return a, err
}

// objectsOfProgram are those of a checked program that is like the variant.
func (b Builder) objectsOfProgram(ctx context.Context, v *traits.Variant) ([]string, error) {
	reporter, err := b.packedReporter()
	if err != nil {
		return nil, err
	}
	sources, defines := variants.RuntimeAlone(v)
	return b.compileObjects(ctx, runtimeObject(v.Name+"-alone", sources, defines), childObject("hooks", defines...), childObject(coverageCallbacks), reporter)
}

// prepareRuntimes only fills the cache. What fails here fails again at the link, which then tells.
func (b Builder) prepareRuntimes(ctx context.Context, sanitizers sanitize.Flags) {
	if !sanitizers.Has(sanitize.Address) {
		return
	}
	_, _ = b.objectsOfProgram(ctx, variants.Default)
	if sanitizers.Has(sanitize.Fuzzer, sanitize.Guidance) {
		_, _ = b.objectsOfProgram(ctx, variants.LibFuzzer)
	}
}

func asNeeded(libraries ...string) []string {
	return slices.Concat([]string{"--push-state", "-Bdynamic", "--as-needed"}, libraries, []string{"--pop-state"})
}

// stockRuntime links what clang would for flags that lack -fsanitize=address. Only the main function is ours.
func (b Builder) stockRuntime(ctx context.Context, given link.CommandLine, w Wishes) (a link.Additions, err error) {
	flags := w.Sanitizers
	if w.hasLibFuzzer() {
		flags = flags.With(sanitize.Fuzzer)
	}
	before, after, err := link.ClangLinkLine(ctx, b.Toolchain, given.UsesCXX(), flags...)
	if err != nil {
		return a, err
	}
	for _, word := range sanitizerWords(before) {
		if name := filepath.Base(word); strings.HasPrefix(name, "libclang_rt.fuzzer") && !strings.Contains(name, "_interceptors") {
			if word, err = b.libFuzzer(ctx, []link.SymbolEdit{{Name: driverSymbol, NewName: runsLibFuzzer}}); err != nil {
				return a, err
			}
			a.After = asNeeded(libFuzzerNeeds...)
		}
		a.Before = append(a.Before, word)
	}
	if a.Before != nil {
		a.After = append(a.After, "--push-state")
		if !given.Has("static") {
			a.After = append(a.After, "-Bdynamic")
		}
		a.After = slices.Concat(a.After, systemLibraries(after), []string{"--pop-state"})
	}
	return a, nil
}
