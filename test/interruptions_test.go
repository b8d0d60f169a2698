package test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// interrupted is a command that is stopped at each of its writes in turn, in a fresh copy of a folder, and is then run again.
type interrupted struct {
	original string
	// below is the folder whose writes count.
	below  string
	argv   []string
	status int
	// verify is given the folder after the second run.
	verify func(t *testing.T, dir string)
}

// keptIn gives the content of each queued input and each crash below a folder, wherever it may have been moved.
func keptIn(t *testing.T, dir string) (kept []string) {
	isKept := regexp.MustCompile(`(^|/)(queue|_resume|shrunk|crashes[^/]*)/[^./][^/]*$`)
	for path, content := range filesBelow(t, dir) {
		if isKept.MatchString(path) && content != "" && filepath.Base(path) != "README.txt" {
			kept = append(kept, content)
		}
	}
	return kept
}

func (c interrupted) try(t *testing.T) {
	interrupter := makeOnce(t, "interrupter", `go build -o "$OUT" ../interrupter`)
	stop := func(t *testing.T, flags ...string) (string, outcome) {
		dir := t.TempDir()
		// The bundles in the bugs' folders are only ever replaced, so they need no copy.
		shell(t, c.original, `find . -name '*.fuzz' -exec cp -l --parents -t `+dir+` {} +; cp -an . `+dir)
		return dir, run(t, dir, slices.Concat([]string{interrupter, "-below", filepath.Join(dir, c.below)}, flags, []string{"--"}, c.argv)...)
	}
	_, whole := stop(t)
	points, before := strings.Split(strings.TrimSpace(whole.stdout), "\n"), keptIn(t, c.original)
	var tried, reached atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d writes; %d of %d interruptions were reached", len(points), reached.Load(), tried.Load())
		// A few writes depend on the clock, such as those of statistics.
		if len(points) < 10 || reached.Load() < tried.Load()*8/10 {
			t.Errorf("too few: %v", whole)
		}
	})
	for i, point := range points {
		for _, how := range []string{"-full=false", "-full=true"} {
			if how == "-full=true" && strings.HasPrefix(point, "remove") {
				continue // that needs no room
			}
			t.Run(fmt.Sprint(i, how), func(t *testing.T) {
				t.Parallel()
				dir, first := stop(t, "-at", point, how)
				if tried.Add(1); first.status == 0 {
					reached.Add(1)
				}
				want := slices.Concat(before, keptIn(t, dir))
				again := run(t, dir, c.argv...)
				kept := keptIn(t, dir)
				if at := slices.IndexFunc(want, func(input string) bool { return !slices.Contains(kept, input) }); at >= 0 {
					t.Errorf("%q is lost", want[at])
				}
				if again.status.ExitStatus() != c.status {
					t.Errorf("the second run has failed")
				} else {
					c.verify(t, dir)
				}
				if t.Failed() {
					t.Logf("at %q: %s\nand then: %v", point, first.stderr, again)
				}
			})
		}
	}
}

// withHistory makes a campaign that has much to do with the build that fixes amber. Only its folder is left of birch, and cedar has not been triaged.
func withHistory(t *testing.T, flags ...string) string {
	dir := t.TempDir()
	for i, word := range []string{"hidden", "amber", "birch"} {
		write(t, dir, fmt.Sprint("seeds/", i), key+word)
	}
	wantWords(t, run(t, dir, fuzzLine(hardSecrets(t, "-DOLD"), append(flags, "-s", "1", "-E", "1")...)...), 3)
	shell(t, dir, "rm seeds/1 seeds/2")
	write(t, dir, "seeds/new", "junk")
	write(t, dir, "out/main/crashes/id:000000,sig:06", key+"cedar")
	return dir
}

func wantHistory(t *testing.T, dir string) {
	list := listIn(t, dir, "out/bugs")
	if topsOf(list.Bugs) != "birch cedar" || topsOf(list.Fixed) != "amber" {
		t.Fatal(read(t, dir, "out/bugs/bugs.txt"))
	}
	for _, b := range allOf(list) {
		if input := read(t, b.Input); input != key+b.Frames[0].Function || !strings.Contains(read(t, b.Report), "in "+b.Frames[0].Function) {
			t.Errorf("%s has the input %q, and the report\n%s", b.ID, input, read(t, b.Report))
		}
	}
}

func TestAnInterruptedNewCampaignBegins(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "seeds/good", key+"hidden")
	write(t, dir, "seeds/bad", key+"birch")
	interrupted{dir, "out", fuzzLine(hardSecrets(t, "-DOLD"), "-s", "1", "-E", "1"), 3, func(t *testing.T, dir string) {
		if topsOf(listedBugs(t, dir, "out/bugs")) != "birch" || !slices.Contains(savedInputs(t, dir, "out/main/queue"), key+"hidden") {
			t.Error(read(t, dir, "out/bugs/bugs.txt"), savedInputs(t, dir, "out/main/queue"))
		}
	}}.try(t)
}

func TestAnInterruptedResumeLosesNothing(t *testing.T) {
	t.Parallel()
	dir := withHistory(t)
	write(t, dir, "out/main/queue/id:000009,src:000000", "found long ago")
	interrupted{dir, "out", fuzzLine(hardSecrets(t, "-DFIXED"), "-s", "1", "-E", "1"), 3, func(t *testing.T, dir string) {
		if wantHistory(t, dir); !slices.Contains(savedInputs(t, dir, "out/main/queue"), "found long ago") {
			t.Error(savedInputs(t, dir, "out/main/queue"))
		}
	}}.try(t)
}

func TestAnInterruptedTriageLosesNothing(t *testing.T) {
	t.Parallel()
	interrupted{withHistory(t), "out", []string{"sanshift", "triage", hardSecrets(t, "-DFIXED"), "out", "-o", "out/bugs"}, 0, wantHistory}.try(t)
}

func TestAnInterruptedShrinkLosesNothing(t *testing.T) {
	t.Parallel()
	dir := finished(t, "-s", "1")
	want := tuplesOf(t, counts(t), filepath.Join(dir, "out/main/queue"))
	interrupted{dir, "out", []string{"sanshift", "corpus", "shrink", "out"}, 0, func(t *testing.T, dir string) {
		queue := filepath.Join(dir, "out/main/queue")
		names := filesNamed(t, queue, "id*")
		if got := tuplesOf(t, counts(t), queue); !slices.Equal(got, want) || !strings.Contains(names[len(names)-1], fmt.Sprintf("/id:%06d", len(names)-1)) {
			t.Errorf("%q cover %v, and not %v", names, got, want)
		}
	}}.try(t)
}

func TestAnInterruptedSyncLosesNothing(t *testing.T) {
	t.Parallel()
	dir := withHistory(t)
	interrupted{dir, "shared", fuzzLine(hardSecrets(t, "-DFIXED"), "-s", "1", "-E", "1", "--sync", "shared"), 3, func(t *testing.T, dir string) {
		if got := (sharing{t: t, dir: dir, url: "shared"}).status(); topsOf(got.Bugs) != "birch cedar" || topsOf(got.Fixed) != "amber" {
			t.Errorf("got %+v", got)
		}
		succeed(t, dir, "sanshift", "corpus", "merge", hardSecrets(t, "-DFIXED"), "shared", "-o", "merged")
		if wantHistory(t, dir); !slices.Contains(inputsBelow(t, dir, "merged"), key+"hidden") {
			t.Errorf("the shared inputs are %q", inputsBelow(t, dir, "merged"))
		}
	}}.try(t)
}
