package workdir

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sanshift/sanshift/internal/bundle/target"
)

func init() { _ = flag.Set("rapid.seed", "1") } // rapid has defined the flag by now

type tester interface {
	Helper()
	Fatal(...any)
}

func must(t tester, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// lay writes files, each given as "PATH=CONTENT".
func lay(t tester, dir string, files ...string) {
	t.Helper()
	for _, file := range files {
		name, content, _ := strings.Cut(file, "=")
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	}
}

func contentsOf(folder string) (contents []string) {
	for _, file := range filesIn(folder) {
		content, _ := os.ReadFile(file.Path)
		contents = append(contents, string(content))
	}
	return slices.Compact(slices.Sorted(slices.Values(contents)))
}

// wantResumable holds a home against what afl-fuzz does with it.
func wantResumable(t *rapid.T, h Home) {
	stats, _ := os.ReadFile(h.path(statsName))
	crashes, _ := os.ReadDir(h.Folder(Crash))
	if exists(h.path(resumingName)) || !wholeStats.Match(stats) || len(crashes) > 0 || foreignEntries(h.Queue()) != nil {
		t.Fatalf("afl-fuzz would wipe or refuse it: %q, %v, %q", stats, crashes, foreignEntries(h.Queue()))
	}
	for i, file := range filesIn(h.Queue()) {
		if numberOf(file.Path) != i {
			t.Fatalf("%s comes in place %d", file.Path, i)
		}
	}
}

func TestRepairKeepsEveryInputAndCrash(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		must(t, err)
		h, want := Campaign(dir).Home(MainInstance), map[string]bool{"seed": true}
		lay(t, string(h), "crashes/id:000000=crash", "crashes"+time.Now().Format(".2006-01-02-15:04:05")+"/id:000000=older")
		places := []string{"queue/id:00000%d", "queue/id:00000%d,src:1", "_resume/id:00000%d", "queue/mine%d", "queue/folder/%d", "_resume/mine%d"}
		for i := range rapid.IntRange(0, 8).Draw(t, "inputs") {
			for _, place := range rapid.SliceOfN(rapid.SampledFrom(places), 1, 3).Draw(t, "places") {
				lay(t, string(h), fmt.Sprintf(place+"=input %[1]d", i))
			}
			want[fmt.Sprint("input ", i)] = true
		}
		leftovers := []string{"fuzzer_stats=", "fuzzer_stats=start_time        : 1\nlast_up", "queue/.state/auto_extras/auto_0=a", "_resume/.state/x=", "queue/.half=", "fastresume.bin=x"}
		lay(t, string(h), rapid.SliceOf(rapid.SampledFrom(leftovers)).Draw(t, "leftovers")...)
		began := time.Now().Add(-time.Second)
		for range 2 {
			must(t, h.Repair([]byte("seed")))
			wantResumable(t, h)
		}
		if got := contentsOf(h.Queue()); !slices.Equal(got, slices.Sorted(maps.Keys(want))) || len(Campaign(dir).Artifacts()) != 2 || h.HasFuzzedSince(began) {
			t.Fatalf("got %q, and %v", got, Campaign(dir).Artifacts())
		}
	})
}

func TestShrinkingIsUndoneUnderEitherFuzzer(t *testing.T) {
	for _, files := range [][]string{
		{"main/plot_data=", "main/queue/id:000000=a", "main/queue/id:000001=b", "main/queue/id:000002=c", "other/plot_data=", "other/.synced/main=3"},
		{"libfuzzer/.campaign=", "libfuzzer/queue/1=a", "libfuzzer/queue/2=b", "libfuzzer/queue/3=c"},
	} {
		c := Campaign(t.TempDir())
		lay(t, string(c), files...)
		h := c.Homes()[0]
		for range 2 {
			must(t, h.Shrink(h.Inputs()[:1]))
		}
		if left := h.Inputs(); len(left) != 1 || numberOf(left[0].Path) > 0 || exists(c.path("other/.synced/main")) {
			t.Errorf("got %v", left)
		}
		if count, err := h.Unshrink(); count != 2 || err != nil || !slices.Equal(contentsOf(h.Queue()), []string{"a", "b", "c"}) || exists(h.Shrunk()) {
			t.Errorf("got %d, %v and %q", count, err, contentsOf(h.Queue()))
		}
	}
}

func TestACutOffArtifactReplacesNoWholeOne(t *testing.T) {
	h := Campaign(t.TempDir()).LibFuzzerHome()
	lay(t, string(h), "queue/aa=queued", ".main/crash-aa=que", "crashes/crash-bb=earlier", ".secondary3/crash-bb=", ".main/oom-cc=big", ".main/slow-unit-dd=slow", "queue/dd=slow")
	must(t, h.ReadyForLibFuzzer())
	for folder, want := range map[string]string{h.Folder(Crash): "earlier queued", h.Folder(OutOfMemory): "big", h.Folder(Hang): "slow", h.Queue(): "slow"} {
		if got := strings.Join(contentsOf(folder), " "); got != want {
			t.Errorf("%s has %q", folder, got)
		}
	}
}

