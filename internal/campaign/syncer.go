package campaign

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/share/shared"
	"github.com/sanshift/sanshift/internal/text/once"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

const (
	// retryAfter is the longest pause before a bucket is tried again.
	retryAfter = 10 * time.Second
	// lastTry is how long the last publishing may take. A scheduler kills half a minute after it has asked.
	lastTry = 20 * time.Second
	// For so many rounds a worker bears with a bucket that refuses it, or, when its time is up, with one that is away.
	lastRounds = 4
	// toldMisses is how often fetching may fail, while publishing does not, before the user is told.
	toldMisses = 5
)

// syncer is this campaign's part in a shared one.
type syncer struct {
	options Options
	bucket  bucket.Bucket
	// join sets the worker and the folder, and the filter is set before anything is published.
	worker *shared.Worker
	folder *workdir.Owner
	filter *filter
	// hasCaughtUp is set once all inputs have been fetched.
	hasJoined, hasCaughtUp atomic.Bool
	// trouble is the kind of the last failure to publish, and fetchRefusal the last failure to fetch if that was a refusal.
	trouble      atomic.Int32
	fetchRefusal atomic.Pointer[error]

	// publishing guards the rest. nextRound is when the next heartbeat is due, and next when inputs may go again.
	publishing                  sync.Mutex
	unsent                      [][][]byte
	registered, nextRound, next time.Time
}

// The kinds of trouble.
const (
	none int32 = iota
	away
	refused
)

func troubleOf(err error) int32 {
	_, isMismatch := errors.AsType[*target.Mismatch](err)
	switch {
	case err == nil:
		return none
	case isMismatch || errors.Is(err, bucket.ErrRefused):
		return refused
	default:
		return away
	}
}

// newSyncer makes no request.
func newSyncer(o Options) (*syncer, error) {
	b, err := bucket.Open(o.Sync)
	if err != nil {
		return nil, err
	}
	if place := b.String(); filepath.IsAbs(place) && (corpus.Overlap(place, string(o.Output)) || corpus.Contains(o.Seeds, place)) {
		return nil, fmt.Errorf("%s overlaps with the folder of -o or -i: give the workers a shared folder of its own", place)
	}
	return &syncer{options: o, bucket: b}, nil
}

