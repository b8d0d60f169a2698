package triage

import (
	"context"
	"errors"
	"math"
	"time"
)

// minimiseLimit bounds the shrinking of one input.
const minimiseLimit = 10 * time.Second

// minimising is the shrinking of one bug's input.
type minimising struct {
	shrinker
	// seen is the run of the smallest input so far.
	seen          Observation
	timeout, took time.Duration
}

func newMinimising(input []byte, seen Observation) *minimising {
	return &minimising{shrinker: newShrinker(input, removing), seen: seen, timeout: 50*time.Millisecond + 5*seen.Took}
}

func (m *minimising) isDone() bool { return m.sweep == finished || m.took > minimiseLimit }

// Minimise shrinks all inputs that wait for that. The end of the context cuts it short, and what has been gained is saved.
func (t *Triage) Minimise(ctx context.Context) error {
	_, err := t.MinimiseFor(ctx, math.MaxInt64)
	return err
}

// MinimiseFor does so much of that work, and reports whether it has saved an input. The next call goes on from there.
func (t *Triage) MinimiseFor(ctx context.Context, limit time.Duration) (hasSaved bool, err error) {
	began := time.Now()
	for _, b := range t.all {
		m := b.minimising
		if m == nil {
			continue
		}
		for err == nil && !m.isDone() && !isOver(ctx) {
			if time.Since(began) > limit {
				return hasSaved, nil
			}
			err = t.shrinkOnce(b)
		}
		e := single(m.input)
		e.IsMinimised, b.minimising, hasSaved = m.isDone(), nil, true
		if err = errors.Join(err, t.save(b, m.seen, e)); err != nil {
			break
		}
	}
	return hasSaved, err
}

func (t *Triage) shrinkOnce(b *Listed) (err error) {
	m, began := b.minimising, time.Now()
	m.step(func(candidate []byte) bool {
		var again Observation
		if again, err = t.program.Run(single(candidate), m.timeout); err != nil || again.bug(b.ID) == nil {
			return false
		}
		m.seen = again
		return true
	})
	m.took += time.Since(began)
	return err
}
