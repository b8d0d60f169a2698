package campaign

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

// lineOf finds the line of bugs.c that a comment marks.
func lineOf(t *testing.T, mark string) int {
	before, _, found := strings.Cut(kit.Read(t, kit.Testdata, "bugs.c"), "// "+mark)
	if !found {
		t.Fatal("no line is marked " + mark)
	}
	return strings.Count(before, "\n") + 1
}

func bugAt(t *testing.T, bugs []kit.ListedBug, mark string) kit.ListedBug {
	t.Helper()
	at := slices.IndexFunc(bugs, func(b kit.ListedBug) bool { return len(b.Frames) > 0 && b.Frames[0].Line == lineOf(t, mark) })
	if at < 0 {
		t.Fatalf("no bug lies at %q: %+v", mark, bugs)
	}
	return bugs[at]
}

func TestTriageMergesOneBugAndKeepsOthersApart(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{"file": {"--", "@@"}, "stdin": nil} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "it's $HOME")
			for i := range 10 {
				kit.Write(t, dir, fmt.Sprint("crashes/first", i), strings.Repeat("x", i)+" first and a tail")
				kit.Write(t, dir, fmt.Sprint("crashes/deep", i), "recurse"+strings.Repeat("y", 3*i))
			}
			// Cut short, this one would still crash, but of the other bug.
			kit.Write(t, dir, "crashes/both", "second, and then first")
			kit.Write(t, dir, "crashes/second", "the second one")
			kit.Write(t, dir, "crashes/assertion", "we assert")
			kit.Write(t, dir, "crashes/harmless", "nothing")
			const fingerprint = "cd crashes; stat -c '%n %y' *; cat *"
			before := kit.Shell(t, dir, fingerprint).Stdout
			o := kit.Succeed(t, dir, append([]string{"sanshift", "triage", kit.BugsBundle(t), "crashes", "-o", "bugs"}, args...)...)

			bugs := kit.ListedBugs(t, dir, "bugs")
			first, second := bugAt(t, bugs, "first overflow"), bugAt(t, bugs, "second overflow")
			if len(bugs) != 4 || len(first.Crashes) != 11 || len(second.Crashes) != 1 || bugAt(t, bugs, "assertion").Type != "ABRT" {
				t.Errorf("got %+v", bugs)
			}
			if kit.Read(t, first.Input) != "first" || kit.Read(t, second.Input) != "second" || before != kit.Shell(t, dir, fingerprint).Stdout {
				t.Errorf("got the inputs %q and %q, or changed a crash", kit.Read(t, first.Input), kit.Read(t, second.Input))
			}
			for _, b := range bugs {
				kit.WantBug(t, kit.Run(t, "/", "sh", "-c", b.Command), b.Type)
				if !strings.Contains(o.Stdout, b.ID+" "+b.Type+" in "+b.Frames[0].Function) || !strings.Contains(kit.Read(t, b.Report), "SUMMARY: AddressSanitizer: "+b.Type) {
					t.Errorf("%s is missing from %v, or from its report", b.ID, o)
				}
			}
			if !strings.Contains(o.Stdout, "saved inputs that do not crash: 1") {
				t.Error(o)
			}
			// The two overflows are of one block, and need two fixes. Writes come first.
			if first.VariantOf != "" || second.VariantOf != "" || !strings.Contains(o.Stdout, "# bugs: 4;") || kit.TopsOf(bugs[:2]) != "poke poke" {
				t.Errorf("got %+v and %+v: %v", first, second, o)
			}
			wantSARIF(t, kit.Read(t, dir, "bugs/bugs.sarif"), bugs)
		})
	}
}

func wantSARIF(t *testing.T, text string, bugs []kit.ListedBug) {
	var sarif struct {
		Version string
		Runs    []struct {
			Results []struct {
				RuleID    string
				Locations []struct {
					PhysicalLocation struct {
						ArtifactLocation struct{ URI string }
						Region           struct{ StartLine int }
					}
				}
			}
		}
	}
	kit.Check(t, json.Unmarshal([]byte(text), &sarif))
	for i, b := range bugs {
		result := sarif.Runs[0].Results[i]
		place := result.Locations[0].PhysicalLocation
		if sarif.Version != "2.1.0" || result.RuleID != b.Type || place.Region.StartLine != b.Frames[0].Line || !strings.HasSuffix(place.ArtifactLocation.URI, "/bugs.c") {
			t.Errorf("%+v became %+v", b, result)
		}
	}
}

