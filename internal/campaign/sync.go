package campaign

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/share/shared"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

const (
	// retryAfter is the longest pause before a bucket is tried again.
	retryAfter = 10 * time.Second
	// lastTry is how long the last publishing may take. A scheduler kills half a minute after it has asked.
	lastTry = 20 * time.Second
	// A worker whose time is up tries for so many rounds to publish its bugs.
	lastRounds = 4
	// toldMisses is how often fetching may fail, while publishing does not, before the user is told.
	toldMisses = 5
	// fetchedSeeds is how many inputs a worker without seeds begins with.
	fetchedSeeds = 100
)

// worker is this campaign's part in a shared one.
type worker struct {
	*shared.Worker
	// hasJoined is set once Join has succeeded, and hasCaughtUp once all inputs have been fetched.
	hasJoined, hasCaughtUp, isCutOff atomic.Bool
	// offered has the names of the crashes without a bug that the worker has had.
	offered map[string]bool

	// publishing guards the rest. nextRound is when the next beat is due, and next when inputs may go again.
	publishing      sync.Mutex
	unsent          [][][]byte
	nextRound, next time.Time
}

// join fails only if waiting would not help.
func (c *campaign) join(ctx context.Context) error {
	b, err := bucket.Open(c.Sync)
	if err != nil {
		return err
	}
	if place := b.String(); filepath.IsAbs(place) && (corpus.Contains(place, c.Output) || corpus.Contains(c.Output, place) || corpus.Contains(c.Seeds, place)) {
		return fmt.Errorf("%s overlaps with the folder of -o or -i: give the workers a shared folder of its own", place)
	}
	c.worker = &worker{Worker: shared.In(b, c.Warn).NewWorker(), offered: map[string]bool{}}
	if err = within(ctx, lastTry, c.worker.Join); errors.Is(err, bucket.ErrRefused) {
		return err
	}
	c.worker.hasJoined.Store(err == nil)
	c.tellReach(ctx, err)
	return nil
}

// within gives up on a call that does not heed its context, as none does on a file system that hangs.
func within(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- call(ctx) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the shared campaign does not answer: %w", ctx.Err())
	}
}

// tellReach speaks only when the bucket goes, and when it comes back.
func (c *campaign) tellReach(ctx context.Context, err error) {
	switch w := c.worker; {
	case ctx.Err() != nil || w.isCutOff.Load() == (err != nil):
		return
	case err != nil:
		c.warnAgain(fmt.Sprintf("%v; fuzzing goes on, and this worker will catch up", err))
	default:
		c.Tell(fmt.Sprintf("%s can be reached again", w.Bucket))
	}
	c.worker.isCutOff.Store(err != nil)
}

// fetchSeeds gives a worker without seeds some of the shared campaign's inputs.
func (c *campaign) fetchSeeds(ctx context.Context) ([]corpus.File, error) {
	folder := filepath.Join(c.Scratch, "seeds")
	if err := c.worker.Download(ctx, c.worker.Inputs, folder, fetchedSeeds); err != nil {
		return nil, fmt.Errorf("%w: give -i a folder of seeds, to begin without it", err)
	}
	seeds, err := corpus.List(folder)
	if err == nil && seeds == nil {
		err = fmt.Errorf("%s has no inputs yet: give -i a folder of seeds", c.worker.Bucket)
	}
	return seeds, err
}

func (c *campaign) offerBugs() {
	if c.worker != nil {
		c.worker.OfferBugs(c.triage.TakeChanges()...)
	}
}

func (c *campaign) offerUnrepeated() {
	if c.worker == nil {
		return
	}
	for _, path := range c.triage.List().Unrepeated {
		if name := filepath.Base(path); !c.worker.offered[name] {
			if input, err := os.ReadFile(path); err == nil && len(input) <= maxSeed { // a sequence is a folder
				c.worker.offered[name] = true
				c.worker.OfferUnrepeated(input)
			}
		}
	}
}

