package clangplug

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/sanshift/sanshift/clangplug/internal/builder"
)

// Each file names its pipeline, and whether its checks are of the assembly rather than of the IR.
var pipelineLine = regexp.MustCompile(`(?m)^; PIPELINE: (\S+)( assembly)?$`)

// Each file of testdata holds one of the pass's rules, with cases on both sides of it.
func TestRulesOfThePass(t *testing.T) {
	if testing.Short() {
		t.Skip("needs LLVM")
	}
	b, err := builder.New()
	if err != nil {
		t.Fatal(err)
	}
	plugin, err := b.Plugin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	rules, err := filepath.Glob("testdata/*.ll")
	if err != nil || len(rules) == 0 {
		t.Fatalf("found no rules: %v", err)
	}
	for _, rule := range rules {
		t.Run(filepath.Base(rule), func(t *testing.T) {
			run := func(tool string, args ...string) {
				t.Helper()
				if err := b.Run(t.Context(), tool, args...); err != nil {
					t.Fatal(err)
				}
			}
			text, err := os.ReadFile(rule)
			header := pipelineLine.FindSubmatch(text)
			if header == nil {
				t.Fatalf("found no PIPELINE line: %v", err)
			}
			out := filepath.Join(t.TempDir(), "out")
			run("opt", "-load-pass-plugin="+plugin, "-passes=sanshift-"+string(header[1]), "-asan-force-dynamic-shadow", "-S", rule, "-o", out)
			if len(header[2]) > 0 {
				run("llc", "-O2", "-relocation-model=static", out, "-o", out+".s")
				out += ".s"
			}
			run("FileCheck", "--dump-input=never", "--input-file", out, rule)
		})
	}
}
