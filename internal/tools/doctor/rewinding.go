package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/replay"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

const (
	trialRuns = 20
	trialTime = 3 * time.Second
)

// withInput has the checks that run the program itself.
func withInput(ctx context.Context, job engine.Job, sample *corpus.File) []Check {
	var input []byte
	var samples []corpus.File
	if sample != nil {
		var err error
		if input, err = sample.Read(replay.InputLimit(job)); err != nil {
			return []Check{{Problem, "input", err.Error()}}
		}
		samples = append(samples, *sample)
	}
	checks := []Check{rewound(ctx, job, input)}
	// With no arguments and no input, the user has only asked about the bundle.
	if len(job.Args) > 0 || sample != nil {
		if _, err := replay.Probe(ctx, job, samples); errors.Is(err, replay.ErrUnread) {
			checks = append(checks, Check{Problem, "input", strings.ReplaceAll(err.Error(), "\n", "; ")})
		}
	}
	return checks
}

// rewound runs one input a few times, and tells whether its process is used again.
func rewound(ctx context.Context, job engine.Job, input []byte) Check {
	apart, err := os.MkdirTemp("", "sanshift-")
	if err != nil {
		return Check{Problem, "rewinding", fmt.Sprintf("%v: set TMPDIR to a writable folder", err)}
	}
	settings := map[string]string{"trace": "", "unrepeated": apart}
	maps.Copy(settings, job.Settings)
	// The other checks have said what there is to warn of.
	job.Settings, job.Warn = settings, func(string) {}
	defer os.Remove(apart) // unless an input has been saved there
	check, err := tryRewinding(ctx, job, input)
	if err != nil {
		return Check{Note, "rewinding", "cannot be tried: " + err.Error()}
	}
	if len(job.Args) == 0 && len(input) == 0 {
		check.Text += " (with no arguments and an empty input: add --input FILE and -- ARGUMENTS to try your own)"
	}
	return check
}

func tryRewinding(ctx context.Context, job engine.Job, input []byte) (c Check, err error) {
	e, err := engine.Open(ctx, job, engine.Config{Wiring: runner.Wiring{InputLimit: max(len(input), 1)}})
	if err != nil {
		return c, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	for i, started := 0, time.Now(); i < trialRuns && time.Since(started) < trialTime; i++ {
		r, err := e.Run(ctx, input, e.DefaultTimeout())
		if err != nil {
			return c, err
		}
		if r.Outcome != judge.OK {
			return Check{Note, "rewinding", "cannot be tried, because the program crashes, hangs or runs out of memory"}, nil
		}
	}
	r := e.Rewinding()
	if r.IsPoor() {
		return Check{Note, "rewinding", r.String()}, nil
	}
	return Check{OK, "rewinding", r.String()}, nil
}
