// Package triage groups crashes into bugs, and saves for each a small input, a
// report, and the command that repeats it. It never changes a crash.
package triage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/corpus"
	"github.com/sanshift/sanshift/internal/engine"
	"github.com/sanshift/sanshift/internal/judge"
	"github.com/sanshift/sanshift/internal/runner"
)

const (
	// A crash gets far longer than a fuzzer gave it: the machine may be busier now.
	minTimeout = 10 * time.Second
	// minimiseFor bounds the shrinking of one input.
	minimiseFor = 10 * time.Second
)

// Options says what to triage with.
type Options struct {
	engine.Job
	// Output is the folder for the results, and Known a file of known bugs, if any.
	Output, Known string
	// LibFuzzer has the checks that are on under that fuzzer. So has a bundle that was linked for it.
	LibFuzzer bool
}

// Triage is a list of bugs in the making.
type Triage struct {
	Options
	// Bugs are in the order of their discovery.
	Bugs []*Bug
	// Unrepeated are the inputs that were given as crashes, and are none now.
	Unrepeated []string

	engine    *engine.Engine
	known     map[string]bool
	byID      map[string]*Bug
	needsFile bool
}

// Open starts the bundle.
func Open(ctx context.Context, o Options) (t *Triage, err error) {
	t = &Triage{Options: o, Bugs: []*Bug{}, Unrepeated: []string{}, byID: map[string]*Bug{}}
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
	// Such a bundle would start to fuzz if it were given no file.
	t.needsFile = b.Engine == string(config.LibFuzzer)
	if t.needsFile || o.LibFuzzer {
		options := []string{runner.LibFuzzerOptions, b.ASanOptions, os.Getenv("ASAN_OPTIONS")}
		t.Env = append(slices.Clone(t.Env), "ASAN_OPTIONS="+strings.Join(slices.DeleteFunc(options, func(o string) bool { return o == "" }), ":"))
	}
	t.Settings = map[string]string{}
	maps.Copy(t.Settings, o.Settings)
	maps.Copy(t.Settings, map[string]string{"gate": "off", "leaks": "crash", "trace": "", "sample_every": fmt.Sprint(1 << 30), "unrepeated": filepath.Join(t.Output, "unrepeated")})
	// Most runs here crash, and would have to be confirmed by a fork anyway. An emulator's forks are too slow for the rest.
	if !b.Emulated() {
		t.Settings["reset"] = "fork"
	}
	if t.engine, err = engine.Open(ctx, t.Job, engine.Config{Wiring: runner.Wiring{Explain: true}, Thorough: true}); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(t.Output, 0o755); err != nil {
		return nil, errors.Join(fmt.Errorf("%w: choose another folder with -o", err), t.engine.Close())
	}
	return t, nil
}

// Close writes the lists, and ends the bundle's processes.
func (t *Triage) Close() error { return errors.Join(t.WriteLists(), t.engine.Close()) }

// Unknown counts the bugs that the file of known ones does not list.
func (t *Triage) Unknown() (count int) {
	for _, b := range t.Bugs {
		if !b.Known {
			count++
		}
	}
	return count
}

// Moved keeps the lists true of a file that has another path now.
func (t *Triage) Moved(from, to string) {
	if from == to {
		return
	}
	lists := [][]string{t.Unrepeated}
	for _, b := range t.Bugs {
		lists = append(lists, b.Crashes)
	}
	for _, paths := range lists {
		if at := slices.Index(paths, from); at >= 0 {
			paths[at] = to
		}
	}
}

// Discard deletes the crash that was added last, of bugs that have enough others.
func (t *Triage) Discard(path string, bugs []*Bug) {
	if os.Remove(path) != nil {
		return
	}
	_ = os.Remove(ReportOf(path)) // it may have none
	for _, b := range bugs {
		b.Crashes = b.Crashes[:len(b.Crashes)-1]
	}
}

// AddCrash is Add for an input, or the folder of a sequence, that is said to crash.
func (t *Triage) AddCrash(ctx context.Context, file corpus.File) ([]*Bug, error) {
	add := t.Add
	if info, err := os.Stat(file.Path); err == nil && info.IsDir() {
		add = t.addSequence
	}
	bugs, err := add(ctx, file)
	if bugs == nil && err == nil {
		bugs, err = t.addReported(file)
	}
	if bugs == nil && err == nil {
		t.Unrepeated = append(t.Unrepeated, file.Path)
	}
	return bugs, err
}

// Add runs an input, and returns its bugs if it crashes. The end of the context cuts only the minimising short.
func (t *Triage) Add(ctx context.Context, file corpus.File) ([]*Bug, error) {
	bugs, _, err := t.Try(ctx, file, t.Patience())
	return bugs, err
}

// Patience is how long Add lets an input run.
func (t *Triage) Patience() time.Duration { return max(minTimeout, t.engine.DefaultTimeout()) }

// Try is Add with a timeout. It also tells how long the input has run.
func (t *Triage) Try(ctx context.Context, file corpus.File, timeout time.Duration) (bugs []*Bug, ran time.Duration, err error) {
	input, err := file.Read(t.engine.InputLimit)
	if err != nil {
		return nil, 0, err
	}
	started := time.Now()
	crash, err := t.engine.Run(context.WithoutCancel(ctx), input, timeout)
	if err != nil || crash.Outcome != judge.Crash {
		return nil, crash.Took, err
	}
	took := time.Since(started)
	bugs = t.bugsOf(crash, file.Path)
	for _, b := range bugs {
		if err == nil && (len(b.Crashes) == 1 || b.isSequence || b.IsUnrepeated || len(input) < b.InputBytes) {
			b.IsUnrepeated = false
			err = t.shrink(ctx, b, input, crash, 50*time.Millisecond+5*took)
		}
	}
	return bugs, crash.Took, err
}

// bugsOf adds a crash to its bugs, which may be new.
func (t *Triage) bugsOf(crash engine.Result, path string) (bugs []*Bug) {
	for _, b := range identify(crash) {
		if earlier := t.byID[b.ID]; earlier != nil {
			b = earlier
		} else {
			b.Known, b.Report = t.known[b.ID], filepath.Join(t.Output, b.ID, "report.txt")
			t.Bugs, t.byID[b.ID] = append(t.Bugs, b), b
		}
		b.Crashes, bugs = append(b.Crashes, path), append(bugs, b)
	}
	return bugs
}

// shrink saves the smallest input that it can make of one that shows the bug.
func (t *Triage) shrink(ctx context.Context, b *Bug, input []byte, crash engine.Result, timeout time.Duration) (err error) {
	shows := func(candidate []byte) bool {
		var r engine.Result
		if r, err = t.engine.Run(context.WithoutCancel(ctx), candidate, timeout); err != nil || r.Outcome != judge.Crash || withID(identify(r), b.ID) == nil {
			return false
		}
		crash = r
		return true
	}
	// An earlier triage into this folder may have done the work.
	if earlier, readErr := os.ReadFile(filepath.Join(t.Output, b.ID, t.FileName())); readErr == nil && len(earlier) < len(input) && shows(earlier) {
		input = earlier
	}
	deadline := time.Now().Add(minimiseFor)
	input = minimise(input, shows, func() bool { return err == nil && ctx.Err() == nil && time.Now().Before(deadline) })
	return errors.Join(err, t.save(b, input, crash))
}
