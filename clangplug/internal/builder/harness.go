package builder

import (
	"bytes"
	"context"
	"debug/elf"
	"slices"
	"strings"
)

const driverSymbol = "LLVMFuzzerRunDriver"

// The members of the two archives that a harness is linked with. The driver is the main function of an
// LLVMFuzzerTestOneInput. The fallbacks define AFL++'s functions for the ordinary program, which has no runtime.
var (
	driverMembers   = []string{"driver", "driver_main"}
	fallbackMembers = []string{"fallback", "fallback_deferred", "fallback_loop"}
)

// WithLibraryHarnessSupport adds the fallbacks to a shared library's link. These call the runtime if the program has
// one.
func (b Builder) WithLibraryHarnessSupport(ctx context.Context, words []string) ([]string, error) {
	fallback, err := b.archive(ctx, []string{"-DIN_LIBRARY", "-fvisibility=hidden"}, fallbackMembers...)
	return beforeLibc(words, fallback), err
}

// WithHarnessSupport adds the fallbacks to a program's link, and the driver if asked. It also returns the path of the
// fallbacks' archive, which variants must not link.
func (b Builder) WithHarnessSupport(ctx context.Context, words []string, withDriver bool) (longer []string, fallback string, err error) {
	if withDriver {
		driver, err := b.archive(ctx, nil, driverMembers...)
		if err != nil {
			return nil, "", err
		}
		needs, err := b.compileObject(ctx, childObject("needs_harness"))
		if err != nil {
			return nil, "", err
		}
		words = beforeLibc(append([]string{needs}, words...), driver)
	}
	fallback, err = b.archive(ctx, nil, fallbackMembers...)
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
	return defines(symbols, driverSymbol) && slices.Contains(undefined(symbols), "__sanshift_input")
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
	return defines(append(static, dynamic...), "LLVMFuzzerCustomMutator", "LLVMFuzzerCustomCrossOver")
}
