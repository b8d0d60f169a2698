// Package triage groups crashes into bugs, and saves for each a small input, a
// report, and the command that repeats it. It never changes a crash.
package triage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/runner"
)

// A crash gets far longer than a fuzzer gave it: the machine may be busier now.
const minTimeout = 10 * time.Second

// Options says what to triage with.
type Options struct {
	engine.Job
	// Output is the folder for the results, and Known a file of known bugs, if any.
	Output, Known string
	// FailOn has those of the types bugs.Hang and bugs.OutOfMemory that count as crashes do.
	FailOn []string
	// HangsAfter is how long an input has to run to be a hang. Without it, the settings say.
	HangsAfter time.Duration
	// LibFuzzer has the checks that are on under that fuzzer. So has a bundle that was linked for it.
	LibFuzzer      bool
	LibFuzzerFlags []string
}

// Triage is a list of bugs in the making.
type Triage struct {
	Options
	Build bugs.Build

	// all has earlier bugs too, in the order in which they came.
	all  []*Bug
	byID map[string]*Bug
	// unrepeated are the inputs that were given as crashes, and are none now.
	unrepeated []crashFile
	engine     *engine.Engine
	known      map[string]bool
	needsFile  bool
	// copied is the file to which the bugs' copies of the bundle are linked.
	copied string
}

// Open starts the bundle, and reads the list that an earlier triage has left in the folder.
func Open(ctx context.Context, o Options) (t *Triage, err error) {
	t = &Triage{Options: o, byID: map[string]*Bug{}}
	if t.known, err = readKnown(o.Known); err != nil {
		return nil, err
	}
	b, err := bundle.Open(o.Bundle, o.Bundle)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	t.Bundle, _ = filepath.Abs(o.Bundle)
	t.Output, _ = filepath.Abs(o.Output)
	t.Build = bugs.Build{ID: b.ID(), Made: madeAt(&b.Manifest)}
	if err := t.recall(); err != nil {
		return nil, err
	}
	// Such a bundle would start to fuzz if it were given no file.
	t.needsFile = b.Engine == string(config.LibFuzzer)
	if t.needsFile || o.LibFuzzer {
		options := []string{runner.LibFuzzerOptions, b.ASanOptions, os.Getenv("ASAN_OPTIONS")}
		t.Env = append(slices.Clone(t.Env), "ASAN_OPTIONS="+strings.Join(slices.DeleteFunc(options, func(o string) bool { return o == "" }), ":"))
	}
	t.Job = t.With(map[string]string{"gate": "off", "leaks": "crash", "trace": "", "sample_every": fmt.Sprint(1 << 30), "unrepeated": filepath.Join(t.Output, "unrepeated")})
	// Most runs here crash, and would have to be confirmed by a fork anyway. An emulator's forks are too slow for the rest.
	if !b.Emulated() {
		t.Settings["reset"] = "fork"
	}
	if t.engine, err = engine.Open(ctx, t.Job, engine.Config{Wiring: runner.Wiring{Explain: true}, Thorough: true, LibFuzzerFlags: o.LibFuzzerFlags}); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(t.Output, 0o755); err != nil {
		return nil, errors.Join(fmt.Errorf("%w: choose another folder with -o", err), t.engine.Close())
	}
	if t.HangsAfter == 0 {
		t.HangsAfter = t.engine.DefaultTimeout()
	}
	return t, nil
}

// madeAt is when the last of the program and its libraries was linked.
func madeAt(m *bundle.Manifest) time.Time {
	last := m.Source.Modified
	for _, library := range m.LibrarySources {
		last = max(last, library.Modified)
	}
	return time.Unix(0, last).UTC()
}

// Close writes the lists, and ends the bundle's processes.
func (t *Triage) Close() error { return errors.Join(t.WriteLists(), t.engine.Close()) }

// Patience is how long a crash may take.
func (t *Triage) Patience() time.Duration { return max(minTimeout, t.engine.DefaultTimeout()) }

// IsKnown reports whether the file of known bugs has its own id.
func (t *Triage) IsKnown(b *Bug) bool { return t.known[b.ID] }

// Moved keeps the lists true of a file that has another path now.
func (t *Triage) Moved(from, to string) {
	if from == to {
		return
	}
	for _, b := range t.all {
		if at := slices.Index(b.Crashes, from); at >= 0 {
			b.Crashes[at] = to
		}
	}
	if at := slices.IndexFunc(t.unrepeated, func(c crashFile) bool { return c.path == from }); at >= 0 {
		t.unrepeated[at].path = to
	}
}

// Discard deletes the crash that was added last, where there are enough like it.
func (t *Triage) Discard(path string, of []*Bug) {
	hash := hashOf(path)
	if os.RemoveAll(path) != nil {
		return
	}
	_, _ = os.Remove(ReportOf(path)), os.Remove(path+".txt") // it may have neither
	t.unrepeated = slices.DeleteFunc(t.unrepeated, func(c crashFile) bool { return c.path == path })
	for _, b := range of {
		b.Crashes = slices.DeleteFunc(b.Crashes, func(crash string) bool { return crash == path })
		b.Hashes = slices.DeleteFunc(b.Hashes, func(h string) bool { return h == hash })
	}
}
