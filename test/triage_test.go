package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/report"
)

func bugsBundle(t *testing.T) string { return bundleOf(t, "bugs", "sanshift-cc -O1 -g bugs.c") }

// lineOf finds the line of bugs.c that a comment marks.
func lineOf(t *testing.T, mark string) int {
	before, _, found := strings.Cut(read(t, testdata, "bugs.c"), "// "+mark)
	if !found {
		t.Fatal("no line is marked " + mark)
	}
	return strings.Count(before, "\n") + 1
}

type listedBug struct {
	ID, Type, Input, Report, Command string
	State, Since, Access             string
	VariantOf                        string `json:"variant_of"`
	Size                             int
	FirstSeen                        time.Time `json:"first_seen"`
	LastSeen                         time.Time `json:"last_seen"`
	Known                            bool
	Frames                           []report.Frame
	Crashes                          []string
}

type bugList struct {
	Version                      int
	Build                        string
	Bugs, Stalls, Fixed, Earlier []listedBug
	Unrepeated                   []string
}

func listIn(t *testing.T, folder ...string) (list bugList) {
	if check(t, json.Unmarshal([]byte(read(t, append(folder, "bugs.json")...)), &list)); list.Version != 1 {
		t.Errorf("the list has version %d", list.Version)
	}
	return list
}

func listedBugs(t *testing.T, folder ...string) []listedBug { return listIn(t, folder...).Bugs }

func bugAt(t *testing.T, bugs []listedBug, mark string) listedBug {
	t.Helper()
	at := slices.IndexFunc(bugs, func(b listedBug) bool { return len(b.Frames) > 0 && b.Frames[0].Line == lineOf(t, mark) })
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
				write(t, dir, fmt.Sprint("crashes/first", i), strings.Repeat("x", i)+" first and a tail")
				write(t, dir, fmt.Sprint("crashes/deep", i), "recurse"+strings.Repeat("y", 3*i))
			}
			// Cut short, this one would still crash, but of the other bug.
			write(t, dir, "crashes/both", "second, and then first")
			write(t, dir, "crashes/second", "the second one")
			write(t, dir, "crashes/assertion", "we assert")
			write(t, dir, "crashes/harmless", "nothing")
			const fingerprint = "cd crashes; stat -c '%n %y' *; cat *"
			before := shell(t, dir, fingerprint).stdout
			o := succeed(t, dir, append([]string{"sanshift", "triage", bugsBundle(t), "crashes", "-o", "bugs"}, args...)...)

			bugs := listedBugs(t, dir, "bugs")
			first, second := bugAt(t, bugs, "first overflow"), bugAt(t, bugs, "second overflow")
			if len(bugs) != 4 || len(first.Crashes) != 11 || len(second.Crashes) != 1 || bugAt(t, bugs, "assertion").Type != "ABRT" {
				t.Errorf("got %+v", bugs)
			}
			if read(t, first.Input) != "first" || read(t, second.Input) != "second" || before != shell(t, dir, fingerprint).stdout {
				t.Errorf("got the inputs %q and %q, or changed a crash", read(t, first.Input), read(t, second.Input))
			}
			for _, b := range bugs {
				wantBug(t, run(t, "/", "sh", "-c", b.Command), b.Type)
				if !strings.Contains(o.stdout, b.ID+" "+b.Type+" in "+b.Frames[0].Function) || !strings.Contains(read(t, b.Report), "SUMMARY: AddressSanitizer: "+b.Type) {
					t.Errorf("%s is missing from %v, or from its report", b.ID, o)
				}
			}
			if !strings.Contains(o.stdout, "saved inputs that do not crash: 1") {
				t.Error(o)
			}
			// The two overflows are of one block.
			if first.VariantOf != second.ID && second.VariantOf != first.ID || !strings.Contains(o.stdout, "# bugs: 3;") {
				t.Errorf("got %+v and %+v: %v", first, second, o)
			}
			wantSARIF(t, read(t, dir, "bugs/bugs.sarif"), slices.DeleteFunc(bugs, func(b listedBug) bool { return b.VariantOf != "" }))
		})
	}
}