func TestABugIsNamedByTheFunctionThatHasIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "calls.c", `#include <stdio.h>
void (*volatile nothing)(void);
int __real_main(void), letter;
void first(void) { nothing(); }
void second(void) { nothing(); }
int main(void) { letter == '1' ? first() : second(); }
int __wrap_main(void) { return (letter = getchar()) == 'w' ? *(int *)nothing : __real_main(); }`)
	for _, input := range []string{"1", "2", "w"} {
		kit.Write(t, dir, "crashes/"+input, input)
	}
	kit.Shell(t, dir, "sanshift-cc calls.c -Wl,--wrap=main -o calls; sanshift build -q --stores minshadow calls; sanshift triage calls.fuzz crashes -o bugs")
	if got := kit.TopsOf(kit.ListedBugs(t, dir, "bugs")); got != "__wrap_main first second" {
		t.Errorf("got bugs in %s", got)
	}
}

// Users keep ids in files, so this one must never change.
func TestAKnownBugStaysKnownWhenItsLinesMove(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "crashes/a", "first")
	kit.Write(t, dir, "known", "772b2e05 heap-buffer-overflow in poke\r\n")
	kit.Write(t, dir, "bugs.c", "\n\n\nint added(void) { return 1; }\n"+kit.Read(t, kit.Testdata, "bugs.c"))
	kit.Shell(t, dir, "sanshift-cc -O1 bugs.c -o moved; sanshift build -q --stores minshadow moved; sanshift triage moved.fuzz crashes --known known -- @@")
	kit.Succeed(t, dir, "sanshift", "triage", kit.BugsBundle(t), "crashes", "--known", "known", "--", "@@")
	if sarif := kit.Read(t, dir, "sanshift-bugs/bugs.sarif"); !strings.Contains(sarif, `"results": []`) {
		t.Errorf("a code host would open an alert for a known bug: %s", sarif)
	}
	kit.Write(t, dir, "crashes/b", "second")
	if o := kit.Run(t, dir, "sanshift", "triage", "moved.fuzz", "crashes", "--known", "known", "--", "@@"); o.Status.ExitStatus() != 3 || !strings.Contains(o.Stdout, "not known: 1") {
		t.Error(o)
	}
	kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "triage", "moved.fuzz", "nowhere"), "nowhere", "folder of crashes")
	kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "triage", "moved.fuzz", "crashes", "-o", "crashes"), "another folder")
}

func TestGDBStopsOnThePlantedLine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for input, mark := range map[string]string{"second": "second overflow", "assert": "assertion", "zebras": "behind a hash"} {
		crash := kit.Write(t, dir, "a $crash", input)
		for _, how := range [][]string{{"--", crash}, {"--stdin", crash}, {"--variant", "asan", "--", crash}} {
			o := kit.Succeed(t, dir, append([]string{"sanshift", "debug", kit.BugsBundle(t), "--batch", "--ex", `echo AT:`, "--ex", "frame"}, how...)...)
			if _, frame, _ := strings.Cut(o.Stdout, "AT:"); !strings.Contains(frame, fmt.Sprint("bugs.c:", lineOf(t, mark), "\n")) {
				t.Errorf("%s, %q: %v", input, how, o)
			}
			if input == "second" && !strings.Contains(o.Stderr, "ERROR: AddressSanitizer: heap-buffer-overflow") {
				t.Errorf("%q: there is no report: %v", how, o)
			}
		}
	}
	kit.WantRefusal(t, kit.Run(t, dir, "sh", "-c", "sanshift debug "+kit.BugsBundle(t)+" <'a $crash'"), "--stdin")
	kit.WantRefusal(t, kit.Run(t, dir, "PATH=/nowhere", filepath.Join(kit.Shared, "sanshift"), "debug", kit.BugsBundle(t)), "gdb", "apt-get install gdb")
}

