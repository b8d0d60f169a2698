package detect

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/kit"
)

// The cases of testdata/promises break what the compiler was told, or may assume.
// Only an optimiser acts on that.
func compilePromises(cc, cxx, flags string) string {
	return fmt.Sprintf(`mkdir "$OUT.d"; cd "$OUT.d"; %[1]s %[3]s -O2 -w -c %[4]s/cases/main.c %[4]s/promises/*.c; %[2]s %[3]s -O2 -w *.o %[4]s/promises/*.cpp`,
		cc, cxx, flags, kit.Testdata)
}

func eachBrokenPromise(t *testing.T, program, store string) {
	listing := kit.Succeed(t, "", "ASAN_OPTIONS=detect_leaks=0", program).Stdout
	if strings.Count(listing, "\n") < 20 {
		t.Fatalf("too few cases are listed:\n%s", listing)
	}
	for line := range strings.Lines(listing) {
		words := strings.Fields(line)
		bug, beyond := strings.CutPrefix(words[1], "+")
		t.Run(words[0], func(t *testing.T) { detectionCase{words[0], bug, beyond}.byHand(t, program, store) })
	}
}

func TestStockASanAgreesWithTheBrokenPromises(t *testing.T) {
	t.Parallel()
	eachBrokenPromise(t, kit.MakeOnce(t, "stock-promises", compilePromises("clang", "clang++", "-fsanitize=address")+` -o "$OUT"`), "asan")
}

func TestBrokenPromisesCauseNoMissAndNoFalseAlarm(t *testing.T) {
	t.Parallel()
	program := kit.BundleOf(t, "promises", compilePromises("sanshift-cc", "sanshift-c++", ""))
	for _, store := range kit.OurStores {
		t.Run(store, func(t *testing.T) { eachBrokenPromise(t, program, store) })
	}
}

// A library gives up its globals at each exit, and a rewind restores only what is writable.
func TestConstantsOfALibraryKeepTheirRedzonesAfterARewind(t *testing.T) {
	t.Parallel()
	dir := kit.CopyOf(t, "promises/library")
	kit.Shell(t, dir, `sanshift-cc -shared -fPIC table.c -o libtable.so; sanshift-cc main.c -L. -ltable -Wl,-rpath,"$PWD" -o p; sanshift build -q p`)
	for _, store := range kit.OurStores {
		t.Run(store, func(t *testing.T) {
			s := kit.Serve(t, forksrv.Options{Bundle: filepath.Join(dir, "p.fuzz")}, "store="+store, "reset=rewind")
			for range 5 {
				for range 20 {
					s.Want("19", forksrv.OK)
				}
				s.Want("20", forksrv.Crash)
			}
		})
	}
}
