package afl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/reporter"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/web/monitor"
)

// freeOutOfMemory is how many inputs that run out of memory are all saved. After them, only one for each path is.
const freeOutOfMemory = 100

var (
	tooLate     = engine.Label{Word: "late", Clause: "crashed after the fuzzer's timeout"}
	cutShort    = engine.Label{Word: "cut-short", Clause: "was cut short, because something other than the fuzzer killed the process that it watches for a timeout"}
	hungAgain   = engine.Label{Word: "hung-again", Clause: "hung in a second run, too late for the fuzzer to count a timeout"}
	outOfMemory = engine.Label{Word: "out-of-memory", Clause: "ran out of memory"}
)

// conversation answers a fuzzer's requests.
type conversation struct {
	engine *engine.Engine
	clock  fuzzerClock
	// fetch, if set, returns each input, which the fuzzer has put in a file.
	fetch func() ([]byte, error)
	// timeoutStatus is what the fuzzer is told of a run that it has cut short.
	timeoutStatus unix.WaitStatus
	// count, if set, is told the executions so far, a few times a second.
	count   *os.File
	counted time.Time
	// monitor, if set, is told as well.
	monitor *monitor.Monitor
	// unsettled is the last input, if the fuzzer's timeout may have run out before it got our answer. The next request says whether
	// it did.
	unsettled *unsettled
	// crashed says that the last status was a crash's. A fuzzer keeps that for as long as it gets answers by the futex.
	crashed bool

	outOfMemory      int
	outOfMemoryPaths map[uint64]bool
}

type unsettled struct {
	engine.Result
	input, coverage []byte
	saved           bool
}

// converse goes on until the fuzzer goes away, or the context ends.
func (c *conversation) converse(ctx context.Context, h hello) error {
	defer c.clock.decoy.stop()
	defer c.clock.futex.release()
	defer context.AfterFunc(ctx, c.clock.futex.release)()
	sharedInput, err := h.send(ctx, c.clock.requests)
	if sharedInput {
		c.fetch = nil
	}
	for err == nil && !c.clock.gone {
		err = c.serveSome(ctx)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, unix.EPIPE) || ctx.Err() != nil {
		return nil
	}
	return err
}

func (c *conversation) serveSome(ctx context.Context) error {
	if err := c.clock.ensureDecoy(); err != nil {
		return err
	}
	c.tellProgress(runner.Usage{})
	if b := c.clock.futex; c.leaseIsDue() && (b == nil || (b.isActive() && !b.ended())) {
		return c.lend(ctx, c.engine.UntilDue())
	}
	timedOut, err := c.takeRequest(ctx)
	if err != nil {
		return err
	}
	last := c.unsettled
	c.unsettled = nil
	switch {
	case last == nil:
	case last.Outcome == judge.Timeout && !timedOut:
		c.engine.SaveUnrepeated(cutShort, last.input)
	case last.Outcome == judge.Crash && timedOut: // the fuzzer took a crash for a timeout
		if !last.saved {
			c.engine.SaveUnrepeated(tooLate, last.input)
		}
		if bytes.Equal(last.input, c.engine.Pool.Input()) { // and asks again
			copy(c.engine.Coverage, last.coverage)
			return c.clock.answer(last.Status)
		}
	}
	return c.decide(ctx, nil)
}

func (c *conversation) leaseIsDue() bool {
	return c.engine.UntilDue() > 0 && c.fetch == nil && c.unsettled == nil && c.clock.early == nil
}

// lend lets a child talk to the fuzzer, and answers the request that it hands back.
func (c *conversation) lend(ctx context.Context, inputs uint32) error {
	lease, err := c.engine.Pool.Lend(ctx, c.engine.FirstSetup(), inputs, c.clock.decoy.pid)
	if err != nil {
		return err
	}
	state, err := lease.Wait(ctx, c.clock.patience())
	for ; state == runner.Held; state, err = lease.Wait(ctx, c.clock.patience()) {
		done := lease.SoFar()
		c.tellProgress(done)
		if c.engine.Sampler.Drifted(done.Answered, done.Busy) {
			c.engine.Sampler.Resample()
			lease.Recall()
		}
		if c.clock.futex.isActive() && c.clock.hungUp() {
			c.clock.futex.release()
		}
	}
	c.engine.CollectUsage()
	c.clock.renewDecoy(c.engine.Pool.TakeTimeout())
	switch state {
	case runner.HandedBack:
		return c.decide(ctx, new(lease.Finish(ctx, &c.clock)))
	case runner.Dropped:
		return c.decide(ctx, nil)
	default:
		// A child that was killed as it answered may not have woken the fuzzer.
		c.clock.gone = state == runner.FuzzerGone
		if c.clock.futex.isActive() {
			c.clock.futex.wake()
		}
		return err
	}
}

