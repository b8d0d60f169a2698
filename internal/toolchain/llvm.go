package toolchain

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Major is the one LLVM release that the pass plugin is written for.
const Major = "19"

// Install is the cure for a missing part of LLVM.
const Install = "apt-get install clang-19 llvm-19-dev libclang-rt-19-dev lld-19"

// Toolchain is an installation of LLVM, and the cache of what was built with it.
type Toolchain struct {
	bin     string
	version string
	cache   string
}

// Find locates LLVM through the clang that SANSHIFT_CLANG names, or else on the PATH.
func Find() (*Toolchain, error) {
	clang, err := findClang()
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(clang)
	if err != nil {
		return nil, err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("no cache folder: %w: set XDG_CACHE_HOME", err)
	}
	// The file's identity stands for the version, which spares every compile a process.
	t := &Toolchain{
		bin:     filepath.Dir(clang),
		version: fmt.Sprint(clang, info.Size(), info.ModTime().Unix()),
		cache:   filepath.Join(cache, "sanshift"),
	}
	if _, err := os.Stat(t.resources()); err != nil {
		version, _ := exec.Command(clang, "-dumpversion").Output()
		return nil, fmt.Errorf("%s is LLVM %s, and sanshift needs LLVM %s: %s, or point SANSHIFT_CLANG at its clang",
			clang, bytes.TrimSpace(version), Major, Install)
	}
	return t, nil
}

func findClang() (string, error) {
	names := []string{"clang-" + Major, "clang"}
	if name := os.Getenv("SANSHIFT_CLANG"); name != "" {
		names = []string{name}
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.EvalSymlinks(path)
		}
	}
	return "", fmt.Errorf("cannot find %s: %s, or point SANSHIFT_CLANG at clang %s", names[0], Install, Major)
}

// Symbolizer is the path of llvm-symbolizer, or empty on a machine without one.
func Symbolizer() string {
	for _, name := range []string{os.Getenv("ASAN_SYMBOLIZER_PATH"), "llvm-symbolizer-" + Major, "llvm-symbolizer"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// Tool is the path of one of LLVM's programs.
func (t *Toolchain) Tool(name string) string { return filepath.Join(t.bin, name) }

// Include is the folder of LLVM's own headers.
func (t *Toolchain) Include() string { return filepath.Join(t.bin, "..", "include") }

func (t *Toolchain) resources() string { return filepath.Join(t.bin, "..", "lib", "clang", Major) }

// ASanRuntime is the path of stock ASan's library.
func (t *Toolchain) ASanRuntime() string {
	return filepath.Join(t.resources(), "lib", "linux", "libclang_rt.asan-x86_64.a")
}

// Run runs one of LLVM's programs. A failure carries what it printed.
func (t *Toolchain) Run(ctx context.Context, tool string, args ...string) error {
	if _, err := os.Stat(t.Tool(tool)); err != nil {
		return fmt.Errorf("cannot find %s: %s", t.Tool(tool), Install)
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
