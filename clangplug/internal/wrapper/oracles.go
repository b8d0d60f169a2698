package wrapper

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
)

func (c *compilerArguments) addOracles(list string) error {
	for _, name := range strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' }) {
		oracle := variants.Named(name)
		if oracle == nil || oracle.Role != traits.Oracle {
			return fmt.Errorf("SANSHIFT_ORACLES names %q: choose from %s", name, strings.Join(variants.Names(variants.Oracles()), ", "))
		}
		c.addOracle(oracle)
	}
	return nil
}

func (c *compilerArguments) addOracle(oracle *traits.Variant) {
	c.oracles[oracle.Name] = append([]string{"-fsanitize=" + oracle.Stock.Flag}, c.oracles[oracle.Name]...)
}

// oracleWhere finds the first oracle whose sanitizer passes a test, or gives nil.
func oracleWhere(test func(*traits.Sanitizer) bool) *traits.Variant {
	for _, oracle := range variants.Oracles() {
		if test(oracle.Stock) {
			return oracle
		}
	}
	return nil
}

// oracleFor finds the oracle that serves a name for -fsanitize.
func oracleFor(check string) *traits.Variant {
	return cmp.Or(
		oracleWhere(func(s *traits.Sanitizer) bool { return s.Flag == check }),
		oracleWhere(func(s *traits.Sanitizer) bool { return s.TakesOtherChecks }))
}

// oracleArgs reduces the command to the compile of one source, without the flags that write files.
func (c *compilerArguments) oracleArgs(source int) (args []string) {
	for i := 0; i < len(c.args); i++ {
		arg := c.args[i]
		words := c.args[i : i+1]
		if slices.Contains(takesValue, arg) && i+1 < len(c.args) {
			i++
			words = c.args[i-1 : i+1]
		}
		isInput := !strings.HasPrefix(arg, "-") || arg == "-"
		writes := strings.HasPrefix(arg, "-o") || strings.HasPrefix(arg, "-M") || strings.HasPrefix(arg, "-Wp,-M") ||
			strings.HasPrefix(arg, "-save-temps") || arg == "-S" || arg == "-emit-llvm" || arg == "-gsplit-dwarf" || arg == "--coverage"
		if i == source || (!isInput && !writes) {
			args = append(args, words...)
		}
	}
	return args
}

// compileOracles compiles each source again for each oracle. UBSan and MSan need clang's front end, and so cannot be
// added to bitcode later. The objects go into the folder, where the plugin finds and embeds them. If a source comes
// from stdin, the returned reader yields it once more.
func (c *compilerArguments) compileOracles(ctx context.Context, clang, plugin string, common []string, folder string) (io.Reader, error) {
	stdin := func() io.Reader { return os.Stdin }
	if slices.ContainsFunc(c.sources, func(i int) bool { return c.args[i] == "-" }) {
		text, err := io.ReadAll(os.Stdin)
		if err != nil {
			return nil, err
		}
		stdin = func() io.Reader { return bytes.NewReader(text) }
	}
	for _, source := range c.sources {
		for oracle, flags := range c.oracles {
			out := filepath.Join(folder, fmt.Sprintf("%x.%s", md5.Sum([]byte(c.args[source])), oracle))
			ours := []string{"-fno-sanitize-recover=all", "-fno-omit-frame-pointer", "-U_FORTIFY_SOURCE", "-w", "-Qunused-arguments", "-c", "-o", out}
			if variants.Named(oracle).Stock.Fills {
				ours = append(ours, "-fpass-plugin="+plugin)
			}
			cmd := exec.CommandContext(ctx, clang, slices.Concat(common, c.oracleArgs(source), flags, ours)...)
			cmd.Stdin, cmd.Env = stdin(), append(os.Environ(), "SANSHIFT_PASS_FILLS=1")
			if text, err := cmd.CombinedOutput(); err != nil {
				return stdin(), fmt.Errorf("%s does not compile for the %s oracle: drop it from SANSHIFT_ORACLES\n%s", c.args[source], oracle, bytes.TrimSpace(text))
			}
		}
	}
	return stdin(), nil
}
