package campaign

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/sanshift/sanshift/internal/corpus"
)

// maxSeed is the size of the largest input that afl-fuzz takes.
const maxSeed = 1 << 20

func (c *campaign) listSeeds() ([]corpus.File, error) {
	if corpus.Contains(c.Seeds, c.Output) || corpus.Contains(c.Output, c.Seeds) {
		return nil, fmt.Errorf("one of %s and %s lies in the other, where afl-fuzz could change the seeds: keep them apart", c.Seeds, c.Output)
	}
	seeds, err := corpus.List(c.Seeds)
	if err != nil {
		return nil, fmt.Errorf("%w: give -i a folder of sample inputs", err)
	}
	seeds = slices.DeleteFunc(seeds, func(f corpus.File) bool {
		if f.Size > maxSeed {
			c.Warn(fmt.Sprintf("the seed %q is left out, being over afl-fuzz's 1 MiB: use a smaller one", f.Path))
		}
		return f.Size == 0 || f.Size > maxSeed
	})
	if len(seeds) == 0 {
		return nil, fmt.Errorf("%s holds no seeds: put at least one small input there, which is not empty", c.Seeds)
	}
	return seeds, nil
}

// staged holds our copies of the seeds. It looks like another fuzzer's queue, so
// a resumed afl-fuzz imports those that have been added since.
func (c *campaign) staged() string { return filepath.Join(c.Output, "seeds", "queue") }

// stageSeeds copies the seeds that do not crash. Those that do are findings, and
// so are the inputs of an earlier queue that crash now, which afl-fuzz would skip.
func (c *campaign) stageSeeds(ctx context.Context, seeds []corpus.File) error {
	queue, _ := corpus.List(filepath.Join(c.Output, mainInstance, "queue"))
	if err := os.MkdirAll(c.staged(), 0o755); err != nil {
		return err
	}
	entries, err := os.ReadDir(c.staged())
	if err != nil {
		return err
	}
	have := map[string]bool{}
	for _, entry := range entries {
		_, hash, _ := strings.Cut(entry.Name(), ",")
		have[hash] = true
	}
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
				err = c.stage(file, have)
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

func (c *campaign) stage(seed corpus.File, have map[string]bool) error {
	content, err := seed.Read(maxSeed)
	hash := fmt.Sprintf("%016x", xxh3.Hash(content))
	if err != nil || have[hash] {
		return err
	}
	name := fmt.Sprintf("id:%06d,%s", len(have), hash)
	have[hash] = true
	return os.WriteFile(filepath.Join(c.staged(), name), content, 0o644)
}
