package builder

import (
	"bytes"
	"context"
	"debug/elf"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/clangplug/internal/sanitize"
)

const (
	driverSymbol      = "LLVMFuzzerRunDriver"
	coverageCallbacks = "fallback_coverage"
)

// The members of the two archives that a harness is linked with. The driver is the main function of an
// LLVMFuzzerTestOneInput. The fallbacks define AFL++'s functions and the callbacks of coverage where nothing else does.
var (
	driverMembers   = []string{"driver", "driver_main"}
	fallbackMembers = []string{"fallback", "fallback_deferred", "fallback_loop"}
)

// withHarnessSupport adds the fallbacks to a program's link, and the driver if asked. It also returns the path of the
// fallbacks' archive, which variants must not link.
func (b Builder) withHarnessSupport(ctx context.Context, words []string, w Wishes) (longer []string, fallback string, err error) {
	if w.IsHarness() {
		driver, err := b.archive(ctx, nil, driverMembers...)
		if err != nil {
			return nil, "", err
		}
		// As with clang, the flag's main function wins over a weak one, and a library's is taken only if there is none.
		first := "needs_harness"
		if w.Sanitizers.Has(sanitize.Fuzzer) {
			first = "driver_main"
		}
		object, err := b.compileObject(ctx, childObject(first))
		if err != nil {
			return nil, "", err
		}
		words = beforeLibc(append([]string{object}, words...), driver)
	}
	fallback, err = b.archive(ctx, nil, append(slices.Clone(fallbackMembers), coverageCallbacks)...)
	return beforeLibc(words, fallback), fallback, err
}

// beforeLibc adds words after the user's inputs, where they can still draw on libc.
func beforeLibc(line []string, words ...string) []string {
	at := len(line)
	for i, word := range line {
		if word == "-lc" {
			at = i
		}
	}
	return slices.Insert(slices.Clone(line), at, words...)
}

// isHarnessSupport recognises the driver and the fallbacks, which are not the user's code.
func isHarnessSupport(source string, symbols []elf.Symbol) bool {
	ours := func(s elf.Symbol) bool {
		return s.Name == "LLVMFuzzerRunDriver" || strings.HasPrefix(s.Name, "__sanshift_for_")
	}
	return slices.Contains(slices.Concat(driverMembers, fallbackMembers), strings.TrimSuffix(source, ".c")) && slices.ContainsFunc(symbols, ours)
}

func isOurDriver(symbols []elf.Symbol) bool {
	return files.Defines(symbols, driverSymbol) && slices.Contains(undefined(symbols), "__sanshift_input")
}

// noteDriver looks for the driver among the embedded objects, since the program's own symbols may be stripped.
func (p *linkedProgram) noteDriver() {
	for _, content := range p.Copies {
		if object, err := elf.NewFile(bytes.NewReader(content)); err == nil {
			symbols, _ := object.Symbols()
			p.hasDriver = p.hasDriver || isOurDriver(symbols)
		}
	}
}

func hasCustomMutator(file *elf.File) bool {
	static, _ := file.Symbols()
	dynamic, _ := file.DynamicSymbols()
	return files.Defines(append(static, dynamic...), "LLVMFuzzerCustomMutator", "LLVMFuzzerCustomCrossOver")
}
