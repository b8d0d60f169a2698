package campaign

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// lastSifting bounds that of the inputs which the fuzzer has queued at its end.
const lastSifting = 5 * time.Second

func (c *campaign) fuzz(ctx context.Context) (err error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	if c.Time > 0 {
		defer time.AfterFunc(c.Time, stop).Stop()
	}
	c.fuzzingSince = time.Now()
	c.beginTally()
	defer c.removeCounts()
	instances, failures := c.startInstances(running, stop), c.startBeside(running)
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for err == nil && running.Err() == nil {
		select {
		case <-ticker.C:
			c.Status(c.count())
			err = errors.Join(c.sendBeat(), c.triageSome(ctx), c.fuzzer.check(c.fuzzingSince))
			isFuzzing := c.fuzzer.hasFuzzed(mainInstance, c.fuzzingSince)
			if isFuzzing && time.Since(c.fuzzingSince) > flatAfter {
				c.warnIfFlat()
			}
			if err == nil && c.completion != nil && c.completion.isDone() && isFuzzing {
				if err = instances.end(); err == nil {
					err = c.takeUpCompletion()
				}
				if err == nil {
					instances = c.startInstances(running, stop)
				}
			}
		case err = <-failures:
		case <-running.Done():
		}
	}
	stop()
	if err = errors.Join(err, instances.end(), c.sumUp(ctx)); err != nil {
		return err
	}
	if err := c.fuzzer.check(c.fuzzingSince); err != nil {
		return err
	}
	if c.fuzzer.hasFuzzed(mainInstance, c.fuzzingSince) {
		c.warnIfFlat()
	} else if ctx.Err() == nil {
		return fmt.Errorf("%s was still starting, and nothing was fuzzed: give it more --time, or see %s", c.fuzzer, c.logOf(mainInstance))
	}
	return nil
}

// startBeside starts what goes on beside the instances and triage. Nothing waits for what speaks to a bucket, which may hang.
func (c *campaign) startBeside(ctx context.Context) <-chan error {
	failures := make(chan error, 2)
	fail := func(err error) {
		if err != nil {
			failures <- err
		}
	}
	fetch := func() {}
	if c.worker != nil {
		fetch = func() { go func() { fail(c.keepFetching(ctx)) }() }
		go c.keepPublishing(ctx)
	}
	c.following.Go(func() { fail(c.followQueues(ctx, fetch)) })
	return failures
}

// sumUp follows the end of the instances.
func (c *campaign) sumUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSifting)
	defer cancel()
	c.following.Wait()
	err := c.siftQueues(ctx, 0)
	c.Tell(c.count())
	c.tellOutOfMemory()
	c.beat.HasEnded = true
	return errors.Join(err, c.sendBeat())
}
