package campaign

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// maxSeed is the size of the largest input that afl-fuzz takes, and libFuzzer by default.
const maxSeed = 1 << 20

func (c *campaign) listSeeds() ([]corpus.File, error) {
	if corpus.Contains(c.Seeds, c.Output) || corpus.Contains(c.Output, c.Seeds) {
		return nil, fmt.Errorf("one of %s and %s lies in the other, where the fuzzer could change the seeds: keep them apart", c.Seeds, c.Output)
	}
	seeds, err := corpus.List(c.Seeds)
	if err != nil {
		return nil, fmt.Errorf("%w: give -i a folder of sample inputs", err)
	}
	seeds = slices.DeleteFunc(seeds, func(f corpus.File) bool {
		if f.Size > maxSeed {
			c.leaveOut(f, "being over the fuzzer's 1 MiB: use a smaller one")
		} else if f.Size == 0 {
			c.emptySeeds = append(c.emptySeeds, f)
		}
		return f.Size > maxSeed || f.Size == 0
	})
	if len(seeds) == 0 {
		return nil, fmt.Errorf("%s holds no seeds: put at least one small input there, which is not empty", c.Seeds)
	}
	return seeds, nil
}

func (c *campaign) leaveOut(seed corpus.File, why string) {
	c.Warn(fmt.Sprintf("the seed %q is left out, %s", seed.Path, why))
}

// patientHangs is how many seeds may take all of triage's time before they count as hangs. They could yet crash.
const patientHangs = 3

// stageSeeds copies the seeds that neither crash nor hang. Those that crash are findings, and
// so are the inputs of an earlier queue that crash now, which afl-fuzz would skip.
func (c *campaign) stageSeeds(ctx context.Context, seeds []corpus.File) error {
	for _, f := range c.emptySeeds {
		c.leaveOut(f, "being empty: put something in it, or move it away")
	}
	queue, _ := corpus.List(c.queueFolder())
	all, usable, hangs, limit := slices.Concat(seeds, queue), 0, 0, c.fuzzer.seedLimit()
	for i, file := range all {
		c.Status(fmt.Sprintf("trying the seeds: %d of %d", i+1, len(all)))
		timeout := c.triage.Patience()
		if hangs >= patientHangs {
			timeout = 2 * limit
		}
		file.Modified = time.Now().UnixNano() // this is when its bug is seen
		bugs, r, err := c.triage.Try(ctx, file, max(timeout, limit))
		if c.leaksOnce && len(bugs) > 0 && bugs[0].IsLeak() {
			c.note(bugs)
			bugs = nil
		}
		isSeed, hang := i < len(seeds), false
		if err == nil && isSeed && bugs == nil && r.Took >= limit {
			hang, err = c.isTooSlow(ctx, file, limit)
		}
		if err == nil && (hang || (isSeed && r.Outcome == judge.OutOfMemory)) {
			_, err = c.triage.AddStall(ctx, file, r.Outcome)
		}
		switch {
		case ctx.Err() != nil || err != nil:
			return unlessEnded(ctx, err)
		case hang:
			hangs++
			c.leaveOut(file, fmt.Sprintf("because it runs for more than %v: fix that hang, raise -t, or move the file away", limit))
		case bugs != nil && isSeed:
			c.leaveOut(file, fmt.Sprintf("because it crashes with %s: fix that bug, or move the file away", bugs[0]))
		case bugs == nil:
			if usable++; isSeed {
				err = c.stage(file)
			}
		}
		if err != nil {
			return err
		}
	}
	if usable == 0 && hangs > 0 {
		return errors.New("every seed hangs or crashes: add one that the program gets through, or raise -t")
	} else if usable == 0 {
		return errors.New("every seed crashes: add one that the program survives, or fix the bug")
	}
	return nil
}

func (c *campaign) stage(seed corpus.File) error {
	content, err := seed.Read(maxSeed)
	if err != nil {
		return err
	}
	c.sieve.takeSeed(content)
	return c.fuzzer.stage(content)
}
