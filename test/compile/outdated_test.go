package compile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

func TestFilesOfAnotherVersionAreRefusedByName(t *testing.T) {
	t.Parallel()
	const cure = " was built by another version of sanshift: compile it again"
	// outdate gives a file's records the version that earlier commands wrote.
	const prepare = `outdate() { LC_ALL=C sed -i -E 's/sanshift[0-9] ([a-z]+ [0-9]+)$/sanshift1 \1/' "$@"; }
		echo 'int f(void); int main(void) { return f(); }' >main.c; echo 'int f(void) { return 0; }' >f.c
		$CC -fPIC -c main.c f.c; $CC -shared f.o -o libshared.so; cp f.o old.o; outdate old.o; `
	for name, c := range map[string]struct{ before, refused, culprit string }{
		"an object":                {"", "sanshift-cc main.o old.o -o out", "old.o"},
		"an object in a -r step":   {"", "sanshift-cc -r main.o old.o -o out", "old.o"},
		"an object in a library":   {"", "sanshift-cc -shared old.o -o out", "old.o"},
		"an archive's member":      {"ar rc libold.a old.o", "sanshift-cc main.o libold.a -o out", "libold.a(old.o)"},
		"a library":                {"outdate libshared.so", "sanshift-cc main.o ./libshared.so -o out", "libshared.so"},
		"a library after the link": {"$CC main.o ./libshared.so -o p; outdate libshared.so", "sanshift build -q p -o out", "libshared.so"},
		"a program":                {"$CC main.o f.o -o prog; outdate prog", "sanshift build -q prog -o out", "prog"},
		"a program linked by gcc":  {"gcc main.o old.o -o prog", "sanshift build -q prog -o out", "prog"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			kit.Succeed(t, dir, "CC=sanshift-cc", "bash", "-ec", prepare+c.before)
			o := kit.Run(t, dir, strings.Fields(c.refused)...)
			if o.Status == 0 || !strings.Contains(o.Stderr, c.culprit+cure) || strings.Count(o.Stderr, cure) != 1 {
				t.Error(o)
			}
			if _, err := os.Stat(filepath.Join(dir, "out")); err == nil {
				t.Error("the output was written all the same")
			}
		})
	}
}
