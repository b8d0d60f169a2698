package afl

import (
	"context"
	"io"
	"time"
)

// requests is the way by which requests come: the pipes, or the futex while that is active.
type requests struct {
	pipes
	futex *aflFutex // nil unless the fuzzer has been told that we use it
	// early is a request that came in the place of an answer to the hello.
	early *uint32
}

func (l *requests) AsksWithin(timeout time.Duration) bool {
	if l.futex.isActive() {
		return l.futex.asksWithin(timeout) || l.hungUp()
	}
	return l.early != nil || l.pipes.AsksWithin(timeout)
}

// hungUp may be asked while the futex is active or a status is owed. The pipe can then only become readable by closing.
func (l *requests) hungUp() bool { return l.pipes.AsksWithin(0) }

// take waits for the next request, which says whether the last timed out.
func (l *requests) take(ctx context.Context) (word uint32, err error) {
	for !l.AsksWithin(50*time.Millisecond) && ctx.Err() == nil {
	}
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case l.early != nil:
		word, l.early = *l.early, nil
		return word, nil
	case !l.futex.isActive():
		return readWord()
	case l.hungUp():
		return 0, io.EOF
	default:
		return 0, nil
	}
}