func TestAnExtractedVariantIsAnOrdinaryProgram(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "crash", "second")
	kit.Succeed(t, dir, "sanshift", "extract", kit.BugsBundle(t), "--variant", "asan", "-o", "stock")
	if r := kit.WantBug(t, kit.Run(t, dir, "ASAN_OPTIONS=symbolize=0", filepath.Join(dir, "stock"), "crash"), "heap-buffer-overflow"); len(r.Stack) < 2 {
		t.Error(r.Text)
	}
	kit.Succeed(t, dir, "sanshift", "extract", kit.BugsBundle(t))
	if o := kit.Run(t, dir, "gdb", "-batch", "-ex", "run", "-ex", "backtrace", "--args", "./bugs.minshadow", "crash"); !strings.Contains(o.Stdout, fmt.Sprint("bugs.c:", lineOf(t, "second overflow"))) {
		t.Error(o)
	}
	kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "extract", kit.BugsBundle(t), "--variant", "tree"), "no tree variant", "rbtree")
}

func TestCoverCountsTheInputsThatReachEachLine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i, input := range []string{"leave", "leave now", "plain", "8BPS", "assert"} {
		kit.Write(t, dir, fmt.Sprint("in/", i), input)
	}
	kit.Succeed(t, dir, "sanshift", "cover", kit.BugsBundle(t), "-i", "in", "-o", "cover", "--", "@@")
	counts := kit.LinesReached(t, filepath.Join(dir, "cover"), "/bugs.c")
	for mark, want := range map[string]int{"always reached": 5, "after leaving": 3, "behind a magic number": 1, "second overflow": 0} {
		if got, listed := counts[lineOf(t, mark)]; !listed || got != want {
			t.Errorf("%s: got %d (listed: %v), want %d", mark, got, listed, want)
		}
	}
	page := kit.Read(t, dir, "cover/file0.html")
	if !strings.Contains(page, "#include &lt;stdio.h&gt;") || !strings.Contains(page, fmt.Sprintf(`id="L%d" class="missed"`, lineOf(t, "second overflow"))) || !strings.Contains(kit.Read(t, dir, "cover/index.html"), "bugs.c") {
		t.Error(page)
	}
}

func TestCoverAndCmpLogReachIntoSharedLibraries(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "main.cpp", "#include <string>\nextern \"C\" int inner(int, char **);\nint main(int c, char **v) { return inner(c, v) + std::string(v[0]).empty(); }\n")
	kit.Write(t, dir, "versions", "V1 { global: inner; local: *; };")
	kit.Write(t, dir, "in/seed", "some junk of a good length")
	kit.Shell(t, dir, `sanshift-cc -O1 -fPIC -shared -Dmain=inner -Wl,--version-script=versions `+kit.Testdata+`/bugs.c -o libbugs.so
		sanshift-c++ -O1 main.cpp -L. -lbugs -o prog; sanshift build -q --stores minshadow prog; rm libbugs.so
		AFL_BENCH_UNTIL_CRASH=1 AFL_DISABLE_TRIM=1 afl-fuzz -s 1 -V 100 -i in -o out -c ./prog.fuzz -- ./prog.fuzz @@
		sanshift cover prog.fuzz -i in -o cover -- @@`)
	counts := kit.LinesReached(t, filepath.Join(dir, "cover"), "/bugs.c")
	if counts[lineOf(t, "after leaving")] != 1 || counts[lineOf(t, "first overflow")] != 0 || kit.LinesReached(t, filepath.Join(dir, "cover"), "/main.cpp")[3] != 1 {
		t.Errorf("got %v", counts)
	}
	if queue, _ := os.ReadDir(filepath.Join(dir, "out/default/queue")); !strings.Contains(fmt.Sprint(queue, kit.CrashesIn(dir)), "op:its") || strings.Contains(kit.Read(t, dir, "cover/lcov.info"), "c++") {
		t.Errorf("CmpLog found none of %v, or the C++ library is counted", queue)
	}
}
