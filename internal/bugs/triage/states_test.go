package triage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

const overflow, other = "0000000a", "0000000b"

// fakeProgram maps a word to what an input that holds it shows: a bug's id, "hang" or "unsteady".
type fakeProgram map[string]string

func (fakeProgram) Read(f corpus.File) ([]byte, error) { return f.Read(100) }

func (p fakeProgram) Run(e bugs.Evidence, _ time.Duration) (Observation, error) {
	for word, shows := range p {
		switch {
		case !bytes.Contains(e.Inputs[0], []byte(word)):
		case shows == "hang":
			return Observation{Outcome: judge.Timeout}, nil
		case shows == "unsteady":
			return Observation{Outcome: judge.OK, IsUnsteady: true}, nil
		default:
			r := bugs.Bug{ID: shows}
			r.Type, r.Target = "heap-buffer-overflow", &target.Target{}
			return Observation{Outcome: judge.Crash, Bugs: []bugs.Bug{r}, Report: func(string) string { return "report of " + shows + "\n" }}, nil
		}
	}
	return Observation{Outcome: judge.OK}, nil
}

func (p fakeProgram) Stall(input []byte, limit time.Duration) (Observation, error) {
	return p.Run(single(input), limit)
}

func (fakeProgram) Reported(string) Observation { return Observation{} }

func (fakeProgram) Command(_ *bugs.Bug, bundle, input string, _ bool) string {
	return bundle + " " + input
}

// history is one list, which several builds triage in turn.
type history struct {
	*testing.T
	dir      string
	warnings []string
}

func (h *history) must(errs ...error) {
	h.Helper()
	if err := errors.Join(errs...); err != nil {
		h.Fatal(err)
	}
}

func (h *history) file(name, content string) corpus.File {
	path := filepath.Join(h.dir, name)
	h.must(os.WriteFile(path, []byte(content), 0o644))
	return corpus.File{Path: path}
}

func (h *history) open(build string, p fakeProgram, change func(*Subject)) *Triage {
	t, err := Open(Options{Folder: workdir.ListFolder(filepath.Join(h.dir, "bugs")), Warn: func(w string) { h.warnings = append(h.warnings, w) }})
	h.must(err)
	s := Subject{Build: bugs.Build{ID: build}, Checks: bugs.ChecksInUse{Origin: bugs.NeedsSource}, InputName: "input"}
	s.Checks.Target = target.New(target.Program{}, nil, "") // arguments that are not known would differ from none
	s.Command.Bundle = h.file("prog.fuzz", build).Path
	if change != nil {
		change(&s)
	}
	t.Attach(p, s)
	return t
}

// triage does what the command does, and returns the list as it is then on the disk.
func (h *history) triage(build string, p fakeProgram, change func(*Subject), crashes ...string) List {
	t := h.open(build, p, change)
	for i, crash := range crashes {
		_, err := t.Add(h.file(fmt.Sprint("crash", i), crash), workdir.Crash)
		h.must(err)
	}
	h.must(t.Recheck(h.Context()), t.Minimise(h.Context()), t.Close())
	list, err := ReadList(t.folder)
	h.must(err)
	return list
}

func (h *history) overflow(list List) (b *Listed, input string) {
	h.Helper()
	for _, b := range list.All() {
		if b.ID == overflow {
			content, err := os.ReadFile(b.Input)
			h.must(err)
			return b, string(content)
		}
	}
	h.Fatal("it is not listed")
	return nil, ""
}

func withOverflow(t *testing.T) *history {
	h := &history{T: t, dir: t.TempDir()}
	h.triage("first", fakeProgram{"boom": overflow}, nil, "a boom here")
	return h
}

func TestABugIsNewThenOpenThenFixedThenRegressed(t *testing.T) {
	h, buggy := &history{T: t, dir: t.TempDir()}, fakeProgram{"boom": overflow}
	for _, step := range []struct {
		build   string
		program fakeProgram
		crashes []string
		want    bugs.State
	}{
		{"first", buggy, []string{"a boom here", "boom again", "harmless"}, bugs.New},
		{"second", buggy, nil, bugs.Open},
		{"third", nil, []string{"a boom here"}, bugs.Fixed},
		{"fourth", buggy, nil, bugs.Regressed},
	} {
		list := h.triage(step.build, step.program, nil, step.crashes...)
		b, input := h.overflow(list)
		if b.State != step.want || input != "boom" || len(list.All()) != 1 || strings.Contains(b.Input, "/fixed/") != (step.want == bugs.Fixed) {
			t.Errorf("in the %s build: got %s, with %q in %s", step.build, b.State, input, b.Input)
		}
	}
}