// adoptBugs tries the others' bugs on this build.
func (c *campaign) adoptBugs(ctx context.Context) error {
	if c.worker == nil {
		return nil
	}
	for _, f := range c.worker.TakeBugs() {
		if ctx.Err() != nil {
			return nil //nolint:nilerr // they stay in the shared campaign
		}
		b, err := c.triage.Adopt(ctx, f)
		if c.isListStale = true; err != nil {
			return err
		} else if b != nil && !c.triage.IsKnown(b) {
			c.Tell("another worker has found " + b.String())
		}
	}
	return nil
}

// publish sends what is due. Bugs never wait, and inputs only if others have gone less than a round ago.
func (c *campaign) publish(ctx context.Context, isLast bool) (err error) {
	w := c.worker
	w.publishing.Lock()
	defer w.publishing.Unlock()
	now := time.Now()
	if !w.hasJoined.Load() {
		if err := w.Join(ctx); err != nil {
			return err
		}
		w.hasJoined.Store(true)
	}
	isRound := isLast || !now.Before(w.nextRound)
	if isRound || w.HasFindings() {
		if err := w.ExchangeBugs(ctx); err != nil {
			return err
		}
	}
	if isLast || !now.Before(w.next) {
		seeds, found := c.sieve.outgoing(isLast || w.hasCaughtUp.Load())
		for _, batch := range [][][]byte{seeds, found} {
			if batch != nil {
				w.unsent = append(w.unsent, batch)
			}
		}
		for ; len(w.unsent) > 0; w.unsent, w.next = w.unsent[1:], now.Add(c.SyncEvery) {
			if err := w.SendInputs(ctx, w.unsent[0]); err != nil {
				w.next = now
				return err
			}
		}
	}
	if isRound {
		if err = w.SendBeat(ctx); err == nil {
			w.nextRound = now.Add(c.SyncEvery)
		}
	}
	return err
}

func (c *campaign) keepPublishing(ctx context.Context) {
	for wait := time.Second + writing; pause(ctx, wait); {
		err := c.publish(ctx, false)
		if c.tellReach(ctx, err); err != nil {
			wait = min(c.SyncEvery, retryAfter)
		} else {
			wait = min(c.SyncEvery, time.Second) / 4
		}
	}
}

// keepFetching looks twice in a round, since afl-fuzz may take another half minute to do so. It fails only if the sieve does.
func (c *campaign) keepFetching(ctx context.Context) (failure error) {
	for w, wait, misses := c.worker, time.Duration(0), 0; failure == nil && pause(ctx, wait); {
		began := time.Now()
		if wait = min(c.SyncEvery, retryAfter); !w.hasJoined.Load() {
			continue
		}
		err := w.Fetch(ctx, func(input []byte) error {
			failure = c.sieve.takeTheirs(ctx, input)
			return failure
		})
		if misses++; err == nil {
			w.hasCaughtUp.Store(true)
			w.Pack(ctx)
			wait, misses = c.SyncEvery/2-time.Since(began), 0
		} else if w.isCutOff.Load() { // that has been told
			misses = 0
		} else if misses == toldMisses && ctx.Err() == nil {
			c.warnAgain(fmt.Sprintf("%v; this worker publishes, but gets no inputs from the others", err))
		}
	}
	return unlessEnded(ctx, failure)
}

// leave publishes the rest, also if the user or a scheduler has stopped the campaign.
func (c *campaign) leave(ctx context.Context) {
	c.offerBugs()
	c.offerUnrepeated()
	for deadline := time.Now().Add(lastRounds * c.SyncEvery); ; {
		err := within(context.WithoutCancel(ctx), lastTry, func(ctx context.Context) error { return c.publish(ctx, true) })
		if err == nil {
			return
		}
		if !c.worker.HasFindings() || time.Now().After(deadline) || !pause(ctx, min(c.SyncEvery, retryAfter)) {
			c.warnAgain(fmt.Sprintf("%v; what this worker has found lately is only in %s: run the same command again to publish it", err, c.Output))
			return
		}
	}
}
