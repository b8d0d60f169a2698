package builder

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
)

// entrySymbol is the runtime's function that the start files call instead of main. Their reference is renamed by
// objcopy, because the program may need --wrap=main for itself.
const entrySymbol = "__sanshift_main"

// libcCompanions are libraries of their own before glibc 2.34. If GNU ld links one --as-needed, it gives a broken
// symbol version to each of its functions that we replace, and shared libraries then bypass our replacements.
var libcCompanions = strings.Fields("--push-state -Bdynamic --no-as-needed -lpthread -ldl --pop-state")

// linkVariant repeats the program's link with the variant's objects in the places of the ordinary ones, and with the
// runtime first. It returns how the result's symbols differ from the program's.
func (b Builder) linkVariant(ctx context.Context, p *linkedProgram, v *traits.Variant, compiled map[string]string, selfTest, out string) ([]string, error) {
	scratch, err := os.MkdirTemp(filepath.Dir(out), "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if compiled, err = withOracleObjects(p.Embedded, v, compiled, scratch); err != nil {
		return nil, err
	}
	command, err := b.variantCommand(ctx, p, v, compiled[selfTest], scratch)
	if err != nil {
		return nil, err
	}
	entered, objects := false, objectSymbols{nameSet{}, nameSet{}}
	r := b.relinker(p.Embedded, compiled, scratch)
	r.Substitute = func(ctx context.Context, o *link.LinkedObject, path string) (string, error) {
		symbols := files.SymbolsOf(path)
		objects.add(symbols, o.Lazy)
		if !slices.Contains(undefined(symbols), "main") {
			return path, nil
		}
		entered = true
		return link.ApplyEdits(ctx, b.Toolchain, path, []link.SymbolEdit{{Name: "main", NewName: entrySymbol}}, scratch)
	}
	if err := r.Run(ctx, p.Link, command, out); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, p.linkAdvice())
	}
	if !entered {
		return nil, errors.New("no start file calls main, which is where inputs begin: keep the entry point and main in different files")
	}
	// Some cannot be compared: an oracle's objects come from another compile, with other inlining, and libFuzzer and
	// the program's own runtime have many symbols.
	if err := checkLayout(out); err != nil || v.Role == traits.Oracle || v == variants.LibFuzzer || p.Link.HasRuntime {
		return nil, err
	}
	return compareVariant(p, out, objects)
}

// linkAdvice is the likeliest cure if the program could be linked and a variant cannot.
func (p *linkedProgram) linkAdvice() string {
	if p.guessed {
		return "link the program with sanshift-cc, also in `-r` steps"
	}
	return "the program's options and scripts must also serve for -no-pie, below 2 GiB, with a shared libc"
}

// variantCommand surrounds the recorded command line with the variant's runtime, libraries and exports.
func (b Builder) variantCommand(ctx context.Context, p *linkedProgram, v *traits.Variant, selfTest, scratch string) (link.Invocation, error) {
	given := link.ParseCommandLine(p.Link.Args)
	ours, err := b.compileObjects(ctx, append(runtimeObjects(v), childObject("edges_end"))...)
	if err != nil {
		return link.Invocation{}, err
	}
	var cxxLibrary []string
	if v == variants.LibFuzzer {
		library, err := b.libFuzzer(ctx, libFuzzerEdits())
		if err != nil {
			return link.Invocation{}, err
		}
		ours, cxxLibrary = slices.Insert(ours, len(ours)-1, library), libFuzzerNeeds
	}
	undefinedRuntime, err := b.undefinedRuntime(ctx, v, p.checksUndefined(), given.UsesCXX())
	if err != nil {
		return link.Invocation{}, err
	}
	if ours, err = b.bypassWraps(ctx, slices.Insert(ours, len(ours)-1, undefinedRuntime...), given, scratch); err != nil {
		return link.Invocation{}, err
	}
	if ours, err = b.serveLibraries(ctx, ours, given, p.symbols.libraries, scratch); err != nil {
		return link.Invocation{}, err
	}
	exports := slices.Clone(runtimeExports)
	if given.HidesSymbols() {
		for _, name := range slices.Sorted(maps.Keys(p.symbols.exported)) {
			exports = append(exports, `"`+name+`"`)
		}
	}
	exporting, err := exportOption(exports, scratch)
	if err != nil {
		return link.Invocation{}, err
	}
	// clang's default line supplies what the program's may lack: the dynamic loader after -static, and libc after
	// -nostdlib.
	before, after, err := link.ClangLinkLine(ctx, b.Toolchain, given.UsesCXX(), clangLinkFlags(v)...)
	// Our runtime precedes a stock sanitizer's. Both replace libc functions by weak symbols, the first wins, and ours
	// then call the sanitizer's. The last of our objects marks the end of the edge counters.
	last := len(ours) - 1
	return link.Invocation{
		Before: slices.Concat(ours[:last], loaderWords(before), sanitizerWords(before), []string{selfTest}, libcCompanions),
		Line:   given.ForVariant(filepath.Dir(p.path)).WithLibrariesByName(p.Link.LibrariesWithoutSoname()),
		After:  slices.Concat(ours[last:], defaultLibraries(before, after), cxxLibrary, linkerFlags, wrapFlags(v), []string{exporting}),
	}, err
}

func exportOption(patterns []string, scratch string) (string, error) {
	list, err := files.WriteTemp(scratch, "exports", []byte("{ "+strings.Join(patterns, ";\n")+"; };\n"))
	return "--dynamic-list=" + list, err
}

// bypassWraps keeps the program's --wrap options from redirecting the calls of our own objects.
func (b Builder) bypassWraps(ctx context.Context, objects []string, given link.CommandLine, scratch string) (edited []string, err error) {
	for _, path := range objects {
		edits := wrapEdits(given.Values("wrap"), undefined(files.SymbolsOf(path)))
		if path, err = link.ApplyEdits(ctx, b.Toolchain, path, edits, scratch); err != nil {
			return nil, err
		}
		edited = append(edited, path)
	}
	return edited, nil
}

func wrapEdits(wrapped, called []string) (edits []link.SymbolEdit) {
	for _, name := range called {
		if name != "main" && slices.Contains(wrapped, name) {
			edits = append(edits, link.SymbolEdit{Name: name, NewName: "__real_" + name})
		}
	}
	return edits
}

// loaderWords picks the dynamic loader out of clang's default line.
func loaderWords(before []string) []string {
	if at := slices.Index(before, "-dynamic-linker"); at >= 0 && at+1 < len(before) {
		return before[at : at+2]
	}
	return nil
}

// sanitizerWords picks the sanitizer's libraries out of it.
func sanitizerWords(before []string) []string {
	return slices.DeleteFunc(slices.Clone(before), func(word string) bool {
		return !strings.HasSuffix(word, "whole-archive") && !strings.Contains(word, "libclang_rt.") && word != "--export-dynamic"
	})
}

// defaultLibraries picks the system libraries and their folders out of it.
func defaultLibraries(before, after []string) []string {
	folders := slices.DeleteFunc(slices.Clone(before), func(word string) bool { return !strings.HasPrefix(word, "-L") })
	return slices.Concat([]string{"-Bdynamic", "--no-whole-archive", "--as-needed"}, folders, systemLibraries(after))
}

// systemLibraries leaves out the C++ library, which is the program's choice.
func systemLibraries(after []string) []string {
	return slices.DeleteFunc(slices.Clone(after), func(word string) bool { return !strings.HasPrefix(word, "-") || strings.Contains(word, "c++") })
}
