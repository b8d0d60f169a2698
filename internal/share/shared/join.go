package shared

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"

	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/share/bucket"
)

// Membership has the terms on which a worker joins.
type Membership struct {
	Command target.Command
	// WasThere is set if the worker has been in this campaign before, so that an empty place is one that is not mounted.
	WasThere bool
	// AcceptsChange lets the worker make the campaign that of its own command, or begin it anew.
	AcceptsChange bool
}

// clockKeys is how many objects the workers write to learn the bucket's time. Some stores take only one write a second for a key.
const clockKeys = 1024

// Join begins the campaign if there is none, and has to succeed before any other request.
// It fails with a *target.Mismatch for the campaign of another command.
func (w *Worker) Join(ctx context.Context) error {
	_, err := w.readMark(ctx)
	switch isNew := errors.Is(err, fs.ErrNotExist); {
	case isNew && w.terms.WasThere && !w.terms.AcceptsChange:
		return w.failure(errors.New("its campaign was there before and is gone, as when a disk is not mounted (--accept-change begins a new one)"))
	case isNew:
		text, _ := json.Marshal(mark{formatVersion, fmt.Sprintf("%016x", rand.Uint64())}) // it is a number and a string
		err = w.Bucket.Put(ctx, bucket.Mark, append(text, '\n'))
	case err == nil:
		if _, err := w.checkRecord(ctx); err != nil {
			return err
		}
		// A write shows that this machine may write, and what time the bucket has.
		err = w.Bucket.Put(ctx, fmt.Sprint("clock/", rand.N(clockKeys)), nil)
	}
	return w.failure(err)
}

func (w *Worker) checkRecord(ctx context.Context) (Header, error) {
	r, err := w.ReadRecord(ctx)
	if err == nil && !w.terms.AcceptsChange {
		err = r.Check(w.Bucket.String(), w.terms.Command.Target)
	}
	return r, err
}

// Register records the worker's command, unless the campaign has it. That comes before anything is published,
// and only once the program has been seen to read its input: a command with a mistake must not keep out the right one.
func (w *Worker) Register(ctx context.Context) error {
	r, err := w.checkRecord(ctx)
	if err != nil {
		return err
	}
	r, isChanged := r.with(w.terms.Command)
	w.follower.first = r.First
	if !isChanged {
		return nil
	}
	text, _ := json.Marshal(r) // it is made of strings
	return w.failure(w.Bucket.Put(ctx, recordKey, append(text, '\n')))
}
