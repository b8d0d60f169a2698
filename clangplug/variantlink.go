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
	"strings"

	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// entrySymbol is the runtime's function that the start files call in the place of main.
// Renaming their reference leaves --wrap=main to the program.
const entrySymbol = "__sanshift_main"

// partsOfLibc are libraries of their own before glibc 2.34. If GNU ld takes one only as needed, it
// gives a broken version to each function that we replace, and shared libraries then pass ours by.
var partsOfLibc = strings.Fields("--push-state -Bdynamic --no-as-needed -lpthread -ldl --pop-state")

// linkVariant does the program's own link, with the variant's objects in the places of the
// ordinary ones, and its runtime before them all. It lists how the result is not the program.
func (b builder) linkVariant(ctx context.Context, p *program, v *traits.Variant, compiled map[string]string, selfTest, out string) ([]string, error) {
	scratch, err := os.MkdirTemp(filepath.Dir(out), "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if compiled, err = p.withOracleObjects(v, compiled, scratch); err != nil {
		return nil, err
	}
	command, err := b.variantCommand(ctx, p, v, compiled[selfTest], scratch)
	if err != nil {
		return nil, err
	}
	entered, objects := false, references{nameSet{}, nameSet{}}
	r := relink{b, p.code, compiled, scratch, func(ctx context.Context, o *linkObject, path string) (string, error) {
		symbols := symbolsOf(path)
		objects.add(symbols, o.Lazy)
		if v == variants.LibFuzzer && isOurDriver(symbols) {
			return b.edited(ctx, path, driverStepsAside, scratch)
		}
		if !slices.Contains(undefined(symbols), "main") {
			return path, nil
		}
		entered = true
		return b.edited(ctx, path, []symbolEdit{{Name: "main", NewName: entrySymbol}}, scratch)
	}}
	if err := r.run(ctx, p.plan, command, out); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, p.linkCure())
	}
	if !entered {
		return nil, errors.New("no start file calls main, which is where inputs begin: keep the entry point and main in different files")
	}
	// An oracle's objects come from another compile, with other inlining, and libFuzzer calls much of its own.
	if err := checkLayout(out); err != nil || v.Role == traits.Oracle || v == variants.LibFuzzer {
		return nil, err
	}
	return compareVariant(p, out, objects)
}

// linkCure is the likeliest one, if the program could be linked and a variant cannot.
func (p *program) linkCure() string {
	if p.guessed {
		return "link the program with sanshift-cc, also in `-r` steps"
	}
	return "the program's options and scripts must also serve for -no-pie, below 2 GiB, with a shared libc"
}

func (b builder) variantCommand(ctx context.Context, p *program, v *traits.Variant, selfTest, scratch string) (linkCommand, error) {
	given := parseOptions(p.plan.Steps)
	ours, err := b.objects(ctx, append(runtimeParts(v), childPart("edges_end"))...)
	if err != nil {
		return linkCommand{}, err
	}
	var cxxLibrary []string
	if v == variants.LibFuzzer {
		library, err := b.libFuzzer(ctx)
		if err != nil {
			return linkCommand{}, err
		}
		ours, cxxLibrary = slices.Insert(ours, len(ours)-1, library), libFuzzerNeeds
	}
	for i, path := range ours {
		if ours[i], err = b.edited(ctx, path, pastWrappers(given.values("wrap"), undefined(symbolsOf(path))), scratch); err != nil {
			return linkCommand{}, err
		}
	}
	exports := slices.Clone(runtimeExports)
	if given.hidesSymbols() {
		for _, name := range slices.Sorted(maps.Keys(p.symbols.exported)) {
			exports = append(exports, `"`+name+`"`)
		}
	}
	list, err := writeTemp(scratch, "exports", []byte("{ "+strings.Join(exports, ";\n")+"; };\n"))
	if err != nil {
		return linkCommand{}, err
	}
	// A static program's own line lacks the loader, and a bare one even libc.
	before, after, err := defaultLine(ctx, b.Toolchain, given.usesCXX(), driverFlags(v)...)
	// Of two weak replacements the first wins, and ours call a stock sanitizer's.
	last := len(ours) - 1
	return linkCommand{
		before:  slices.Concat(ours[:last], loaderAndSanitizer(before), []string{selfTest}, partsOfLibc),
		options: given.forVariant(filepath.Dir(p.path)).withLibrariesByName(p.plan.namelessLibraries()),
		after:   slices.Concat(ours[last:], defaultLibraries(before, after), cxxLibrary, linkerFlags, wrapFlags(v), []string{"--dynamic-list=" + list}),
	}, err
}

// pastWrappers keeps the runtime's own calls from the wrappers that a program has for its own.
func pastWrappers(wrapped, called []string) (edits []symbolEdit) {
	for _, name := range called {
		if name != "main" && slices.Contains(wrapped, name) {
			edits = append(edits, symbolEdit{Name: name, NewName: "__real_" + name})
		}
	}
	return edits
}

// defaultLine asks clang for the words that it would give a linker, before and after the objects.
func defaultLine(ctx context.Context, llvm *toolchain.Toolchain, cxx bool, flags ...string) (before, after []string, err error) {
	const objects = "--objects-go-here"
	driver := "clang"
	if cxx {
		driver = "clang++"
	}
	text, err := toolchain.RunIn(ctx, "", llvm.Tool(driver), slices.Concat(flags, []string{"-###", "-Xlinker", objects})...)
	if err != nil {
		return nil, nil, err
	}
	words := splitWords(text[strings.LastIndexByte(text, '\n')+1:])
	at := slices.Index(words, objects)
	if at < 1 {
		return nil, nil, fmt.Errorf("%s does not tell how it links: point SANSHIFT_CLANG at an unchanged clang\n%s", llvm.Tool(driver), text)
	}
	return words[1:at], words[at+1:], nil
}

// loaderAndSanitizer picks those out of the words before the objects.
func loaderAndSanitizer(before []string) (words []string) {
	for i, word := range before {
		switch {
		case word == "-dynamic-linker" && i+1 < len(before):
			words = append(words, word, before[i+1])
		case strings.HasSuffix(word, "whole-archive"), strings.Contains(word, "libclang_rt."), word == "--export-dynamic":
			words = append(words, word)
		}
	}
	return words
}

// defaultLibraries picks those that any runtime may need, with their folders. The C++ library is the program's choice.
func defaultLibraries(before, after []string) []string {
	words := []string{"-Bdynamic", "--no-whole-archive", "--as-needed"}
	for _, word := range before {
		if strings.HasPrefix(word, "-L") {
			words = append(words, word)
		}
	}
	for _, word := range after {
		if strings.HasPrefix(word, "-") && !strings.Contains(word, "c++") {
			words = append(words, word)
		}
	}
	return words
}

func symbolsOf(path string) []elf.Symbol {
	file, err := elf.Open(path)
	if err != nil {
		return nil // another compiler's bitcode
	}
	defer file.Close()
	symbols, _ := file.Symbols()
	return symbols
}

// undefined lists what an object needs of others.
func undefined(symbols []elf.Symbol) (names []string) {
	for _, symbol := range symbols {
		if symbol.Section == elf.SHN_UNDEF {
			names = append(names, symbol.Name)
		}
	}
	return names
}
