package byhand

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// Replay runs the files of a folder in the order of their names, all in one
// loop of a harness, and logs what is found. It returns the status that this process should end with.
func Replay(ctx context.Context, job engine.Job, folder string) (status unix.WaitStatus, err error) {
	inputs, err := corpus.Sequence(folder)
	if err != nil {
		return 0, fmt.Errorf("%w: set %s to the folder of a saved sequence", err, config.ReplayVariable)
	}
	c := engine.Config{Wiring: runner.Wiring{Stdout: os.Stdout, Stderr: os.Stderr, Explain: true}, Log: true}
	for _, input := range inputs {
		c.InputLimit = max(c.InputLimit, len(input))
	}
	e, err := engine.Open(ctx, job, c)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	r, err := e.Replay(ctx, inputs, e.DefaultTimeout())
	switch {
	case err != nil:
		return 0, err
	case r.Report != nil:
		return findingStatus(e.Spec), nil
	case r.Outcome == judge.Timeout:
		return 0, errors.New("an input of the sequence hangs: raise SANSHIFT_TIMEOUT_MS")
	default:
		return r.Status, nil
	}
}
