package byhand

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/runner"
)

// SelfTest runs the pinned store's variant twice, on the last byte of a block
// and on the one after. It fails unless just the second is a finding.
func SelfTest(p runner.Spec) (err error) {
	p.Env = runner.WithVariables(p.Env, "ASAN_OPTIONS="+p.Getenv("ASAN_OPTIONS")+":abort_on_error=0")
	h, err := runner.OpenHost(p, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	stderr, err := h.MemoryFile("sanshift-stderr")
	if err != nil {
		return err
	}
	write := func(index uint32) judge.Verdict {
		v, _ := runSteps(&judge.Case{Store: setupOf(storeOf(h.Spec)), Final: true}, func(step judge.Step) judge.Run {
			return h.RunStandalone(step, runner.Standalone{Files: map[int]uintptr{2: stderr.Fd()}, CoverageID: runner.NoSegment, SelfTest: index})
		})
		return v
	}
	if v := write(15); v.Err != nil {
		return v.Err
	} else if v.Status != 0 {
		said, _ := io.ReadAll(io.NewSectionReader(stderr, 0, 300))
		return fmt.Errorf("does not reach main: mend what it complains of: %q", bytes.TrimSpace(said))
	}
	v := write(16)
	if v.Err == nil && h.Reporter.OfRun(v.Evidence) == nil {
		return errors.New("misses a planted overflow: build the program with the system's malloc")
	}
	return v.Err
}