// join fails only if waiting would not help.
func (s *syncer) join(ctx context.Context, folder *workdir.Owner, command target.Command) error {
	terms := shared.Membership{Command: command, WasThere: slices.Contains(folder.Record.Shared, s.bucket.String()), AcceptsChange: s.options.AcceptsChange}
	s.worker, s.folder = shared.In(s.bucket, once.Each(s.options.Job.Warn)).NewWorker(terms), folder
	err := within(ctx, lastTry, s.worker.Join)
	if troubleOf(err) == refused {
		return err
	}
	s.hasJoined.Store(err == nil)
	s.tellTrouble(ctx, err)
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

// tellTrouble speaks only when that changes.
func (s *syncer) tellTrouble(ctx context.Context, err error) {
	if ctx.Err() != nil || s.trouble.Swap(troubleOf(err)) == troubleOf(err) {
		return
	}
	switch troubleOf(err) {
	case away:
		s.options.Job.Warn(fmt.Sprintf("%v; fuzzing goes on, and this worker will catch up", err))
	case refused:
		s.options.Job.Warn(fmt.Sprintf("%v; this worker will fail if that lasts for %v", err, lastRounds*s.options.SyncEvery))
	default:
		s.options.Tell(fmt.Sprintf("%s can be reached again", s.bucket))
	}
}

// register comes before the first publishing. From then on the folder knows that this shared campaign exists.
func (s *syncer) register(ctx context.Context) error {
	if !s.hasJoined.Load() {
		if err := s.worker.Join(ctx); err != nil {
			return err
		}
		s.hasJoined.Store(true)
	}
	if err := s.worker.Register(ctx); err != nil {
		return err
	}
	return s.folder.NoteShared(s.bucket.String())
}

// nextBeatAfter has a young worker speak often, since its speed and its coverage change fastest then.
func nextBeatAfter(age, round time.Duration) time.Duration {
	return min(round, max(2*time.Second, age/2))
}

// publish sends what is due. Bugs never wait, and inputs only if others have gone less than a round ago.
func (s *syncer) publish(ctx context.Context, isLast bool) (err error) {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	now := time.Now()
	if s.registered.IsZero() {
		if err := s.register(ctx); err != nil {
			return err
		}
		s.registered = now
	}
	isRound := isLast || !now.Before(s.nextRound)
	if isRound || s.worker.HasBugsToSend() {
		if err := s.worker.ExchangeBugs(ctx); err != nil {
			return err
		}
	}
	if isLast || !now.Before(s.next) {
		if err := s.sendInputs(ctx, isLast); err != nil {
			return err
		}
	}
	if isRound {
		if err = s.worker.SendHeartbeat(ctx); err == nil {
			s.nextRound = now.Add(nextBeatAfter(now.Sub(s.registered), s.options.SyncEvery))
		}
	}
	return err
}

func (s *syncer) sendInputs(ctx context.Context, isLast bool) error {
	seeds, found := s.filter.outgoing(isLast || s.hasCaughtUp.Load())
	s.unsent = slices.DeleteFunc(append(s.unsent, seeds, found), func(batch [][]byte) bool { return batch == nil })
	if len(s.unsent) == 0 {
		return nil
	}
	began := time.Now()
	for ; len(s.unsent) > 0; s.unsent = s.unsent[1:] {
		if err := s.worker.SendInputs(ctx, s.unsent[0]); err != nil {
			return err
		}
	}
	s.next = began.Add(s.options.SyncEvery)
	return nil
}

// patience tells when a bucket has refused for so long that no renewed credentials are coming.
type patience struct {
	limit time.Duration
	since time.Time
}

func (p *patience) isOver(err error, now time.Time) bool {
	switch {
	case err == nil:
		p.since = time.Time{}
	case troubleOf(err) == refused && p.since.IsZero():
		p.since = now
	}
	return troubleOf(err) == refused && now.Sub(p.since) >= p.limit
}

// keepPublishing fails only if the bucket keeps refusing.
func (s *syncer) keepPublishing(ctx context.Context) error {
	round := s.options.SyncEvery
	p := patience{limit: lastRounds * round}
	for wait := time.Second + writing; pause(ctx, wait); {
		err := s.publish(ctx, false)
		if p.isOver(err, time.Now()) {
			return err
		}
		s.tellTrouble(ctx, err)
		wait = min(round, time.Second) / 4
		if err != nil {
			wait = min(round, retryAfter)
		}
	}
	return nil
}

// keepFetching looks twice in a round, since afl-fuzz may take another half minute to do so. It fails if the filter does, or the bucket keeps refusing.
func (s *syncer) keepFetching(ctx context.Context) (failure error) {
	round := s.options.SyncEvery
	p := patience{limit: lastRounds * round}
	for wait, misses := time.Duration(0), 0; failure == nil && pause(ctx, wait); {
		began := time.Now()
		wait = min(round, retryAfter)
		if !s.hasJoined.Load() {
			continue
		}
		err := s.worker.Fetch(ctx, func(input []byte) error {
			failure = s.filter.takeTheirs(ctx, input)
			return failure
		})
		if troubleOf(err) != away {
			s.fetchRefusal.Store(&err)
		}
		switch misses++; {
		case p.isOver(err, time.Now()):
			failure = err
		case err == nil:
			s.hasCaughtUp.Store(true)
			s.worker.Pack(ctx)
			wait, misses = round/2-time.Since(began), 0
		case s.trouble.Load() != none: // that has been told
			misses = 0
		case misses == toldMisses && ctx.Err() == nil:
			s.options.Job.Warn(fmt.Sprintf("%v; this worker publishes, but gets no inputs from the others", err))
		}
	}
	return unlessEnded(ctx, failure)
}

// leave publishes the rest, also if the user or a scheduler has stopped the campaign. It fails if the bucket refuses, and only warns if that is away.
func (s *syncer) leave(ctx context.Context) error {
	for deadline := time.Now().Add(lastRounds * s.options.SyncEvery); ; {
		err := within(context.WithoutCancel(ctx), lastTry, func(ctx context.Context) error { return s.publish(ctx, true) })
		if refusal := s.fetchRefusal.Load(); err == nil && refusal != nil {
			return *refusal
		} else if err == nil {
			return nil
		}
		err = fmt.Errorf("%w; what this worker has found lately is only in %s: run the same command again to publish it", err, s.options.Output)
		if troubleOf(err) == refused {
			return err
		}
		if !s.worker.HasBugsToSend() || time.Now().After(deadline) || !pause(ctx, min(s.options.SyncEvery, retryAfter)) {
			s.options.Job.Warn(err.Error())
			return nil
		}
	}
}