func wantSARIF(t *testing.T, text string, bugs []listedBug) {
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
	check(t, json.Unmarshal([]byte(text), &sarif))
	for i, b := range bugs {
		result := sarif.Runs[0].Results[i]
		place := result.Locations[0].PhysicalLocation
		if sarif.Version != "2.1.0" || result.RuleID != b.Type || place.Region.StartLine != b.Frames[0].Line || !strings.HasSuffix(place.ArtifactLocation.URI, "/bugs.c") {
			t.Errorf("%+v became %+v", b, result)
		}
	}
}

// Users keep ids in files, so this one must never change.
func TestAKnownBugStaysKnownWhenItsLinesMove(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "crashes/a", "first")
	write(t, dir, "known", "772b2e05 heap-buffer-overflow in poke\r\n")
	write(t, dir, "moved.c", "\n\n\nint added(void) { return 1; }\n"+read(t, testdata, "bugs.c"))
	shell(t, dir, "sanshift-cc -O1 moved.c -o moved; sanshift build -q --stores minshadow moved; sanshift triage moved.fuzz crashes --known known -- @@")
	succeed(t, dir, "sanshift", "triage", bugsBundle(t), "crashes", "--known", "known", "--", "@@")
	if sarif := read(t, dir, "sanshift-bugs/bugs.sarif"); !strings.Contains(sarif, `"results": []`) {
		t.Errorf("a code host would open an alert for a known bug: %s", sarif)
	}
	write(t, dir, "crashes/b", "second")
	if o := run(t, dir, "sanshift", "triage", "moved.fuzz", "crashes", "--known", "known", "--", "@@"); o.status.ExitStatus() != 3 || !strings.Contains(o.stdout, "not known: 1") {
		t.Error(o)
	}
	wantRefusal(t, run(t, dir, "sanshift", "triage", "moved.fuzz", "nowhere"), "nowhere", "folder of crashes")
	wantRefusal(t, run(t, dir, "sanshift", "triage", "moved.fuzz", "crashes", "-o", "crashes"), "another folder")
}

func TestGDBStopsOnThePlantedLine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for input, mark := range map[string]string{"second": "second overflow", "assert": "assertion", "zebras": "behind a hash"} {
		crash := write(t, dir, "a $crash", input)
		for _, how := range [][]string{{"--", crash}, {"--stdin", crash}, {"--variant", "asan", "--", crash}} {
			o := succeed(t, dir, append([]string{"sanshift", "debug", bugsBundle(t), "--batch", "--ex", `echo AT:`, "--ex", "frame"}, how...)...)
			if _, frame, _ := strings.Cut(o.stdout, "AT:"); !strings.Contains(frame, fmt.Sprint("bugs.c:", lineOf(t, mark), "\n")) {
				t.Errorf("%s, %q: %v", input, how, o)
			}
			if input == "second" && !strings.Contains(o.stderr, "ERROR: AddressSanitizer: heap-buffer-overflow") {
				t.Errorf("%q: there is no report: %v", how, o)
			}
		}
	}
	wantRefusal(t, run(t, dir, "sh", "-c", "sanshift debug "+bugsBundle(t)+" <'a $crash'"), "--stdin")
	wantRefusal(t, run(t, dir, "PATH=/nowhere", filepath.Join(shared, "sanshift"), "debug", bugsBundle(t)), "gdb", "apt-get install gdb")
}

