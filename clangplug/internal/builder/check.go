package builder

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
)

// defaultOptionFunctions are those whose results a variant prints for --sanshift-default-options, in this order.
var defaultOptionFunctions = []string{"__asan_default_options", "__lsan_default_options", "__lsan_default_suppressions", "__asan_default_suppressions"}

// rustPersonality is a function of Rust's standard library that every link keeps.
const rustPersonality = "rust_eh_personality"

// checkVariants makes sure that the variants have the same number of edges, since they share one coverage map. It
// writes that number into the manifest, along with the sanitizer options that the program defines.
func checkVariants(ctx context.Context, p *linkedProgram, linked map[string]string, manifest *bundle.Manifest) error {
	var shadow map[string]elf.Symbol
	for name, path := range linked {
		v := variants.Named(name)
		if v.Role == traits.Oracle || v == variants.Inspector || v == variants.LibFuzzer {
			continue
		}
		symbols, text, err := readSymbols(path)
		if err != nil {
			return err
		}
		edges := int(symbols["__sanshift_edges_end"].Value - symbols["__sanshift_edges_begin"].Value)
		if manifest.Edges != 0 && edges != manifest.Edges {
			return fmt.Errorf("the variants of %s number their edges differently: link it without a linker script", p.path)
		}
		manifest.Edges = edges
		if v.Default {
			shadow = symbols
			if symbols["malloc"].Section != text {
				Warnf("%s has its own malloc, so errors on its heap are found only if that passes each request on to libc: otherwise build it with the system's allocator", p.path)
			}
		}
	}
	if err := readDefaultOptions(ctx, p, linked[variants.Default.Name], shadow, manifest); err != nil {
		return err
	}
	p.hasRust = shadow[rustPersonality].Section != elf.SHN_UNDEF
	if p.hasRust { // Rust never overlooks a failed allocation, and working code asks for more than there is
		manifest.ASanOptions = "allocator_may_return_null=1:" + manifest.ASanOptions
	}
	return nil
}

func readDefaultOptions(ctx context.Context, p *linkedProgram, variant string, shadow map[string]elf.Symbol, manifest *bundle.Manifest) error {
	if !slices.ContainsFunc(defaultOptionFunctions, func(name string) bool { return shadow[name].Section != elf.SHN_UNDEF }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, variant, "--sanshift-default-options")
	cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(append(p.folders, os.Getenv("LD_LIBRARY_PATH")), ":"))
	printed, err := cmd.CombinedOutput()
	texts := strings.Split(string(printed), "\x00")
	if err != nil || len(texts) < len(defaultOptionFunctions) {
		return fmt.Errorf("the %s of %s fails (%v: %q): make it return a constant", defaultOptionFunctions[min(len(texts), len(defaultOptionFunctions))-1], p.path, cmd.ProcessState, printed)
	}
	manifest.ASanOptions, manifest.LSanOptions, manifest.Suppressions, manifest.AddressSuppressions = texts[0], texts[1], texts[2], texts[3]
	return nil
}

// stockMark is called by each file that clang has instrumented with -fsanitize=address, and by none of ours.
const stockMark = "__asan_version_mismatch_check_"

func isStockCode(symbols []elf.Symbol) bool {
	return slices.ContainsFunc(undefined(symbols), func(name string) bool { return strings.HasPrefix(name, stockMark) })
}

// refuseStockCode fails if clang itself has added checks to a part of the program. Those read a shadow, which only some of
// a bundle's variants have.
func refuseStockCode(p *linkedProgram) error {
	refuse := func(name string) error {
		return fmt.Errorf("clang itself has built %s with -fsanitize=address, and a bundle cannot change such checks: "+
			"build it with sanshift-cc or without that flag, or use %s as it is", name, p.path)
	}
	for _, o := range p.Link.Objects() {
		if file, err := elf.NewFile(bytes.NewReader(p.Copies[o.Copy])); err == nil && !o.Lazy {
			symbols, _ := file.Symbols() // it may have none
			if isStockCode(symbols) {
				return refuse(o.Title())
			}
		}
	}
	for _, path := range p.Link.Libraries {
		file, err := elf.Open(p.Link.Absolute(path))
		if err != nil {
			return err
		}
		symbols, _ := file.DynamicSymbols()
		isNeeded := slices.Contains(p.libraryNames(), filepath.Base(cmp.Or(link.Soname(file), path)))
		file.Close()
		if isNeeded && isStockCode(symbols) {
			return refuse(path)
		}
	}
	return nil
}

// readSymbols returns the symbols of a variant that the checks here need, and the section of the runtime's code.
func readSymbols(path string) (map[string]elf.Symbol, elf.SectionIndex, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	all, err := file.Symbols()
	if err != nil {
		return nil, 0, fmt.Errorf("%s has no symbols: %w", path, err)
	}
	symbols := map[string]elf.Symbol{}
	for _, symbol := range all {
		if symbol.Name == "malloc" || symbol.Name == rustPersonality || slices.Contains(defaultOptionFunctions, symbol.Name) || strings.HasPrefix(symbol.Name, "__sanshift_") {
			symbols[symbol.Name] = symbol
		}
	}
	return symbols, elf.SectionIndex(slices.Index(file.Sections, file.Section("sanshift_text"))), nil
}

// checkLayout refuses a variant that the program's own linker script or options have made unusable.
func checkLayout(path string) error {
	const lowest = 1 << 16 // the usual vm.mmap_min_addr
	file, err := elf.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_LOAD && segment.Vaddr < lowest {
			return fmt.Errorf("it would be loaded at the address %#x: link the program with -Wl,-Ttext-segment=0x400000, or begin its script there", segment.Vaddr)
		}
	}
	symbols, _, err := readSymbols(path)
	if err != nil {
		return err
	}
	// The coverage map is mapped over whole pages, which must hold all counters and nothing else.
	edges, begin, end := file.Section(edgeSection), symbols["__sanshift_edges_begin"].Value, symbols["__sanshift_edges_end"].Value
	if edges == nil || edges.Addr != begin || edges.Addr+edges.Size != (end+pageSize-1)&^(pageSize-1)+1 {
		return fmt.Errorf("the section %s is not in one piece and in order: link the program without the script or option that moves or shuffles it", edgeSection)
	}
	return nil
}
