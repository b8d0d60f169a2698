package triage

import (
	"bytes"
	"context"
	"errors"
	"math/bits"
	"slices"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
)

// minimiseFor bounds the shrinking of one input.
const minimiseFor = 10 * time.Second

// MinimiseOne shrinks the input of a bug that waits for that, and reports whether there was one. The end of the context cuts it short.
func (t *Triage) MinimiseOne(ctx context.Context) (bool, error) {
	at := slices.IndexFunc(t.all, func(b *Listed) bool { return b.minimise != nil })
	if at < 0 || isOver(ctx) {
		return false, nil
	}
	minimise := t.all[at].minimise
	t.all[at].minimise = nil
	return true, minimise(func() bool { return !isOver(ctx) })
}

// Minimise shrinks all that wait.
func (t *Triage) Minimise(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		more, err = t.MinimiseOne(ctx)
	}
	return err
}

// minimise saves the smallest input that it sees show the bug.
func (t *Triage) minimise(b *Listed, seen Observation, e bugs.Evidence, more func() bool) (err error) {
	timeout, deadline := 50*time.Millisecond+5*seen.Took, time.Now().Add(minimiseFor)
	shows := func(candidate []byte) bool {
		var again Observation
		if again, err = t.program.Run(single(candidate), timeout); err != nil || again.bug(b.ID) == nil {
			return false
		}
		seen, e.Inputs = again, [][]byte{candidate}
		return true
	}
	minimise(e.Inputs[0], shows, func() bool { return err == nil && more() && time.Now().Before(deadline) })
	e.IsMinimised = more()
	return errors.Join(err, t.save(b, seen, e))
}

// minimise shrinks an input for as long as it still shows its bug, and then makes
// the bytes that do not matter '0'. It ends early once more says no.
func minimise(input []byte, shows func([]byte) bool, more func() bool) []byte {
	// sweep tries a change of every block, from the end, in ever smaller blocks.
	sweep := func(change func(from, to int) []byte) (changed bool) {
		for size := 1 << bits.Len(uint(len(input))); size > 0; size /= 2 {
			for from := (len(input) - 1) / size * size; from >= 0 && more(); from -= size {
				if candidate := change(from, min(from+size, len(input))); !bytes.Equal(candidate, input) && shows(candidate) {
					input, changed = candidate, true
				}
			}
		}
		return changed
	}
	remove := func(from, to int) []byte { return slices.Concat(input[:from], input[to:]) }
	blank := func(from, to int) []byte {
		return slices.Concat(input[:from], bytes.Repeat([]byte("0"), to-from), input[to:])
	}
	for again := true; again; again = sweep(blank) && sweep(remove) {
		for sweep(remove) {
		}
	}
	return input
}
