package detect

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

// overrun is a case of testdata/overruns: the last number that is in range, one that is not, and what the report says.
type overrun struct {
	name       string
	good, bad  int
	bug, words string
}

func (o overrun) input(number int) string { return fmt.Sprintln(o.name, number) }

const (
	inField = "intra-object-overflow"
	onHeap  = "heap-buffer-overflow"
	ourHint = "stock ASan will not repeat this report"
)

var overruns = []overrun{
	{"heap_field", 15, 16, inField, "0 bytes after field 'name' of struct 'record' of size 16"},
	{"local_field", 0, -2, inField, "8 bytes before field 'scores' of struct 'record' of size 16"},
	{"global_field", 15, 30, inField, "14 bytes after field 'name'"},
	{"global_store", 15, 30, inField, "14 bytes after field 'name'"},
	{"global_update", 15, 30, inField, "14 bytes after field 'name'"},
	{"global_copy", 16, 17, inField, "WRITE of size 17"},
	{"global_macro", 16, 20, inField, "field 'scores'"},
	{"global_text", 7, 8, inField, "in strcpy"},
	{"numbered_field", 7, 8, inField, "field 'buf2'"},
	{"inner_field", 7, 8, inField, "field 'tag' of size 8"},
	{"print", 15, 16, inField, "in sprintf"},
	{"unterminated", 16, 17, inField, "READ of size 18"},
	{"read", 16, 20, inField, "WRITE of size 20"},
	{"local", 15, 1000, "stack-buffer-overflow", "984 bytes after local variable 'text' of size 16"},
	{"global", 9, -900, "global-buffer-overflow", "3600 bytes before global variable 'table' of size 40"},
	{"after_many_origins", 9, -900, "global-buffer-overflow", "3600 bytes before global variable 'table'"},
	{"declared", 99, 1000, "global-buffer-overflow", "900 bytes after global variable 'declared' of size 100"},
	{"block", 31, 96, onHeap, "64 bytes after 32-byte region"},
	{"block", 0, -480, onHeap, "480 bytes before 32-byte region"},
	{"block_literal", 0, 1, onHeap, "64 bytes after 32-byte region"},
	{"block_of_many", 31, 48, onHeap, "16 bytes after 32-byte region"},
	{"block_huge", 1<<20 - 1, 1<<20 + 288<<10, onHeap, "after 1048576-byte region"},
	{"block_early", 23, 96, onHeap, "72 bytes after 24-byte region"},
	{"block_by_kernel", 28, 144, onHeap, "WRITE of size 4"},
}

const compileOverruns = "sanshift-cc -w overruns/overruns.c overruns/declared.c "

func overrunsBundle(t *testing.T, level string) string {
	return kit.BundleOf(t, "overruns"+level, compileOverruns+level)
}

func TestOverflowsThatTouchNoRedzoneAreFoundAndNamed(t *testing.T) {
	t.Parallel()
	// With this flag, glibc sends calls through inline wrappers.
	for _, level := range []string{"-O0", "-O2 -D_FORTIFY_SOURCE=2"} {
		s := kit.Serve(t, forksrv.Options{Bundle: overrunsBundle(t, level)})
		for _, o := range overruns {
			t.Run(o.name+level, func(t *testing.T) {
				s.T = t
				s.Want(o.input(o.good), forksrv.OK)
				r := s.Want(o.input(o.bad), forksrv.Crash).Report()
				kit.WantPhrases(t, r.Text, "AddressSanitizer: "+o.bug+" on", o.words, ourHint, "overruns.c", "SANSHIFT_BOUNDS=off")
			})
		}
		s.T = t
		s.Want("global_whole 100", forksrv.OK)
		// What stock ASan finds keeps its name, and so its id.
		if r := s.Want("into_redzone 80", forksrv.Crash).Report(); r.Bug != onHeap || strings.Contains(r.Text, ourHint) {
			t.Errorf("got %s", r.Text)
		}
	}
}

func TestEachContainerIsHeldToItsSize(t *testing.T) {
	t.Parallel()
	for i, flags := range []string{"-O0", "-O2 -D_GLIBCXX_ASSERTIONS", "-O0 -stdlib=libc++", "-O2 -stdlib=libc++"} {
		program := kit.MakeOnce(t, fmt.Sprint("containers", i), `sanshift-c++ -w -std=c++20 -fsanitize=address overruns/containers.cpp -o "$OUT" `+flags)
		for _, o := range []overrun{
			{"vector", 4, 5, "", "is element 5 of a std::vector of size 5"}, {"classes", 4, 5, "", "element 5 of"}, {"bits", 4, 5, "", "element 5 of"},
			{"back", 4, 5, "", "element -1 of a std::basic_string_view of size 0"}, {"front", 4, 5, "", "of size 0"}, {"pop", 4, 5, "", "of size 0"},
			{"wrapped", 4, 5, "", "element 5 of"}, {"wrapped_address", 5, 6, "", "element 6 of"}, {"address", 5, 6, "", "element 6 of"},
			{"string", 5, 6, "", "element 6 of a std::basic_string of size 5"}, {"short_string", 5, 6, "", "element 6 of"}, {"wide_string", 5, 6, "", "element 6 of"},
			{"string_view", 4, 5, "", "element 5 of"}, {"array", 4, 5, "", "std::array of size 5"}, {"span", 4, 5, "", "std::span of size 5"},
			{"subspan", 4, 5, "", "std::span of size 5"}, {"first", 5, 6, "", "std::span of size 5"},
		} {
			t.Run(o.name+flags, func(t *testing.T) {
				good, bad := kit.Command{Argv: []string{program}, Stdin: o.input(o.good)}.Run(t), kit.Command{Argv: []string{program}, Stdin: o.input(o.bad)}.Run(t)
				// The library's own assertions, where the user has asked for them, refuse the address of the end too.
				if asserts := strings.Contains(flags, "ASSERTIONS") && strings.HasSuffix(o.name, "address"); (good.Status != 0) != asserts {
					t.Errorf("in range: %v", good)
				}
				// libc++ poisons a vector's spare room itself, so there the report waits for a use of the address.
				if strings.Contains(flags, "libc++") && strings.HasSuffix(o.name, "address") {
					return
				}
				if r := kit.WantBug(t, bad, "container-overflow"); !strings.Contains(flags, "libc++") || strings.Contains(r.Text, ourHint) {
					kit.WantPhrases(t, r.Text, o.words, ourHint, "_GLIBCXX_ASSERTIONS", "containers.cpp")
				}
			})
		}
	}
}

