package wrapper

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/builder"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/config"
)

// applyEnvironment reads the user's variables. It returns the variables to set for the plugin, and for the wrapper
// when it runs as the linker.
func (c *command) applyEnvironment() ([]string, error) {
	folders, flags := assemblerSettings(c.args)
	env := []string{
		linkerVariable + "=" + c.linker,
		"SANSHIFT_PASS_INCLUDE=" + strings.Join(append(folders, filepath.SplitList(os.Getenv("CPATH"))...), "\n"),
		"SANSHIFT_PASS_ASSEMBLER=" + strings.Join(flags, "\n"),
	}
	if c.harness {
		env = append(env, harnessVariable+"=1")
	}
	if c.recovers {
		env = append(env, "SANSHIFT_PASS_RECOVER=1")
	}
	if c.afterReturn == "never" {
		env = append(env, "SANSHIFT_PASS_REAL_FRAMES=1")
	} else if c.afterReturn == "always" && !c.noCode {
		builder.Warnf("-fsanitize-address-use-after-return=always does not turn that check on: run with ASAN_OPTIONS=detect_stack_use_after_return=1")
	}
	oracles, err := config.Oracles()
	if err == nil {
		err = c.addOracles(oracles)
	}
	if err != nil {
		return nil, err
	}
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
		default:
			if oracle := oracleWhere(func(s *traits.Sanitizer) bool { return s.Switch == name }); oracle != nil {
				c.addOracle(oracle)
			} else if !c.noCode && (strings.HasPrefix(name, "AFL_LLVM_") || strings.HasPrefix(name, "AFL_USE_")) {
				builder.Warnf("%s has no effect on this compiler: unset it", name)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return env, nil
}
