package toolchain

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sanshift/sanshift/internal/toolchain/cache"
)

// The releases of LLVM that the pass plugin can be compiled for. Of several that are installed, Preferred is taken: it is the one that is tested most.
const (
	Oldest    = 16
	Preferred = 19
	Newest    = 22
)

// ClangVariable names the clang to use.
const ClangVariable = "SANSHIFT_CLANG"

// names are those that a tool may have on the PATH, the likeliest to be the user's choice first.
func names(tool string) []string {
	all := []string{tool, fmt.Sprint(tool, "-", Preferred)}
	for release := Newest; release >= Oldest; release-- {
		if release != Preferred {
			all = append(all, fmt.Sprint(tool, "-", release))
		}
	}
	return all
}

// Find locates LLVM through the clang that SANSHIFT_CLANG names. Otherwise it takes the first on the PATH that lacks nothing.
func Find() (*Toolchain, error) { return FindRelease(0) }

// FindRelease is Find for code that one release has compiled. With 0, any release will do.
func FindRelease(wanted int) (*Toolchain, error) {
	candidates := names("clang")
	if name := os.Getenv(ClangVariable); name != "" {
		candidates = []string{name}
	}
	var incomplete *Toolchain
	problem := "cannot find " + candidates[0]
	for _, name := range candidates {
		switch t := installationOf(name); {
		case t == nil:
		case t.Release < Oldest || t.Release > Newest:
			problem = fmt.Sprintf("%s is LLVM %d, and sanshift needs LLVM %d to %d", name, t.Release, Oldest, Newest)
		case wanted != 0 && t.Release != wanted:
			problem = fmt.Sprintf("%s is LLVM %d, and the code was compiled by LLVM %d", name, t.Release, wanted)
		case t.Missing() == nil:
			return t.withCache()
		default:
			incomplete = cmp.Or(incomplete, t)
		}
	}
	if incomplete != nil {
		return incomplete.withCache()
	}
	return nil, fmt.Errorf("%s: apt-get install clang-%d llvm-%[2]d-dev libclang-rt-%[2]d-dev lld-%[2]d, or point %s at such a clang", problem, cmp.Or(wanted, Preferred), ClangVariable)
}

// installationOf is nil for a clang that is not there.
func installationOf(name string) *Toolchain {
	path, err := exec.LookPath(name)
	if err != nil {
		return nil
	}
	// Mostly the folders tell, which spares every compile a process. A wrapper such as ccache has to be asked.
	clang, _ := filepath.EvalSymlinks(path)
	wrapped := !strings.HasPrefix(filepath.Base(clang), "clang") || !exists(filepath.Join(filepath.Dir(clang), "clang"))
	resources, _ := filepath.Glob(filepath.Join(filepath.Dir(clang), "..", "lib", "clang", "[0-9]*"))
	if wrapped || resources == nil || majorOf(resources[0]) != majorOf(resources[len(resources)-1]) {
		told, _ := exec.Command(path, "-print-resource-dir").Output()
		resources = []string{strings.TrimSpace(string(told))}
	}
	if wrapped {
		clang = filepath.Join(resources[0], "..", "..", "..", "bin", "clang")
	}
	release, err := strconv.Atoi(majorOf(resources[0]))
	info, missing := os.Stat(clang)
	if err != nil || missing != nil {
		return nil
	}
	// The file's identity stands for the version.
	return &Toolchain{Release: release, bin: filepath.Dir(clang), version: fmt.Sprint(clang, info.Size(), info.ModTime().Unix())}
}

func majorOf(resources string) string {
	major, _, _ := strings.Cut(filepath.Base(resources), ".")
	return major
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (t *Toolchain) withCache() (_ *Toolchain, err error) {
	t.Cache, err = cache.Open()
	return t, err
}

// Symbolizer is the path of llvm-symbolizer, or empty on a machine without one.
func Symbolizer(named string) string {
	// The plain name comes last, since it may be of a release too old for the program's debug information.
	all := names("llvm-symbolizer")
	for _, name := range append([]string{os.Getenv("ASAN_SYMBOLIZER_PATH"), named}, append(all[1:], all[0])...) {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}
