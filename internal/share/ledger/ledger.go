// Package ledger lets any number of machines add to one list in a bucket, and follow it, with no lock and no leader.
//
// A batch is named by a time and its hash. Its writer sees to it that it is there soon after that time, by the
// bucket's clock, so a reader lists only the last minutes. Packs repeat older batches in few objects, for newcomers.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/sanshift/sanshift/internal/share/bucket"
)

const (
	// A batch that has arrived later than promptly after its name's time is written again, under a later one.
	promptly = 30 * time.Second
	// settled is how long after its time no more batches are expected. It allows for NFS's caches, of up to a minute.
	settled = 2 * time.Minute
)

// Ledger is safe for concurrent use.
type Ledger struct {
	Bucket bucket.Bucket
	Folder string
	// Fold, if set, sums entries up in one. Packs then hold only that, and what they have replaced is deleted.
	Fold func(entries [][]byte) []byte
	// Warn hears of each object that is skipped.
	Warn func(message string)

	skipped sync.Map
}

// Append adds entries of at most MaxEntry bytes, in as few batches as hold them. If it fails, some may have been added.
// One caller in many is told that it is its turn to Pack.
func (l *Ledger) Append(ctx context.Context, entries [][]byte) (packDue bool, err error) {
	for len(entries) > 0 && err == nil {
		count := 0
		for size := 0; count < len(entries) && size < fullObject; count++ {
			size += weightOf(entries[count])
		}
		content := encode(entries[:count])
		hash := hashOf(content)
		err = l.putBatch(ctx, content, hash)
		entries, packDue = entries[count:], packDue || drawsPacking(hash)
	}
	return packDue, err
}

func (l *Ledger) putBatch(ctx context.Context, content []byte, hash string) error {
	for lead := time.Duration(0); ctx.Err() == nil; {
		began, named := time.Now(), l.Bucket.Now().Add(lead)
		if err := l.Bucket.Put(ctx, l.batchesFrom(second(named.Unix()))+"-"+hash, content); err != nil || l.Bucket.Now().Sub(named) <= promptly {
			return err
		}
		lead = time.Since(began)
	}
	return ctx.Err()
}

func (l *Ledger) settledUntil() second { return second(l.Bucket.Now().Add(-settled).Unix()) }

func (l *Ledger) skip(key string, why error) {
	if _, again := l.skipped.LoadOrStore(key, true); !again {
		l.Warn(fmt.Sprintf("%q in %s is skipped: %v", key, l.Bucket, why))
	}
}

// each calls visit with the objects that are ours, until that says no more.
func (l *Ledger) each(ctx context.Context, folder, after string, parse func(string) (name, bool), visit func(name) bool) error {
	for listed, err := range l.Bucket.List(ctx, folder, after) {
		if err != nil {
			return err
		}
		n, ok := parse(listed.Key)
		n.size = listed.Size
		if !ok {
			l.skip(listed.Key, errors.New("sanshift has not written it"))
		} else if n.size > maxObject {
			l.skip(listed.Key, errOverLimit)
		} else if !visit(n) {
			break
		}
	}
	return nil
}

// fetch gives nothing for an object that is gone or unreadable. An error means that the bucket cannot be reached.
func (l *Ledger) fetch(ctx context.Context, n name) ([]byte, error) {
	content, err := l.Bucket.Get(ctx, n.key, maxObject)
	switch {
	case errors.Is(err, fs.ErrNotExist): // a pack has replaced it
		return nil, nil
	case bucket.IsUnreadable(err):
		l.skip(n.key, err)
		return nil, nil
	default:
		return content, err
	}
}

// checked names what has been fetched, and gives nil, if it is not sound.
func (l *Ledger) checked(n name, content []byte) packedEntries {
	if content == nil {
		return nil
	}
	o, err := check(content, n.hash)
	if err != nil {
		l.skip(n.key, err)
	}
	return o
}

func (l *Ledger) get(ctx context.Context, n name) (packedEntries, error) {
	content, err := l.fetch(ctx, n)
	if err != nil {
		return nil, err
	}
	return l.checked(n, content), nil
}
