package builder

import (
	"context"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/clangplug/internal/sanitize"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// checksUndefined reports whether the program or one of its libraries may have UBSan's checks in its own code.
func (p *linkedProgram) checksUndefined() bool {
	return slices.ContainsFunc(p.allModules(), func(m link.BitcodeModule) bool { return m.Sanitizers.MayCheckUndefined() })
}

// handlerLinks are the functions of LLVM's that child/undefined takes the place of, or calls, with their names there.
var handlerLinks = []struct {
	symbol, name         string
	isReplaced, isCalled bool
}{
	{"_ZN7__ubsan27InitAsStandaloneIfNecessaryEv", "start", false, true},
	{"_ZN11__sanitizer10FlagParser11ParseStringEPKcS2_", "parse", false, true},
	{"_ZN11__sanitizer10FlagParser18ParseStringFromEnvEPKc", "read_options", true, false},
	{"_ZN11__sanitizer8RawWriteEPKc", "write", true, false},
	{"_ZN11__sanitizer18BufferedStackTrace6UnwindEjmmPvmmb", "unwind", true, false},
	{"_ZNK11__sanitizer10StackTrace5PrintEv", "print_stack", true, false},
	{"_ZN11__sanitizer21ScopedErrorReportLock6UnlockEv", "unlock", true, true},
	{"_ZN11__sanitizer14internal__exitEi", "exit", true, false},
	{"_ZN11__sanitizer5AbortEv", "abort", true, false},
	{"_ZN7__ubsan14IsPCSuppressedENS_9ErrorTypeEmPKc", "is_suppressed", true, true},
	{"_ZN11__sanitizer10Symbolizer11SymbolizePCEm", "symbolize", true, true},
}

// The prefixes of those names, as in child/undefined/hooks.h.
const ofUBSan, forUBSan = "__sanshift_ubsans_", "__sanshift_instead_ubsans_"

// undefinedRuntime gives the objects that serve UBSan's checks, in a variant or in a checked program.
func (b Builder) undefinedRuntime(ctx context.Context, v *traits.Variant, checks, cxx bool) ([]string, error) {
	if !checks || v.Stock != nil { // each of LLVM's runtimes has the handlers
		return nil, nil
	}
	handlers, err := b.undefinedHandlers(ctx, cxx)
	return []string{handlers}, err
}

// undefinedArchive holds UBSan's handlers for a link without UBSan's flag, since an object or a library may call them. Stock
// ASan's runtime has them too.
func (b Builder) undefinedArchive(ctx context.Context, cxx bool) (string, error) {
	handlers, err := b.undefinedHandlers(ctx, cxx)
	if err != nil {
		return "", err
	}
	return b.Cached("parts/"+filepath.Base(handlers)+".a", func(out string) error { return b.Run(ctx, "llvm-ar", "rcs", out, handlers) })
}

// undefinedHandlers joins the handlers of the user's LLVM into one object, which shows the program nothing else.
func (b Builder) undefinedHandlers(ctx context.Context, cxx bool) (string, error) {
	join := []string{"-r", "--undefined-glob=__ubsan_*"}
	// Its constructor would take over the program's signals.
	edit := []string{"--wildcard", "--keep-global-symbol=__ubsan_*", "--remove-section=*.init_array"}
	for _, l := range handlerLinks {
		if l.isReplaced {
			join, edit = append(join, "--wrap="+l.symbol), append(edit, "--redefine-sym=__wrap_"+l.symbol+"="+forUBSan+l.name)
		}
		if l.isCalled {
			edit = append(edit, "--keep-global-symbol="+l.symbol, "--redefine-sym="+l.symbol+"="+ofUBSan+l.name)
		}
	}
	for name := range strings.FieldsSeq("code data demangle set_demangle set_inline_frames") {
		edit = append(edit, "--redefine-sym=__sanitizer_symbolize_"+name+"="+forUBSan+"symbolize_"+name)
	}
	key := fmt.Append(nil, bundle.SourceOf(b.Tool("clang")), cxx, join, edit)
	return b.Cached("parts/"+files.Digest(key)+"-ubsan.o", func(out string) error {
		before, _, err := link.ClangLinkLine(ctx, b.Toolchain, cxx, "-fsanitize="+variants.Undefined.Stock.Flag)
		if err != nil {
			return err
		}
		libraries := slices.DeleteFunc(before, func(word string) bool {
			return !strings.HasPrefix(filepath.Base(word), "libclang_rt.ubsan_standalone") || !strings.HasSuffix(word, ".a")
		})
		if err := b.Run(ctx, "ld.lld", slices.Concat(join, libraries, []string{"-o", out})...); err != nil {
			return err
		}
		if err := b.Run(ctx, "llvm-objcopy", append(edit, out)...); err != nil {
			return err
		}
		return checkHandlerLinks(files.SymbolsOf(out))
	})
}

func checkHandlerLinks(symbols []elf.Symbol) error {
	has := func(name string) bool {
		return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })
	}
	for _, l := range handlerLinks {
		if (l.isReplaced && !has(forUBSan+l.name)) || (l.isCalled && !has(ofUBSan+l.name)) {
			return fmt.Errorf("this LLVM's UBSan lacks %s, which sanshift needs: use one of LLVM's own releases", l.symbol)
		}
	}
	return nil
}

var frontEndChecks = regexp.MustCompile(`"-fsanitize=([^"]*)"`)

// undefinedChecks lists those that any module has, in its own code or in its oracle. clang is asked, since its groups change.
func (b Builder) undefinedChecks(ctx context.Context, modules []link.BitcodeModule) (checks []string, err error) {
	asked := map[string]bool{}
	for _, m := range modules {
		all := []sanitize.Flags{m.Sanitizers}
		if m.Oracles[variants.Undefined.Name] != nil {
			all = append(all, m.Sanitizers.Exceptions().With(variants.Undefined.Stock.Flag))
		}
		for _, flags := range all {
			if !flags.MayCheckUndefined() || asked[fmt.Sprint(flags)] {
				continue
			}
			asked[fmt.Sprint(flags)] = true
			text, err := toolchain.RunIn(ctx, "", b.Tool("clang++"), slices.Concat(flags, []string{"-###", "-O1", "-c", "-x", "c++", os.DevNull})...)
			if err != nil {
				return nil, err
			}
			if found := frontEndChecks.FindStringSubmatch(text); found != nil {
				checks = append(checks, strings.Split(found[1], ",")...)
			}
		}
	}
	checks = slices.DeleteFunc(checks, func(name string) bool { return !sanitize.Flags{}.With(name).MayCheckUndefined() })
	return slices.Compact(slices.Sorted(slices.Values(checks))), nil
}
