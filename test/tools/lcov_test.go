package tools

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

func TestGenhtmlTakesOurTracefile(t *testing.T) {
	t.Parallel()
	// Without -g, functions have no mangled names.
	for _, flags := range []string{"-O0", "-O2 -g"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			dir := kit.CopyOf(t, "lcov")
			kit.Write(t, dir, "in/plain", "a")
			o := kit.Shell(t, dir, `sanshift-c++ `+flags+` -fPIC -shared library.cpp -o libshapes.so
				sanshift-c++ `+flags+` main.cpp -L. -lshapes -o prog; sanshift build -q --stores minshadow prog
				sanshift cover prog.fuzz -i in -o cover`)
			if !strings.Contains(o.Stderr, `generated.y" cannot be read`) {
				t.Error(o)
			}
			for _, options := range []string{"", "--demangle-cpp"} {
				if o := kit.Shell(t, dir, "genhtml cover/lcov.info -o html "+options); strings.Contains(o.Stderr, "inconsistent") || !strings.Contains(o.Stdout, "functions") {
					t.Error(o)
				}
			}
			for file, marks := range map[string]map[string]int{"main.cpp": {"always reached": 1}, "library.cpp": {"never reached": 0}} {
				for mark, want := range marks {
					before, _, _ := strings.Cut(kit.Read(t, dir, file), "// "+mark)
					if got, listed := kit.LinesReached(t, filepath.Join(dir, "cover"), "/"+file)[strings.Count(before, "\n")+1]; !listed || got != want {
						t.Errorf("%s: got %d (listed: %v), want %d", mark, got, listed, want)
					}
				}
			}
			pages := kit.Shell(t, dir, "find html -name '*.func.html' | xargs cat").Stdout
			for _, name := range []string{"never_called", "from_library", "clamped"} {
				if !strings.Contains(pages, name) {
					t.Errorf("genhtml does not list %s:\n%s", name, kit.Read(t, dir, "cover/lcov.info"))
				}
			}
		})
	}
}