func TestAnExtractedVariantIsAnOrdinaryProgram(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "crash", "second")
	succeed(t, dir, "sanshift", "extract", bugsBundle(t), "--variant", "asan", "-o", "stock")
	if r := wantBug(t, run(t, dir, "ASAN_OPTIONS=symbolize=0", filepath.Join(dir, "stock"), "crash"), "heap-buffer-overflow"); len(r.Stack) < 2 {
		t.Error(r.Text)
	}
	succeed(t, dir, "sanshift", "extract", bugsBundle(t))
	if o := run(t, dir, "gdb", "-batch", "-ex", "run", "-ex", "backtrace", "--args", "./bugs.minshadow", "crash"); !strings.Contains(o.stdout, fmt.Sprint("bugs.c:", lineOf(t, "second overflow"))) {
		t.Error(o)
	}
	wantRefusal(t, run(t, dir, "sanshift", "extract", bugsBundle(t), "--variant", "tree"), "no tree variant", "rbtree")
}

// linesReached reads the counts of one file's lines from lcov.info.
func linesReached(t *testing.T, folder, file string) map[int]int {
	_, record, found := strings.Cut(read(t, folder, "lcov.info"), file+"\n")
	if record, _, _ = strings.Cut(record, "end_of_record"); !found {
		t.Fatalf("%s is not in %s", file, read(t, folder, "lcov.info"))
	}
	counts := map[int]int{}
	for line := range strings.Lines(record) {
		var number, count int
		if _, err := fmt.Sscanf(line, "DA:%d,%d", &number, &count); err == nil {
			counts[number] = count
		}
	}
	return counts
}

func TestCoverCountsTheInputsThatReachEachLine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i, input := range []string{"leave", "leave now", "plain", "8BPS", "assert"} {
		write(t, dir, fmt.Sprint("in/", i), input)
	}
	succeed(t, dir, "sanshift", "cover", bugsBundle(t), "-i", "in", "-o", "cover", "--", "@@")
	counts := linesReached(t, filepath.Join(dir, "cover"), "/bugs.c")
	for mark, want := range map[string]int{"always reached": 5, "after leaving": 3, "behind a magic number": 1, "second overflow": 0} {
		if got, listed := counts[lineOf(t, mark)]; !listed || got != want {
			t.Errorf("%s: got %d (listed: %v), want %d", mark, got, listed, want)
		}
	}
	page := read(t, dir, "cover/file0.html")
	if !strings.Contains(page, "#include &lt;stdio.h&gt;") || !strings.Contains(page, fmt.Sprintf(`id="L%d" class="missed"`, lineOf(t, "second overflow"))) || !strings.Contains(read(t, dir, "cover/index.html"), "bugs.c") {
		t.Error(page)
	}
}

func TestCoverAndCmpLogReachIntoSharedLibraries(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "main.cpp", "#include <string>\nextern \"C\" int inner(int, char **);\nint main(int c, char **v) { return inner(c, v) + std::string(v[0]).empty(); }\n")
	write(t, dir, "versions", "V1 { global: inner; local: *; };")
	write(t, dir, "in/seed", "some junk of a good length")
	shell(t, dir, `sanshift-cc -O1 -fPIC -shared -Dmain=inner -Wl,--version-script=versions `+testdata+`/bugs.c -o libbugs.so
		sanshift-c++ -O1 main.cpp -L. -lbugs -o prog; sanshift build -q --stores minshadow prog; rm libbugs.so
		AFL_BENCH_UNTIL_CRASH=1 AFL_DISABLE_TRIM=1 afl-fuzz -s 1 -V 100 -i in -o out -c ./prog.fuzz -- ./prog.fuzz @@
		sanshift cover prog.fuzz -i in -o cover -- @@`)
	counts := linesReached(t, filepath.Join(dir, "cover"), "/bugs.c")
	if counts[lineOf(t, "after leaving")] != 1 || counts[lineOf(t, "first overflow")] != 0 || linesReached(t, filepath.Join(dir, "cover"), "/main.cpp")[3] != 1 {
		t.Errorf("got %v", counts)
	}
	if queue, _ := os.ReadDir(filepath.Join(dir, "out/default/queue")); !strings.Contains(fmt.Sprint(queue, crashesIn(dir)), "op:its") || strings.Contains(read(t, dir, "cover/lcov.info"), "c++") {
		t.Errorf("CmpLog found none of %v, or the C++ library is counted", queue)
	}
}
