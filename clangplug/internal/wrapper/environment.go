package wrapper

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/builder"
	"github.com/sanshift/sanshift/clangplug/internal/sanitize"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/text/textfile"
)

// applyEnvironment adds what the user's variables ask for. It returns the variables to set for the plugin.
func (c *compilerArguments) applyEnvironment() ([]string, error) {
	folders, flags := assemblerSettings(c.args)
	env := []string{
		"SANSHIFT_PASS_INCLUDE=" + strings.Join(append(folders, filepath.SplitList(os.Getenv("CPATH"))...), "\n"),
		"SANSHIFT_PASS_AFTER_RETURN=" + c.afterReturn,
		"SANSHIFT_PASS_ASSEMBLER=" + strings.Join(flags, "\n"),
	}
	if c.sanitizers.RecoversFromAddress() {
		env = append(env, "SANSHIFT_PASS_RECOVER=1")
	}
	if c.fuzzer == config.LibFuzzer && c.sanitizers.Has(sanitize.Memory) {
		c.sanitizers = c.sanitizers.With(sanitize.Guidance)
	} else if c.fuzzer == config.LibFuzzer {
		c.sanitizers = c.sanitizers.With(sanitize.Address, sanitize.Guidance)
	}
	oracles, err := config.Oracles()
	if err == nil {
		err = c.addOracles(oracles)
	}
	if err != nil {
		return nil, err
	}
	named := slices.Clone(c.sanitizers)
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		var list string
		switch name {
		case "AFL_LLVM_ALLOWLIST", "AFL_LLVM_INSTRUMENT_FILE", "AFL_LLVM_WHITELIST":
			list, err = readCoverageList(name, value)
			env = append(env, "SANSHIFT_PASS_ALLOW="+list)
		case "AFL_LLVM_DENYLIST", "AFL_LLVM_BLOCKLIST":
			list, err = readCoverageList(name, value)
			env = append(env, "SANSHIFT_PASS_DENY="+list)
		case "AFL_USE_ASAN":
		case "AFL_USE_UBSAN":
			c.sanitizers, named = c.sanitizers.With("undefined"), named.With("undefined")
		case "AFL_USE_MSAN": // only for bundles, since the tools of a build could not run with it
			named = named.With(sanitize.Memory)
		default:
			if !c.noCode && (strings.HasPrefix(name, "AFL_LLVM_") || strings.HasPrefix(name, "AFL_USE_")) {
				builder.Warnf("%s has no effect on this compiler: unset it", name)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	// What a flag has put into the program's own code needs no oracle.
	c.oracles = slices.DeleteFunc(c.oracles, func(oracle *traits.Variant) bool { return named.Has(oracle.Stock.Flag) })
	if named.Has(sanitize.Memory) {
		err = c.addOracles(sanitize.Memory)
	}
	return append(env, "SANSHIFT_PASS_FLAGS="+strings.Join(named, " ")), err
}

// readCoverageList reads one of AFL++'s allow or deny lists, and gives it as the
// plugin takes it: a "src:GLOB" or "fun:GLOB" on each line. As in AFL++, a
// pattern matches the end of a name.
func readCoverageList(variable, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	content, err := textfile.Read(path, textfile.Small)
	if err != nil {
		return "", fmt.Errorf("%s: %w: name a file of sources and functions", variable, err)
	}
	var entries []string
	number := 0
	for line := range strings.Lines(string(content)) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if line = strings.Join(strings.Fields(line), ""); line == "" {
			continue
		}
		kind, pattern, tagged := strings.Cut(line, ":")
		if !tagged {
			kind, pattern = "src", line
		}
		switch strings.ToLower(kind) {
		case "src", "source":
			entries = append(entries, "src:*"+pattern)
		case "fun", "function":
			entries = append(entries, "fun:*"+pattern)
		default:
			return "", fmt.Errorf("%s:%d: %q is of no known kind: begin the line with src: or fun:", path, number, line) //nolint:staticcheck // the colon is part of the cure
		}
	}
	// A list in clang's format pairs its real entries with "src:*" or "fun:*", which here would match everything.
	if specific := slices.DeleteFunc(slices.Clone(entries), func(e string) bool { return strings.HasSuffix(e, ":**") }); len(specific) > 0 {
		entries = specific
	}
	return strings.Join(entries, "\n"), nil
}
