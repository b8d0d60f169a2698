package builder

import (
	"context"
	"fmt"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
)

// libFuzzerNeeds are linked --as-needed. Debian's libFuzzer uses the system's C++ library, and LLVM's own builds
// bring theirs.
var libFuzzerNeeds = []string{"-lstdc++", "-lm"}

// runsLibFuzzer is what our driver calls in its own place, if the program defines it.
const runsLibFuzzer = "__sanshift_run_libfuzzer"

// libFuzzerEdits rename symbols of libFuzzer, so that child/libfuzzer can wrap some functions that libFuzzer defines,
// and replace some that it calls.
func libFuzzerEdits() []link.SymbolEdit {
	edits := []link.SymbolEdit{{Name: "_ZN6fuzzer3TPCE", NewName: "__sanshift_pairs"}}
	for _, defined := range []string{driverSymbol, "__sanitizer_cov_8bit_counters_init"} {
		edits = append(edits, link.SymbolEdit{Name: defined, NewName: "__sanshift_libfuzzers_" + defined})
	}
	for called := range strings.FieldsSeq("memset sigaction __sanitizer_install_malloc_and_free_hooks") {
		edits = append(edits, link.SymbolEdit{Name: called, NewName: "__sanshift_instead_" + called})
	}
	return edits
}

// libFuzzer joins the libFuzzer of the user's LLVM into one object, with some symbols renamed.
func (b Builder) libFuzzer(ctx context.Context, edits []link.SymbolEdit) (string, error) {
	library, err := b.LibFuzzer()
	if err != nil {
		return "", err
	}
	renames := link.ObjcopyFlags(edits)
	return b.Cached(fmt.Sprintf("parts/%s-libfuzzer.o", files.Digest(fmt.Append(nil, bundle.SourceOf(library), renames))), func(out string) error {
		if err := b.Run(ctx, "ld.lld", "-r", "--whole-archive", library, "-o", out); err != nil {
			return err
		}
		return b.Run(ctx, "llvm-objcopy", append(renames, out)...)
	})
}

// fuzzer is the one that a harness was linked for, if any.
func (p *linkedProgram) fuzzer() config.FuzzerName {
	if !p.hasDriver {
		return ""
	}
	return config.FuzzerName(p.Link.Fuzzer)
}

// wantsLibFuzzer reports whether the bundle gets the libFuzzer variant. If no fuzzer is named, a harness gets it when
// libFuzzer is installed.
func (b Builder) wantsLibFuzzer(p *linkedProgram) bool {
	if p.fuzzer() != "" || !p.hasDriver {
		return p.fuzzer() == config.LibFuzzer
	}
	_, err := b.LibFuzzer()
	if err != nil {
		Warnf("the bundle will not take libFuzzer's flags, because %v", err)
	}
	return err == nil
}
