package campaign

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/text/shell"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

const (
	probedSeeds = 8
	// shownStderr is how many bytes of the program's own words are shown.
	shownStderr = 2000
	// flatAfter is how long a campaign may go without a second path before the user is told.
	flatAfter = time.Minute
)

// probe is what a few runs before the campaign have shown.
type probe struct {
	read, pathChanges bool
	// ending and stderr are those of the first seed.
	ending, stderr string
}

// probeProgram fails if fuzzing the program would test nothing.
func (c *campaign) probeProgram(ctx context.Context, seeds []corpus.File) (err error) {
	if c.probe, err = c.runProbe(ctx, seeds[:min(len(seeds), probedSeeds)]); ctx.Err() != nil {
		return nil //nolint:nilerr // the user has stopped the campaign
	}
	if err == nil && (c.probe.read || c.probe.pathChanges) {
		return nil
	}
	if c.showStderr(); err != nil {
		return err
	}
	if c.TakesFile() {
		return fmt.Errorf("the program %s without reading its input, so nothing would be tested: check its arguments and the files that it needs, or leave out @@ if it reads stdin", c.probe.ending)
	}
	return fmt.Errorf("the program %s without reading its stdin, so nothing would be tested: add `-- @@` if it takes a file, or check its arguments and the files that it needs", c.probe.ending)
}

// aside is the job for a few runs before the campaign, whose own will give the same warnings.
func (c *campaign) aside(settings map[string]string) engine.Job {
	job := c.With(settings).With(map[string]string{"trace": "", "unrepeated": filepath.Join(c.bugsFolder(), saved.UnrepeatedName)})
	job.Warn = func(string) {}
	return job
}

func (c *campaign) runProbe(ctx context.Context, seeds []corpus.File) (p probe, err error) {
	stderr, err := os.CreateTemp(c.Scratch, "stderr")
	if err != nil {
		return p, err
	}
	defer os.Remove(stderr.Name())
	defer stderr.Close()
	job := c.aside(map[string]string{"reset": "fork", "gate": "off", "sample_every": fmt.Sprint(1 << 30)})
	job.Env = append(slices.Clone(job.Env), "LSAN_OPTIONS=detect_leaks=0") // a leak is no sign that the input was read
	e, err := engine.Open(ctx, job, engine.Config{Wiring: runner.Wiring{Stderr: stderr, InputLimit: maxSeed}})
	if err != nil {
		return probe{stderr: readStart(stderr)}, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	mayHaveRead, paths := e.WatchReading(), map[uint64]bool{}
	for _, seed := range seeds {
		input, err := seed.Read(maxSeed)
		if err != nil {
			return p, err
		}
		r, err := e.Run(ctx, input, e.DefaultTimeout())
		if err != nil {
			return p, err
		}
		if paths[xxh3.Hash(e.Coverage)] = true; p.ending == "" {
			p.ending, p.stderr = endingOf(r), readStart(stderr)
		}
		// A crash is a finding in any case, and a program that hangs may not have got as far as reading.
		p.read = p.read || r.Outcome != judge.OK
	}
	p.read, p.pathChanges = p.read || mayHaveRead(), len(paths) > 1
	return p, nil
}

func endingOf(r engine.Result) string {
	if r.Outcome == judge.OK {
		return fmt.Sprint("exits with status ", r.Status.ExitStatus())
	}
	return "does not exit normally"
}

func readStart(file *os.File) string {
	text, _ := io.ReadAll(io.NewSectionReader(file, 0, shownStderr))
	return string(bytes.TrimSpace(text))
}

func (c *campaign) showStderr() {
	for line := range strings.Lines(c.probe.stderr) {
		c.Tell("the program says: " + shell.Printable(strings.TrimRight(line, "\r\n")))
	}
}

// warnIfFlat tells, once, of a campaign in which every input has taken the same path.
func (c *campaign) warnIfFlat() {
	if c.probe.pathChanges || c.toldFlat || len(c.triaged) > 0 {
		return
	}
	c.toldFlat = true
	if c.fuzzer.hasNewPath() || c.hangs() > 0 {
		return
	}
	c.showStderr()
	c.Warn(fmt.Sprintf("no input has changed the program's path (it %s): check its arguments, the files that it needs and the seeds", c.probe.ending))
}