func TestABugThatIsMerelyAbsentIsNotFixed(t *testing.T) {
	for doubt, c := range map[string]struct {
		build   string
		program fakeProgram
		change  func(*Subject)
	}{
		"this build has shown it":  {"first", nil, nil},
		"now shows " + other:       {"second", fakeProgram{"boom": other}, nil},
		"does not always end well": {"second", fakeProgram{"boom": "unsteady"}, nil},
		"end well":                 {"second", fakeProgram{"boom": "hang"}, nil},
		"another command":          {"second", nil, func(s *Subject) { s.Checks.Target.Args = []string{"--other"} }},
		"its check is off":         {"second", nil, func(s *Subject) { s.Checks.Origin = bugs.NeedsBinary }},
		"redzone=16":               {"second", nil, func(s *Subject) { s.Checks.Options = []string{"redzone=16"} }},
		"no longer checked":        {"second", nil, func(s *Subject) { s.Checks.ChecksNothing = true }},
	} {
		t.Run(doubt, func(t *testing.T) {
			h := withOverflow(t)
			list := h.triage(c.build, c.program, c.change)
			if b, input := h.overflow(list); len(list.Fixed) > 0 || !strings.Contains(b.Doubt, doubt) || input != "boom" {
				t.Errorf("got %s because %q, with the input %q", b.State, b.Doubt, input)
			}
		})
	}
}

func TestAReproducerIsReplacedOnlyByOneThatWorks(t *testing.T) {
	for want, c := range map[string]struct {
		program fakeProgram
		theirs  string
	}{
		"boom": {fakeProgram{"boom": overflow}, "x"},
		"bang": {fakeProgram{"bang": overflow}, "bang"},
	} {
		h := withOverflow(t)
		triage := h.open("second", c.program, nil)
		_, err := triage.Adopt(bugs.SharedBug{Bug: bugs.Bug{ID: overflow}, Evidence: single([]byte(c.theirs))})
		h.must(err, triage.Close())
		if b, input := h.overflow(triage.List()); input != want || b.State != bugs.Open {
			t.Errorf("got %s with %q, want %q", b.State, input, want)
		}
	}
}

func TestOneBadFileStopsNothing(t *testing.T) {
	h := &history{T: t, dir: t.TempDir()}
	list := h.triage("first", fakeProgram{"boom": overflow}, nil, strings.Repeat("large", 50), "boom")
	if len(list.Bugs) != 1 || len(h.warnings) != 1 || !strings.Contains(h.warnings[0], "crash0") {
		t.Errorf("got %d bugs, and %q", len(list.Bugs), h.warnings)
	}
}

func TestADamagedListIsMadeAgainFromItsFolders(t *testing.T) {
	h := withOverflow(t)
	h.file("bugs/bugs.json", `{"version": 1, "bugs": [{"id"`)
	if _, input := h.overflow(h.triage("first", fakeProgram{"boom": overflow}, nil)); input != "boom" || len(h.warnings) != 1 {
		t.Errorf("got %q, and %q", input, h.warnings)
	}
}

// slowProgram takes a millisecond for each run, and then calls a function.
type slowProgram struct {
	fakeProgram
	afterRun func()
}

func (p slowProgram) Run(e bugs.Evidence, limit time.Duration) (Observation, error) {
	time.Sleep(time.Millisecond)
	defer p.afterRun()
	return p.fakeProgram.Run(e, limit)
}

func TestMinimisingPausesAndKeepsWhatItHasGained(t *testing.T) {
	const crash = "a long way before the boom, and a long way after it"
	for _, isInterrupted := range []bool{false, true} {
		h, buggy, runs := &history{T: t, dir: t.TempDir()}, fakeProgram{"boom": overflow}, 0
		triage := h.open("first", buggy, nil)
		_, err := triage.Add(h.file("crash", crash), workdir.Crash)
		h.must(err)
		ctx, interrupt := context.WithCancel(t.Context())
		triage.program = slowProgram{buggy, func() {
			if runs++; runs == 5 && isInterrupted {
				interrupt()
			}
		}}
		calls := 0
		for hasSaved := false; !hasSaved; calls++ {
			hasSaved, err = triage.MinimiseFor(ctx, time.Millisecond)
			h.must(err)
		}
		interrupt()
		b, input := h.overflow(triage.List())
		if calls < runs || b.IsMinimised == isInterrupted || (input == "boom") == isInterrupted || len(input) >= len(crash) {
			t.Errorf("interrupted %v: got %q by %d runs in %d calls, and %+v", isInterrupted, input, runs, calls, b)
		}
		h.must(triage.Close())
	}
}
