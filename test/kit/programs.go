package kit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func Greet(t *testing.T) string {
	return BundleOf(t, "greet", "sanshift-cc -O1 -g ../../examples/demo/greet.c")
}

// BinaryOf compiles the arguments, and returns a bundle made without their source.
func BinaryOf(t *testing.T, name, compile string) string {
	t.Helper()
	return MakeOnce(t, name+"-binary", compile+` -o "$OUT.plain"; sanshift build -q --binary "$OUT.plain" -o "$OUT"`)
}

func StrippedWorkload(t *testing.T) string {
	return OwnGuest.Workload(t)
}

func Counts(t *testing.T) string {
	return MakeOnce(t, "counts", `sanshift-cc -O0 counts.c -o "$OUT.plain"; sanshift build -q --stores minshadow "$OUT.plain" -o "$OUT"`)
}

func CompileCases(cc, cxx, flags string) string {
	return fmt.Sprintf(`mkdir "$OUT.d"; cd "$OUT.d"; %[1]s %[3]s -w -g -c %[4]s/cases/*.c; %[2]s %[3]s -w -g -std=c++20 -fsized-deallocation *.o %[4]s/cases/*.cpp -pthread -ldl -lrt`, cc, cxx, flags, Testdata)
}

func CasesBundle(t *testing.T, level string) string {
	return BundleOf(t, "cases"+level, CompileCases("sanshift-cc", "sanshift-c++", level))
}

func Forbid(t *testing.T) string { return MakeOnce(t, "forbid", `clang forbid.c -o "$OUT"`) }

// Guest is a processor for programs without source, with Debian's compilers for it.
type Guest struct{ Name, Triple string }

var (
	OwnGuest      = Guest{"x86_64", "x86_64-linux-gnu"}
	Aarch64       = Guest{"aarch64", "aarch64-linux-gnu"}
	Armhf         = Guest{"arm", "arm-linux-gnueabihf"}
	ForeignGuests = []Guest{Aarch64, Armhf}
	AllGuests     = []Guest{OwnGuest, Aarch64, Armhf}
)

// Binary is binaryOf, for a command line that begins with gcc or g++.
func (g Guest) Binary(t *testing.T, name, compile string) string {
	t.Helper()
	if g == OwnGuest {
		return BinaryOf(t, name, compile)
	}
	return BinaryOf(t, name+"-"+g.Name, strings.NewReplacer("gcc ", g.Triple+"-gcc ", "g++ ", g.Triple+"-g++ ").Replace(compile))
}

func (g Guest) Workload(t *testing.T) string {
	return g.Binary(t, "workload", "gcc -O1 -w -s workload.c")
}

// Plainly gives the command line that runs a program without sanshift.
func (g Guest) Plainly(argv ...string) []string {
	if g == OwnGuest {
		return argv
	}
	return append([]string{"qemu-" + g.Name, "-L", "/usr/" + g.Triple}, argv...)
}

// DropIn is linked as OSS-Fuzz would, with a shared library.
func DropIn(t *testing.T) string {
	return MakeOnce(t, "drop-in", `export SANSHIFT_ENGINE=libfuzzer; flags="-O1 -fsanitize=address,fuzzer-no-link"
		mkdir "$OUT-lib"; sanshift-cc $flags -fPIC -shared libfuzzer/library.c -o "$OUT-lib/libreads.so"
		sanshift-cc $flags libfuzzer/bugs.c -L "$OUT-lib" -lreads -Wl,-rpath,"$OUT-lib" -fsanitize=fuzzer -o "$OUT"`)
}

var made sync.Map

// MakeOnce runs a script in testdata, once, that makes the file $OUT.
func MakeOnce(t testing.TB, name, script string) string {
	t.Helper()
	path := filepath.Join(Shared, name)
	once, _ := made.LoadOrStore(name, new(sync.Once))
	once.(*sync.Once).Do(func() { Succeed(t, Testdata, "OUT="+path, "bash", "-ec", script) })
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s could not be built", name)
	}
	return path
}

// BundleOf compiles the arguments, and returns the bundle. The ordinary program has ".plain" added to its name.
func BundleOf(t testing.TB, name, compile string) string {
	t.Helper()
	return MakeOnce(t, name, compile+` -o "$OUT.plain"; sanshift build -q "$OUT.plain" -o "$OUT"`)
}

func Workload(t testing.TB) string { return BundleOf(t, "workload", "sanshift-cc -O1 -g workload.c") }

func StateBundle(t *testing.T) string {
	return BundleOf(t, "state", "AFL_LLVM_DENYLIST=racing.txt sanshift-cc -O1 -w state.c -lm -pthread -ldl -lrt")
}

func Silence(t *testing.T) string { return BundleOf(t, "silence", "sanshift-cc -O1 -g -w silence.c") }

func Stateful(t *testing.T) string {
	return BundleOf(t, "stateful", "sanshift-cc -O1 -g -fsanitize=fuzzer harness/stateful.c")
}

func ServerBundle(t *testing.T) string {
	return BundleOf(t, "server", "sanshift-cc -O1 -w server.c -pthread")
}

func StallingHarness(t *testing.T) string {
	return MakeOnce(t, "stalls", `sanshift-cc -O1 -g -w -DHARNESS -fsanitize=fuzzer stalls.c -o "$OUT.plain"
		sanshift build -q --stores minshadow "$OUT.plain" -o "$OUT"`)
}

func OraclesBundle(t *testing.T) string {
	return BundleOf(t, "oracles", "SANSHIFT_ORACLES=undefined,memory sanshift-cc -O1 -g oracles.c")
}

var OracleBugs = map[string]string{"h": "heap-buffer-overflow", "i": "signed-integer-overflow", "u": "use-of-uninitialized-value"}

func BugsBundle(t *testing.T) string { return BundleOf(t, "bugs", "sanshift-cc -O1 -g bugs.c") }
