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

	"github.com/sanshift/sanshift/internal/engine"
	"github.com/sanshift/sanshift/internal/judge"
	"github.com/sanshift/sanshift/internal/runner"
)

// freeOutOfMemory is how many inputs that run out of memory are all saved. After them, only one for each path is.
const freeOutOfMemory = 100

var (
	tooLate     = engine.Reason{Word: "late", Clause: "crashed after the fuzzer's timeout"}
	cutShort    = engine.Reason{Word: "cut-short", Clause: "was cut short, because something other than the fuzzer killed the sentinel"}
	outOfMemory = engine.Reason{Word: "out-of-memory", Clause: "ran out of memory"}
)

// conversation answers a fuzzer's requests.
type conversation struct {
	*engine.Engine
	clock clock
	// fetch, if set, returns each input, which the fuzzer has put in a file.
	fetch func() ([]byte, error)
	// count, if set, is told the executions so far, a few times a second.
	count   *os.File
	counted time.Time
	// unsettled is the last input, if its sentinel died. The next request will tell who killed that.
	unsettled *unsettled

	outOfMemory      int
	outOfMemoryPaths map[uint64]bool
}

type unsettled struct {
	engine.Result
	input, coverage []byte
}

// converse goes on until the fuzzer goes away, or the context ends.
func (c *conversation) converse(ctx context.Context, hello func() error) (err error) {
	defer c.clock.sentinel.stop()
	for err = hello(); err == nil && !c.clock.gone; {
		err = c.serveSome(ctx)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, unix.EPIPE) || ctx.Err() != nil {
		return nil
	}
	return err
}

func (c *conversation) serveSome(ctx context.Context) error {
	if err := c.clock.sentinel.ensure(); err != nil {
		return err
	}
	c.tellCount(0)
	if inputs := c.Sampler.UntilDue(); inputs > 0 && c.fetch == nil && c.unsettled == nil {
		return c.lend(ctx, inputs)
	}
	timedOut, err := c.takeRequest(ctx)
	if err != nil {
		return err
	}
	last := c.unsettled
	switch c.unsettled = nil; {
	case last == nil:
	case last.Outcome == judge.Timeout && !timedOut:
		c.SaveApart(cutShort, last.input)
	// The fuzzer took a crash for a timeout, and asks again.
	case last.Outcome == judge.Crash && timedOut && bytes.Equal(last.input, c.Input()):
		copy(c.Coverage, last.coverage)
		return c.clock.answer(last.Status)
	}
	return c.decide(ctx, nil)
}

// lend lets a child talk to the fuzzer, and answers the request that it hands back.
func (c *conversation) lend(ctx context.Context, inputs uint32) error {
	lease, err := c.Lend(ctx, c.FirstSetup(), inputs, c.clock.sentinel.pid)
	if err != nil {
		return err
	}
	state, err := lease.Wait(ctx, c.clock.patience())
	for ; state == runner.Held; state, err = lease.Wait(ctx, c.clock.patience()) {
		done := lease.SoFar()
		if c.tellCount(done.Answered); c.Sampler.Drifted(done.Answered, done.Busy) {
			c.Sampler.Resample()
			lease.Recall()
		}
	}
	c.TakeInUsage()
	c.clock.renewSentinel(c.TakeTimeout())
	switch state {
	case runner.HandedBack:
		return c.decide(ctx, new(lease.Finish(ctx, &c.clock)))
	case runner.Dropped:
		return c.decide(ctx, nil)
	default:
		c.clock.gone = state == runner.FuzzerGone
		return err
	}
}

// takeRequest reads the fuzzer's next one, which says whether the last timed out.
func (c *conversation) takeRequest(ctx context.Context) (timedOut bool, err error) {
	for !c.Fuzzer.AsksWithin(50 * time.Millisecond) {
		if err := ctx.Err(); err != nil {
			return false, err
		}
	}
	word, err := readWord()
	if err != nil {
		return false, err
	}
	if c.clock.renewSentinel(word != 0); c.fetch == nil {
		return word != 0, nil
	}
	input, err := c.fetch()
	if err != nil {
		return false, err
	}
	if err := c.SetInput(input); err != nil {
		return false, fmt.Errorf("%w: use smaller seeds", err)
	}
	return word != 0, nil
}

// decide answers the open request.
func (c *conversation) decide(ctx context.Context, first *judge.Run) error {
	result, err := c.Decide(ctx, &c.clock, first)
	if err != nil {
		return err
	}
	switch result.Outcome {
	case judge.Timeout:
		for !c.clock.runOut() && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		// A fuzzer knows a timeout by its own clock. If that has not run out, it would take a signal for a crash.
		result.Status = 0
	case judge.OutOfMemory:
		c.saveOutOfMemory()
	case judge.OK, judge.Crash:
	}
	if c.clock.announced && c.clock.sentinel.killed() && c.Input() != nil {
		if c.unsettled = (&unsettled{result, slices.Clone(c.Input()), slices.Clone(c.Coverage)}); result.Outcome == judge.Crash {
			c.SaveApart(tooLate, c.Input())
		}
	}
	return c.clock.answer(result.Status)
}

// saveOutOfMemory keeps what the fuzzer takes for an ordinary exit. A CmpLog run is of an input that has had another.
func (c *conversation) saveOutOfMemory() {
	edges := slices.Clone(c.Coverage)
	for i, hits := range edges {
		edges[i] = min(hits, 1)
	}
	path := xxh3.Hash(edges)
	if c.outOfMemory++; !c.Inspecting() && (c.outOfMemory <= freeOutOfMemory || !c.outOfMemoryPaths[path]) {
		c.outOfMemoryPaths[path] = true
		c.Save(c.Folders.OutOfMemory, outOfMemory, c.Input())
	}
}

// tellCount only feeds a status line, so a failure stops nothing.
func (c *conversation) tellCount(leased uint64) {
	if c.count != nil && time.Since(c.counted) > time.Second/4 {
		c.counted = time.Now()
		_, _ = c.count.WriteAt(fmt.Appendf(nil, "%d\n%v\n", c.Sampler.Executions()+leased, c.Rewinding()), 0)
	}
}
