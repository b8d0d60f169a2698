package campaign

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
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
	isKept := regexp.MustCompile(`(^|/)(queue|_resume|\.spare-queue|shrunk|crashes[^/]*)/[^./][^/]*$`)
	for path, content := range kit.FilesBelow(t, dir) {
		if isKept.MatchString(path) && content != "" && filepath.Base(path) != "README.txt" {
			kept = append(kept, content)
		}
	}
	return kept
}

// sampleSize bounds the writes at which `make test` stops one command.
const sampleSize = 25

func (c interrupted) try(t *testing.T) {
	interrupter := kit.MakeOnce(t, "interrupter", `go build -o "$OUT" ../interrupter`)
	stop := func(t *testing.T, flags ...string) (string, kit.Outcome) {
		dir := t.TempDir()
		// The bundles in the bugs' folders are only ever replaced, so they need no copy.
		kit.Shell(t, c.original, `find . -name '*.fuzz' -exec cp -l --parents -t `+dir+` {} +; cp -an . `+dir)
		return dir, kit.Run(t, dir, slices.Concat([]string{interrupter, "-below", filepath.Join(dir, c.below)}, flags, []string{"--"}, c.argv)...)
	}
	_, whole := stop(t)
	points, before := strings.Split(strings.TrimSpace(whole.Stdout), "\n"), keptIn(t, c.original)
	var tried, reached atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d writes; %d of %d interruptions were reached", len(points), reached.Load(), tried.Load())
		// Statistics and heartbeats are written by the clock, so a first run on a busy machine has more than the later ones.
		if len(points) < 10 || reached.Load() < tried.Load()/2 {
			t.Errorf("too few: %v", whole)
		}
	})
	for i, point := range points {
		if !kit.Thorough && i%(1+len(points)/sampleSize) != 0 {
			continue
		}
		for _, how := range []string{"-full=false", "-full=true"} {
			if how == "-full=true" && strings.HasPrefix(point, "remove") {
				continue // that needs no room
			}
			t.Run(fmt.Sprint(i, how), func(t *testing.T) {
				t.Parallel()
				dir, first := stop(t, "-at", point, how)
				tried.Add(1)
				if first.Status == 0 {
					reached.Add(1)
				}
				want := slices.Concat(before, keptIn(t, dir))
				again := kit.Run(t, dir, c.argv...)
				kept := keptIn(t, dir)
				if at := slices.IndexFunc(want, func(input string) bool { return !slices.Contains(kept, input) }); at >= 0 {
					t.Errorf("%q is lost", want[at])
				}
				if again.Status.ExitStatus() != c.status {
					t.Errorf("the second run has failed")
				} else {
					c.verify(t, dir)
				}
				if t.Failed() {
					t.Logf("at %q: %s\nand then: %v", point, first.Stderr, again)
				}
			})
		}
	}
}

// withHistory makes a campaign that has much to do with the build that fixes amber. Only its folder is left of birch, and cedar has not been triaged.
func withHistory(t *testing.T, flags ...string) string {
	dir := t.TempDir()
	for i, word := range []string{"hidden", "amber", "birch"} {
		kit.Write(t, dir, fmt.Sprint("seeds/", i), kit.Key+word)
	}
	kit.WantWords(t, kit.Run(t, dir, kit.FuzzLine(hardSecrets(t, "-DOLD"), append(flags, "-s", "1", "-E", "1")...)...), 3)
	kit.Shell(t, dir, "rm seeds/1 seeds/2")
	kit.Write(t, dir, "seeds/new", "junk")
	kit.Write(t, dir, "out/main/crashes/id:000000,sig:06", kit.Key+"cedar")
	return dir
}

func wantHistory(t *testing.T, dir string) {
	list := kit.ListIn(t, dir, "out/bugs")
	if kit.TopsOf(list.Bugs) != "birch cedar" || kit.TopsOf(list.Fixed) != "amber" {
		t.Fatal(kit.Read(t, dir, "out/bugs/bugs.txt"))
	}
	for _, b := range kit.AllOf(list) {
		if input := kit.Read(t, b.Input); input != kit.Key+b.Frames[0].Function || !strings.Contains(kit.Read(t, b.Report), "in "+b.Frames[0].Function) {
			t.Errorf("%s has the input %q, and the report\n%s", b.ID, input, kit.Read(t, b.Report))
		}
	}
}

func TestAnInterruptedNewCampaignBegins(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/good", kit.Key+"hidden")
	kit.Write(t, dir, "seeds/bad", kit.Key+"birch")
	interrupted{dir, "out", kit.FuzzLine(hardSecrets(t, "-DOLD"), "-s", "1", "-E", "1"), 3, func(t *testing.T, dir string) {
		if kit.TopsOf(kit.ListedBugs(t, dir, "out/bugs")) != "birch" || !slices.Contains(savedInputs(t, dir, "out/main/queue"), kit.Key+"hidden") {
			t.Error(kit.Read(t, dir, "out/bugs/bugs.txt"), savedInputs(t, dir, "out/main/queue"))
		}
	}}.try(t)
}

func TestAnInterruptedResumeLosesNothing(t *testing.T) {
	t.Parallel()
	dir := withHistory(t)
	kit.Write(t, dir, "out/main/queue/id:000009,src:000000", "found long ago")
	interrupted{dir, "out", kit.FuzzLine(hardSecrets(t, "-DFIXED"), "-s", "1", "-E", "1"), 3, func(t *testing.T, dir string) {
		wantHistory(t, dir)
		if !slices.Contains(savedInputs(t, dir, "out/main/queue"), "found long ago") {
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
	want := tuplesOf(t, kit.Counts(t), filepath.Join(dir, "out/main/queue"))
	interrupted{dir, "out", []string{"sanshift", "corpus", "shrink", "out"}, 0, func(t *testing.T, dir string) {
		queue := filepath.Join(dir, "out/main/queue")
		names := kit.FilesNamed(t, queue, "id*")
		if got := tuplesOf(t, kit.Counts(t), queue); !slices.Equal(got, want) || !strings.Contains(names[len(names)-1], fmt.Sprintf("/id:%06d", len(names)-1)) {
			t.Errorf("%q cover %v, and not %v", names, got, want)
		}
	}}.try(t)
}

func TestAnInterruptedSyncLosesNothing(t *testing.T) {
	t.Parallel()
	dir := withHistory(t)
	interrupted{dir, "shared", kit.FuzzLine(hardSecrets(t, "-DFIXED"), "-s", "1", "-E", "1", "--sync", "shared", "--sync-every", "1s"), 3, func(t *testing.T, dir string) {
		if got := (kit.Sharing{T: t, Dir: dir, URL: "shared"}).Status(); kit.TopsOf(got.Bugs) != "birch cedar" || kit.TopsOf(got.Fixed) != "amber" {
			t.Errorf("got %+v", got)
		}
		kit.Succeed(t, dir, "sanshift", "corpus", "merge", hardSecrets(t, "-DFIXED"), "shared", "-o", "merged")
		wantHistory(t, dir)
		if !slices.Contains(kit.InputsBelow(t, dir, "merged"), kit.Key+"hidden") {
			t.Errorf("the shared inputs are %q", kit.InputsBelow(t, dir, "merged"))
		}
	}}.try(t)
}
