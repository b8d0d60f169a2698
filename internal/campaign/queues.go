package campaign

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// queue follows one of the fuzzer's folders of inputs.
type queue struct {
	folder string
	seen   map[string]bool
	// settled is the folder's time when it was last read whole.
	settled time.Time
}

// writing is how long a fuzzer may take to write a file.
const writing = time.Second / 5

// readNew leaves for later the files that are younger than the age. It gives the count of all, unless nothing has changed.
func (q *queue) readNew(age time.Duration, take func(input []byte, written time.Time) error) (count int, err error) {
	info, err := os.Stat(q.folder)
	if err != nil || info.ModTime().Equal(q.settled) {
		return -1, nil //nolint:nilerr // the fuzzer is starting
	}
	isWhole := time.Since(info.ModTime()).Abs() > 2*time.Second // some file systems count in seconds
	entries, _ := os.ReadDir(q.folder)
	for _, entry := range entries {
		if entry.IsDir() || entry.Name()[0] == '.' {
			continue
		}
		if count++; q.seen[entry.Name()] {
			continue
		}
		file, statErr := entry.Info()
		input, readErr := os.ReadFile(filepath.Join(q.folder, entry.Name()))
		if statErr != nil || readErr != nil || time.Since(file.ModTime()).Abs() < age {
			isWhole = false
		} else if q.seen[entry.Name()] = true; len(input) <= maxSeed {
			if err := take(input, file.ModTime()); err != nil {
				delete(q.seen, entry.Name())
				return count, err
			}
		}
	}
	if isWhole {
		q.settled = info.ModTime()
	}
	return count, nil
}

// siftQueues puts what the fuzzer has added to its queues through the sieve. The end of the context is no failure.
func (c *campaign) siftQueues(ctx context.Context, age time.Duration) error {
	for i, home := range c.fuzzer.homes() {
		if i == len(c.queues) {
			c.queues = append(c.queues, &queue{folder: filepath.Join(home, "queue"), seen: map[string]bool{}})
		}
		count, err := c.queues[i].readNew(age, func(input []byte, written time.Time) error {
			return c.sieve.takeOwn(ctx, input, written.Before(c.fuzzingSince))
		})
		if err != nil {
			return unlessEnded(ctx, err)
		} else if i == 0 && count >= 0 {
			c.corpus.Store(int64(count))
		}
	}
	return nil
}

func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // that is its cause
	}
	return err
}

// pause reports whether the context is still going after so long.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// followQueues sifts until the context ends. Others' inputs wait until the fuzzer has read its seeds, and those have been sifted.
func (c *campaign) followQueues(ctx context.Context, fetch func()) (err error) {
	for hasBegun := false; err == nil && pause(ctx, time.Second/2); {
		areFuzzing := !hasBegun && !slices.ContainsFunc(c.names(), func(name string) bool { return !c.fuzzer.hasFuzzed(name, c.fuzzingSince) })
		if err = c.siftQueues(ctx, writing); areFuzzing && err == nil {
			hasBegun = true
			fetch()
		}
	}
	return err
}
