package clangplug

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
)

const driverSymbol = "LLVMFuzzerRunDriver"

// libFuzzerFlags keep the optimiser from hiding branches and comparisons, as -fsanitize=fuzzer does. They add no coverage.
var libFuzzerFlags = strings.Fields(`-Xclang -fsanitize=fuzzer-no-link -fno-builtin-bcmp -fno-builtin-memcmp -fno-builtin-memmem
	-fno-builtin-strcmp -fno-builtin-strncmp -fno-builtin-strcasecmp -fno-builtin-strncasecmp -fno-builtin-strstr -fno-builtin-strcasestr`)

// libFuzzerNeeds are linked as needed. Debian's libFuzzer uses the system's C++ library, and LLVM's own builds bring theirs.
var libFuzzerNeeds = []string{"-lstdc++", "-lm"}

// driverStepsAside leaves the functions of our driver to libFuzzer.
var driverStepsAside = []symbolEdit{{Name: driverSymbol, NewName: "__sanshift_driver"}, {Name: "LLVMFuzzerMutate", NewName: "__sanshift_mutate"}}

// libFuzzerEdits are the other half of child/libfuzzer.
func libFuzzerEdits() []symbolEdit {
	edits := []symbolEdit{{Name: "_ZN6fuzzer3TPCE", NewName: "__sanshift_pairs"}}
	for _, defined := range []string{driverSymbol, "__sanitizer_cov_8bit_counters_init"} {
		edits = append(edits, symbolEdit{Name: defined, NewName: "__sanshift_libfuzzers_" + defined})
	}
	for called := range strings.FieldsSeq(`memset sigaction __sanitizer_install_malloc_and_free_hooks __sanitizer_purge_allocator
		__sanitizer_print_stack_trace __sanitizer_print_memory_profile`) {
		edits = append(edits, symbolEdit{Name: called, NewName: "__sanshift_instead_" + called})
	}
	return edits
}

// libFuzzer makes one object of the library that comes with the user's LLVM.
func (b builder) libFuzzer(ctx context.Context) (string, error) {
	library, err := b.LibFuzzer()
	if err != nil {
		return "", err
	}
	renames := objcopyFlags(libFuzzerEdits())
	return b.Cached(fmt.Sprintf("parts/%s-libfuzzer.o", digest(fmt.Append(nil, bundle.SourceOf(library), renames))), func(out string) error {
		if err := b.Run(ctx, "ld.lld", "-r", "--whole-archive", library, "-o", out); err != nil {
			return err
		}
		return b.Run(ctx, "llvm-objcopy", append(renames, out)...)
	})
}

// wantsLibFuzzer reports whether the bundle is to have that variant. An ordinary one does without if it must.
func (b builder) wantsLibFuzzer(p *program, engine config.Engine) bool {
	if engine != "" || !p.hasDriver {
		return engine == config.LibFuzzer
	}
	_, err := b.LibFuzzer()
	if err != nil {
		warnf("the bundle will not take libFuzzer's flags, because %v", err)
	}
	return err == nil
}

// faceOf names the variant whose reports other tools will symbolize.
func faceOf(linked map[string]string, engine config.Engine) string {
	switch {
	case linked[variants.LibFuzzer.Name] != "":
		return variants.LibFuzzer.Name
	case engine != "":
		return variants.Default.Name
	default:
		return ""
	}
}

func defines(symbols []elf.Symbol, names ...string) bool {
	return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Section != elf.SHN_UNDEF && slices.Contains(names, s.Name) })
}

func isOurDriver(symbols []elf.Symbol) bool {
	return defines(symbols, driverSymbol) && slices.Contains(undefined(symbols), "__sanshift_input")
}

// noteDriver goes by the objects that the program carries, since it may have been stripped.
func (p *program) noteDriver() {
	for _, content := range p.contents {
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

// bundleInPlace ends a link that has asked for a fuzzing engine, if the user has named one.
func bundleInPlace(ctx context.Context, output string) error {
	engine, err := config.LinkedEngine()
	if engine == "" || os.Getenv(driverVariable) == "" {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// One from the PATH might be of another release than the runtime.
	parent := filepath.Join(filepath.Dir(self), "sanshift")
	if !isFile(parent) {
		return fmt.Errorf("%s needs %s, which becomes the bundle's parent: install the three commands into one folder", config.EngineVariable, parent)
	}
	return build(ctx, BuildOptions{Program: output, Output: output, Parent: parent, Stores: []string{}}, engine)
}
