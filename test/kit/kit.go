// Package kit has what the end-to-end tests share. Those run the installed commands as a user would, on real programs.
package kit

import (
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/internal/toolchain"
)

var (
	// Shared holds the commands, and the programs that several tests use.
	Shared string
	// Root is the checkout, and Testdata its folder of programs to test with.
	Root, Testdata string
)

// Thorough is set by `make test-thorough`, which takes too long for CI. Tests with very many like cases otherwise take a sample.
var Thorough = os.Getenv("THOROUGH") != ""

// OurStores are all but stock ASan, and the token store that finds less.
var OurStores = []string{"minshadow", "rbtree", "token"}

// Main is the TestMain of each package beside this one. All of their tests need LLVM, so -short leaves them out.
func Main(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		return
	}
	var err error
	if Shared, err = os.MkdirTemp("", "sanshift-test-"); err == nil {
		Root, err = filepath.Abs("../..")
	}
	Testdata = filepath.Join(Root, "test/testdata")
	install := exec.Command("go", "install", "../../cmd/...")
	install.Env, install.Stderr = append(os.Environ(), "GOBIN="+Shared, "CGO_ENABLED=0"), os.Stderr
	llvm, missing := toolchain.Find()
	if missing != nil {
		log.Fatal(missing)
	}
	// Some tests run as another user. A plain clang is of the release that sanshift uses.
	path := strings.Join([]string{Shared, llvm.Tool(""), os.Getenv("PATH")}, ":")
	if err := errors.Join(err, install.Run(), os.Chmod(Shared, 0o755), os.Setenv("PATH", path)); err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"AFL_NO_UI", "AFL_SKIP_CPUFREQ", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "AFL_NO_AFFINITY"} {
		_ = os.Setenv(name, "1") // the names are valid
	}
	warmCache()
	m.Run()
	_ = os.RemoveAll(Shared) // the result stands either way
}

// warmCache has the runtimes compiled, which takes minutes on first use. No test's wait for a campaign is to include that.
func warmCache() {
	warm := exec.Command("bash", "-ec", `sanshift-cc -fsanitize=fuzzer,address "$0"/examples/harness/*.c -o warm; sanshift build -q warm`, Root)
	warm.Dir, warm.Stderr = Shared, os.Stderr
	if err := warm.Run(); err != nil {
		log.Fatal(err)
	}
}

func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw that " + what)
		}
	}
}
