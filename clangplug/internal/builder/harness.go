package builder

import (
	"bytes"
	"context"
	"debug/elf"
	"slices"
	"strings"
)

const driverSymbol = "LLVMFuzzerRunDriver"

// The members of the archives that serve harnesses.
var (
	driverMembers   = []string{"driver", "driver_main"}
	fallbackMembers = []string{"fallback", "fallback_deferred", "fallback_loop"}
)

// WithLibraryHarnessSupport gives a library its own of what a harness calls, which serve in any program.
func (b Builder) WithLibraryHarnessSupport(ctx context.Context, words []string) ([]string, error) {
	fallback, err := b.archive(ctx, []string{"-DIN_LIBRARY", "-fvisibility=hidden"}, fallbackMembers...)
	return beforeLibc(words, fallback), err
}

// WithHarnessSupport adds what a harness calls to a program's link. The archive
// that it names serves only the ordinary program.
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

// isHarnessSupport knows our own driver, and what a library's harness calls.
func isHarnessSupport(source string, symbols []elf.Symbol) bool {
	ours := func(s elf.Symbol) bool {
		return s.Name == "LLVMFuzzerRunDriver" || strings.HasPrefix(s.Name, "__sanshift_for_")
	}
	return slices.Contains(slices.Concat(driverMembers, fallbackMembers), strings.TrimSuffix(source, ".c")) && slices.ContainsFunc(symbols, ours)
}

func isOurDriver(symbols []elf.Symbol) bool {
	return defines(symbols, driverSymbol) && slices.Contains(undefined(symbols), "__sanshift_input")
}

// noteDriver goes by the objects that the program carries, since it may have been stripped.
func (p *program) noteDriver() {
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
