package toolchain

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sanshift/sanshift/internal/toolchain/cache"
)

// Toolchain is an installation of LLVM, and the cache of what was built with it.
type Toolchain struct {
	// Release is LLVM's major one.
	Release int
	bin     string
	version string
	cache.Cache
}

// Tool is the path of one of LLVM's programs.
func (t *Toolchain) Tool(name string) string { return filepath.Join(t.bin, name) }

// Include is the folder of LLVM's own headers.
func (t *Toolchain) Include() string { return filepath.Join(t.bin, "..", "include") }

func (t *Toolchain) runtimes(pattern string) string {
	return filepath.Join(t.bin, "..", "lib*", "clang", fmt.Sprint(t.Release), "lib", "*", pattern)
}

// LibFuzzer is the path of that library, without its main function.
func (t *Toolchain) LibFuzzer() (string, error) {
	found, _ := filepath.Glob(t.runtimes("libclang_rt.fuzzer_no_main*.a"))
	for _, path := range found {
		// Either its name or its folder's tells the processor.
		if strings.Contains(filepath.Base(filepath.Dir(path))+filepath.Base(path), "x86_64") {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s lacks libFuzzer: apt-get install libclang-rt-%d-dev", t.Tool("clang"), t.Release)
}

// Missing names the parts that sanshift needs and the installation lacks, with Debian's package for each.
func (t *Toolchain) Missing() error {
	var lacks, packages []string
	for _, part := range []struct{ what, pattern, debian string }{
		{"llvm-objcopy", t.Tool("llvm-objcopy"), "llvm-%d"},
		{"LLVM's headers", filepath.Join(t.Include(), "llvm", "Pass.h"), "llvm-%d-dev"},
		{"the sanitizers' libraries", t.runtimes("libclang_rt.asan*.a"), "libclang-rt-%d-dev"},
		{"ld.lld", t.Tool("ld.lld"), "lld-%d"},
	} {
		if found, _ := filepath.Glob(part.pattern); found == nil {
			lacks, packages = append(lacks, part.what), append(packages, fmt.Sprintf(part.debian, t.Release))
		}
	}
	if lacks == nil {
		return nil
	}
	return fmt.Errorf("%s lacks %s: apt-get install %s", t.Tool("clang"), strings.Join(lacks, ", "), strings.Join(packages, " "))
}

// Run runs one of LLVM's programs. A failure carries what it printed.
func (t *Toolchain) Run(ctx context.Context, tool string, args ...string) error {
	if _, err := os.Stat(t.Tool(tool)); err != nil {
		return fmt.Errorf("cannot find %s: apt-get install llvm-%d", t.Tool(tool), t.Release)
	}
	_, err := RunIn(ctx, "", t.Tool(tool), args...)
	return err
}

// RunIn runs any program in a folder, and gives what it printed. A failure carries that too.
func RunIn(ctx context.Context, folder, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = folder
	out, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(out))
	if err != nil {
		return "", fmt.Errorf("%s failed: %w\n%s", filepath.Base(program), err, text)
	}
	return text, nil
}