func TestOnlyOurOwnArtifactsAreDiscarded(t *testing.T) {
	c := Campaign(t.TempDir())
	lay(t, string(c), "main/plot_data=", "main/crashes/id:000001,sig:06=", "main/crashes/from-a-customer=mine", "main/unrepeated/0123456789abcdef,late=", "main/reports/0123456789abcdef,late=")
	for _, a := range c.Artifacts() {
		a.Discard()
	}
	if got := filesIn(string(c)); len(got) != 2 || !strings.HasSuffix(got[0].Path, "customer") {
		t.Errorf("got %v", got)
	}
}

func TestAFolderHasOneOwnerAndRemembers(t *testing.T) {
	dir := t.TempDir()
	c := Campaign(dir + "/out")
	o, err := c.Own()
	must(t, err)
	if _, err := c.Own(); !errors.Is(err, ErrInUse) {
		t.Error(err)
	}
	o.Record.Command = &target.Command{Target: target.New(target.Program{Name: "prog"}, nil, "tcp:80"), Bundle: c.Bundle("prog")}
	must(t, o.Claim(c.Status()), o.NoteShared("/shared"))
	lay(t, string(c), "status.json=ours", "main.log=mine")
	o.Release()

	c = Campaign(dir + "/moved")
	must(t, os.Rename(dir+"/out", string(c)))
	o, err = c.Own()
	must(t, err, o.Claim(c.Status()))
	defer o.Release()
	if r := o.Record; r.Command.Bundle != c.Bundle("prog") || r.Command.Args == nil || *r.Command.Socket != "tcp:80" || len(r.Shared) != 1 || o.Claim(c.Log(MainInstance)) == nil {
		t.Errorf("got %+v", r)
	}
	for text, want := range map[string]string{`{"version": 2}`: "update sanshift", "{": "is damaged"} {
		lay(t, string(c), "sanshift-command.json="+text)
		if _, err := c.ReadRecord(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestAFolderWithoutARecordGivesWhatItCan(t *testing.T) {
	c := Campaign(t.TempDir())
	command := `ASAN_OPTIONS=detect_leaks=1 SANSHIFT_SOCKET=udp:53 '/a b/prog.fuzz' '-c x' --in=/out/bugs/0000000a/input.png,raw`
	lay(t, string(c), "seeds/queue/id:000000,0123456789abcdef=", "bugs/0000000a/prog.fuzz=", "bugs/0000000a/report.txt=",
		fmt.Sprintf(`bugs/bugs.json={"version": 1, "bugs": [{"id": "0000000a", "input": "/out/bugs/0000000a/input.png", "command": %q}]}`, command))
	r, err := c.ReadRecord()
	must(t, err)
	if got := fmt.Sprintf("%s %s %q %s %s", r.Command.Program, r.Command.Bundle, r.Command.Args, *r.Command.Socket, r.Command.ASanOptions); got != `prog /a b/prog.fuzz ["-c x" "--in=@@.png,raw"] udp:53 detect_leaks=1` || r.IsByHand {
		t.Error(got)
	}

	byHand := t.TempDir()
	lay(t, byHand, "default/plot_data=", "default/cmdline=/bin/prog\n-q\n@@\n")
	if r, err := RecordOf(byHand); err != nil || !r.IsByHand || !slices.Equal(r.Command.Args, []string{"-q", "@@"}) || r.Command.Socket != nil {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestAListIsNotWrittenOverTheUsersFiles(t *testing.T) {
	const text, json, sarif = "bugs.txt=" + ListHeading + "1", `bugs.json={"version": 1, "bugs": []}`, `bugs.sarif={"name": "sanshift"}`
	for isOurs, folders := range map[bool][][]string{
		true:  {{}, {json}, {json, sarif}, {json, sarif, text}, {"bugs.json={", sarif, text}, {"bugs.json=", "bugs.txt="}},
		false: {{text}, {"bugs.txt=todo", json}, {`bugs.json={"version": 3}`}, {"bugs.sarif={}", json, text}},
	} {
		for _, files := range folders {
			dir := t.TempDir()
			lay(t, dir, files...)
			lock, err := ListFolder(dir).Own()
			lock.Release()
			if (err == nil) != isOurs {
				t.Errorf("%q: got %v", files, err)
			}
		}
	}
}

func TestRefilingABugDeletesNothingInItsWay(t *testing.T) {
	l := ListFolder(t.TempDir())
	lay(t, string(l), "0000000a/report.txt=report", "0000000a/input=input", "fixed/0000000a/notes=mine")
	must(t, l.Bug("0000000a").Refile(true))
	inputs, _, err := l.Bug("0000000a").ReadInputs("input")
	if got := contentsOf(l.path(fixedName)); err != nil || string(inputs[0]) != "input" || !slices.Equal(got, []string{"input", "mine", "report"}) {
		t.Errorf("got %q, %v", got, err)
	}
}