func TestOneSettingTurnsTheChecksOfBoundsOff(t *testing.T) {
	t.Parallel()
	s := kit.Serve(t, forksrv.Options{Bundle: overrunsBundle(t, "-O0")}, "bounds=off")
	for _, o := range overruns {
		s.Want(o.input(o.bad), forksrv.OK)
	}
	s.WantFindingOf("into_redzone 80", onHeap)

	program := kit.MakeOnce(t, "checked-overruns", compileOverruns+`-O1 -fsanitize=address -o "$OUT"`)
	run := func(value string) kit.Outcome {
		return kit.Command{Argv: []string{"SANSHIFT_BOUNDS=" + value, program}, Stdin: "heap_field 16"}.Run(t)
	}
	kit.WantBug(t, run("on"), inField)
	kit.WantWords(t, run("OFF"), 0)
	kit.WantRefusal(t, run("0"), "SANSHIFT_BOUNDS", "on, off")
}

func TestByHandAStrayIsJudgedIfTheInputCanBeReadAgain(t *testing.T) {
	t.Parallel()
	bundle, dir := overrunsBundle(t, "-O0"), t.TempDir()
	kit.Write(t, dir, "bad", "block 96")
	kit.Write(t, dir, "good", "between_blocks 0")
	kit.WantBug(t, kit.Run(t, dir, "sh", "-c", bundle+" <bad"), onHeap)
	for _, silent := range []string{bundle + " <good", "cat good | " + bundle, "cat bad | " + bundle} {
		if o := kit.Run(t, dir, "sh", "-c", silent); o.Status != 0 || o.Stderr != "" {
			t.Errorf("%s: %v", silent, o)
		}
	}
}

func wantFewRuns(t *testing.T, log string, inputs int) {
	t.Helper()
	if runs := len(kit.Read(t, log)); runs <= inputs || runs > inputs+inputs/4 {
		t.Errorf("%d inputs took %d runs", inputs, runs)
	}
}

func TestARefutedStrayCostsLittleAndHidesNoBug(t *testing.T) {
	t.Parallel()
	log := kit.Write(t, t.TempDir(), "runs", "")
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{overrunsBundle(t, "-O0")}, Env: []string{"RUNS=" + log, "SANSHIFT_REAL_PATHS=" + log}})
	for range 400 {
		f.WantExit("between_blocks 0", 0)
	}
	wantFewRuns(t, log, 400)
	// It is the same instruction, and the bug is found each time.
	for range 5 {
		f.WantCrash("block 96")
	}
}

func TestLibFuzzerJudgesAStrayInANewProcess(t *testing.T) {
	t.Parallel()
	for _, suffix := range []string{"", ".fuzz"} {
		t.Run("program"+suffix, func(t *testing.T) {
			program := kit.MakeOnce(t, "overruns-libfuzzer", compileOverruns+`-O1 -DHARNESS -fsanitize=address,fuzzer -o "$OUT"; sanshift build -q --stores minshadow "$OUT" -o "$OUT.fuzz"`) + suffix
			dir := t.TempDir()
			log := kit.Write(t, dir, "runs", "")
			kit.Succeed(t, dir, "RUNS="+log, program, "-runs=400", "-detect_leaks=0", kit.Write(t, dir, "good", "between_blocks 0"))
			wantFewRuns(t, log, 400)
			for _, input := range []string{"block 96", "block_early 96"} {
				kit.Write(t, dir, "corpus/seed", input)
				o := kit.Run(t, dir, program, "-runs=0", "-exact_artifact_path=saved", "corpus")
				kit.WantPhrases(t, kit.WantBug(t, o, onHeap).Text, ourHint, "in poke")
				if saved, _ := os.ReadFile(filepath.Join(dir, "saved")); string(saved) != input {
					t.Errorf("libFuzzer saved %q: %v", saved, o)
				}
			}
		})
	}
}

func TestALibrarysFarAccessWorksInAnOrdinaryProgram(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "library.c", "char byte_at(const char *bytes, unsigned long at) { return bytes[at]; }")
	kit.Write(t, dir, "main.c", `#include <sys/mman.h>
char byte_at(const char *, unsigned long);
int main(void) { return byte_at(mmap(0, 3ul << 30, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 5ul << 29); }`)
	kit.Shell(t, dir, "sanshift-cc -O2 -shared -fPIC library.c -o library.so; clang main.c ./library.so -o main")
	kit.Succeed(t, dir, "./main")
}
