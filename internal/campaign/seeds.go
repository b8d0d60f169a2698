package campaign

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/internal/corpus"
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
			c.Warn(fmt.Sprintf("the seed %q is left out, being over the fuzzer's 1 MiB: use a smaller one", f.Path))
		}
		return f.Size == 0 || f.Size > maxSeed
	})
	if len(seeds) == 0 {
		return nil, fmt.Errorf("%s holds no seeds: put at least one small input there, which is not empty", c.Seeds)
	}
	return seeds, nil
}

// stageSeeds copies the seeds that do not crash. Those that do are findings, and
// so are the inputs of an earlier queue that crash now, which afl-fuzz would skip.
func (c *campaign) stageSeeds(ctx context.Context, seeds []corpus.File) error {
	queue, _ := corpus.List(c.queueFolder())
	usable := 0
	for i, file := range slices.Concat(seeds, queue) {
		bugs, err := c.triage.Add(ctx, file)
		if c.leaksOnce && len(bugs) > 0 && bugs[0].IsLeak() {
			c.tellNew(bugs)
			bugs = nil
		}
		switch isSeed := i < len(seeds); {
		case err != nil || ctx.Err() != nil:
			return err
		case bugs != nil && isSeed:
			c.Warn(fmt.Sprintf("the seed %q is left out, because it crashes with %s: fix that bug, or move the file away", file.Path, bugs[0]))
		case bugs == nil:
			usable++
			if isSeed {
				err = c.stage(file)
			}
		}
		if err != nil {
			return err
		}
	}
	if usable == 0 {
		return errors.New("every seed crashes: add one that the program survives, or fix the bug")
	}
	return nil
}

func (c *campaign) stage(seed corpus.File) error {
	content, err := seed.Read(maxSeed)
	if err != nil {
		return err
	}
	return c.fuzzer.stage(content)
}

func writeInto(folder, name string, content []byte) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, name), content, 0o644)
}
