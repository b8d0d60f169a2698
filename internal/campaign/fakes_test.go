package campaign

import (
	"context"
	"errors"
	"time"

	"github.com/sanshift/sanshift/internal/campaign/fuzzers"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir"
)

// fakeRunner gives an input one edge for each of its letters. One that begins with "!" crashes.
type fakeRunner struct{}

func (fakeRunner) run(_ context.Context, input []byte, _ time.Duration) (judge.Outcome, []byte, error) {
	coverage := make([]byte, 256)
	for _, letter := range input {
		coverage[letter] = 1
	}
	if input[0] == '!' {
		return judge.Crash, coverage, nil
	}
	return judge.OK, coverage, nil
}

func (fakeRunner) inputLimit() int { return 100 }
func (fakeRunner) Close() error    { return nil }

// fakeFuzzer notes what it is given. Its instances fail so many times, and then end well.
type fakeFuzzer struct {
	fuzzers.Fuzzer
	terms          fuzzers.Terms
	home           workdir.Home
	added          []string
	runs, failures int
	isStuck        bool
}

var errFuzzer = errors.New("the fuzzer has died")

func (f *fakeFuzzer) Terms() fuzzers.Terms             { return f.terms }
func (f *fakeFuzzer) Homes() []workdir.Home            { return []workdir.Home{f.home} }
func (f *fakeFuzzer) HasFuzzed(string, time.Time) bool { return !f.isStuck }

func (f *fakeFuzzer) Add(input []byte) error {
	f.added = append(f.added, string(input))
	return nil
}

func (f *fakeFuzzer) Run(context.Context, string) error {
	f.runs++
	if f.runs <= f.failures {
		return errFuzzer
	}
	return nil
}
