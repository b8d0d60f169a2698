// Package sanitize reads the flags by which clang is asked for sanitizers and for coverage. It is pure.
package sanitize

import (
	"slices"
	"strings"
)

// The names for -fsanitize that sanshift acts on.
const (
	Address = "address"
	Memory  = "memory"
	// Fuzzer is Guidance, and libFuzzer's main function.
	Fuzzer   = "fuzzer"
	Guidance = "fuzzer-no-link"
)

// foreign are the sanitizers that cannot share a program with ASan, or that need link-time optimisation.
var foreign = strings.Fields(`thread hwaddress kernel-address kernel-hwaddress kernel-memory dataflow safe-stack scudo numerical realtime type
	cfi cfi-cast-strict cfi-derived-cast cfi-unrelated-cast cfi-icall cfi-mfcall cfi-nvcall cfi-vcall`)

// Flags are those of a command for which IsFlag holds, in their order.
type Flags []string

// IsFlag reports whether an argument turns a sanitizer, its recovery or a kind of coverage on or off.
func IsFlag(arg string) bool {
	name, _, _ := strings.Cut(strings.Replace(arg, "-fno-", "-f", 1), "=")
	return name == "-fsanitize" || name == "-fsanitize-recover" || name == "-fsanitize-coverage"
}

// leftOn lists the values of -fOPTION that no later -fno-OPTION has taken back. A group is not taken apart.
func (f Flags) leftOn(option string) (names []string) {
	for _, flag := range f {
		name, list, hasList := strings.Cut(flag, "=")
		given := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
		if !hasList {
			given = []string{"all"}
		}
		switch name {
		case "-f" + option:
			names = append(names, given...)
		case "-fno-" + option:
			names = slices.DeleteFunc(names, func(on string) bool { return slices.Contains(given, on) || slices.Contains(given, "all") })
		}
	}
	return names
}

// Has reports whether any of these sanitizers is on.
func (f Flags) Has(names ...string) bool {
	return slices.ContainsFunc(f.leftOn("sanitize"), func(on string) bool { return slices.Contains(names, on) })
}

// IsForeign reports whether a sanitizer is on that only clang's own build can give.
func (f Flags) IsForeign() bool { return f.Has(foreign...) }

// MayCheckUndefined is false only if none of UBSan's checks is on.
func (f Flags) MayCheckUndefined() bool {
	others := append([]string{Address, Memory, Fuzzer, Guidance, "leak", "pointer-compare", "pointer-subtract"}, foreign...)
	return slices.ContainsFunc(f.leftOn("sanitize"), func(on string) bool { return !slices.Contains(others, on) })
}

// RecoversFromAddress reports whether a program may go on after ASan's report.
func (f Flags) RecoversFromAddress() bool {
	expanded := make(Flags, len(f))
	for i, flag := range f {
		expanded[i] = flag
		if strings.HasSuffix(flag, "-recover") || slices.Contains(strings.FieldsFunc(flag, isSeparator), "all") {
			name, _, _ := strings.Cut(flag, "=")
			expanded[i] = name + "=" + Address
		}
	}
	return slices.Contains(expanded.leftOn("sanitize-recover"), Address)
}

func isSeparator(r rune) bool { return r == '=' || r == ',' }

// OwnCoverage lists what -fsanitize-coverage asks for.
func (f Flags) OwnCoverage() []string { return f.leftOn("sanitize-coverage") }

// Coverage lists that, and what libFuzzer needs if it is to be guided.
func (f Flags) Coverage() []string {
	if f.Has(Fuzzer, Guidance) {
		return append(f.OwnCoverage(), "inline-8bit-counters", "pc-table", "trace-cmp", "indirect-calls", "stack-depth")
	}
	return f.OwnCoverage()
}

// With puts a flag before the others, which can then undo it.
func (f Flags) With(names ...string) Flags {
	return append(Flags{"-fsanitize=" + strings.Join(names, ",")}, f...)
}

// Without turns sanitizers off.
func (f Flags) Without(names ...string) Flags {
	return append(slices.Clone(f), "-fno-sanitize="+strings.Join(names, ","))
}

// Exceptions are the flags that only turn checks off.
func (f Flags) Exceptions() Flags {
	return slices.DeleteFunc(slices.Clone(f), func(flag string) bool { return !strings.HasPrefix(flag, "-fno-sanitize=") })
}