// takeRequest reads the fuzzer's next one, which says whether the last timed out.
func (c *conversation) takeRequest(ctx context.Context) (timedOut bool, err error) {
	word, err := c.clock.take(ctx)
	if err != nil {
		return false, err
	}
	c.clock.renewDecoy(word != 0)
	if c.fetch == nil {
		return word != 0, nil
	}
	input, err := c.fetch()
	if err != nil {
		return false, fmt.Errorf("cannot read the fuzzer's input: %w: if a custom mutator sends it elsewhere, leave out @@ and -f", err)
	}
	if err := c.engine.Pool.SetInput(input); err != nil {
		return false, fmt.Errorf("%w: use smaller seeds", err)
	}
	return word != 0, nil
}

// decide answers the open request.
func (c *conversation) decide(ctx context.Context, first *judge.Run) error {
	result, err := c.engine.Decide(ctx, &c.clock, first)
	if err != nil {
		return err
	}
	switch result.Outcome {
	case judge.Timeout:
		if c.clock.stopped {
			c.engine.SaveUnrepeated(hungAgain, c.engine.Pool.Input())
		}
		for !c.clock.stopped && !c.clock.runOut() && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		result.Status = c.timeoutStatus
	case judge.OutOfMemory:
		c.saveOutOfMemory()
	case judge.Crash:
		c.renameReport(result.Report)
	case judge.OK:
	}
	// The clock may also run out between our look at it and our answer.
	late, crashed := c.clock.timedOut(), result.Outcome == judge.Crash
	if (late || (crashed && c.clock.announced)) && c.engine.Pool.Input() != nil {
		c.unsettled = (&unsettled{result, slices.Clone(c.engine.Pool.Input()), slices.Clone(c.engine.Coverage), late})
		if crashed && late {
			c.engine.SaveUnrepeated(tooLate, c.engine.Pool.Input())
		}
	}
	afterCrash := c.crashed
	c.crashed = crashed
	// An answer by the futex leaves the fuzzer's clock running, so the next input must need no template started and no sample.
	if c.clock.futex != nil && result.Outcome == judge.OK && !afterCrash && c.leaseIsDue() && c.engine.Pool.IsStarted(c.engine.FirstSetup()) {
		return c.clock.answerByFutex(result.Status)
	}
	return c.clock.answer(result.Status)
}

// renameReport puts a report where the fuzzer looks for it: LibAFL opens log_path with the pid that
// it was told, and removes the file. A report that is still there is kept, and this one stays as it is.
func (c *conversation) renameReport(f *reporter.RawReport) {
	path := c.engine.Spec.ASan["log_path"]
	if f == nil || slices.Contains([]string{"", "stderr", "stdout"}, path) {
		return
	}
	if !c.clock.announced && c.clock.ensureDecoy() != nil {
		return // the answer will tell
	}
	told := fmt.Sprintf("%s.%d", path, c.clock.decoy.pid)
	if _, err := os.Lstat(told); errors.Is(err, os.ErrNotExist) {
		_ = os.Rename(fmt.Sprintf("%s.%d", path, f.Pid), told) // a failure to write it has had its warning
	}
}

// saveOutOfMemory keeps what the fuzzer takes for an ordinary exit. A CmpLog run is of an input that has had another.
func (c *conversation) saveOutOfMemory() {
	edges := slices.Clone(c.engine.Coverage)
	for i, hits := range edges {
		edges[i] = min(hits, 1)
	}
	path := xxh3.Hash(edges)
	c.outOfMemory++
	if !c.engine.Spec.Inspecting() && (c.outOfMemory <= freeOutOfMemory || !c.outOfMemoryPaths[path]) {
		c.outOfMemoryPaths[path] = true
		c.engine.Save(c.engine.Folders.OutOfMemory, outOfMemory, c.engine.Pool.Input())
	}
}
