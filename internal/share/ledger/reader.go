package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// A reader that is so far behind looks for packs.
	farBehind = second(30 * time.Minute / time.Second)
	// atOnce is how many batches are fetched side by side, while they have less than fullObject bytes together.
	atOnce = 16
)

// Reader follows a ledger from its beginning. It may give an entry twice, and misses none.
type Reader struct {
	*Ledger
	// next is the first second of which there may be unread batches, and seen has those read since, by their hashes.
	next second
	seen map[string]second
}

// Follow gives a new reader.
func (l *Ledger) Follow() *Reader { return &Reader{Ledger: l, seen: map[string]second{}} }

// Read gives what has been added since it last succeeded. It goes on where an error has stopped it.
func (r *Reader) Read(ctx context.Context, take func(entry []byte) error) error {
	until := r.settledUntil()
	if until-r.next > farBehind {
		if err := r.readPacks(ctx, take); err != nil {
			return err
		}
	}
	return r.readBatches(ctx, until, lastSecond, take)
}

// nextPack is, of packs that are listed newest first, the one that leads furthest on from a second; or else the first after a gap.
func nextPack(packs []name, from second) (at int) {
	at = -1
	for i, p := range packs {
		if p.to > from && (at < 0 || max(p.from, from) < max(packs[at].from, from)) {
			at = i
		}
	}
	return at
}

func (r *Reader) readPacks(ctx context.Context, take func([]byte) error) error {
	var packs []name
	err := r.each(ctx, r.packs(), "", r.parsePack, func(p name) bool {
		packs = append(packs, p)
		return p.to > r.next
	})
	for at := nextPack(packs, r.next); at >= 0 && err == nil; at = nextPack(packs, r.next) {
		p := packs[at]
		if p.from > r.next {
			err = r.readBatches(ctx, p.from, p.from, take)
			continue
		}
		var pack packedEntries
		if pack, err = r.get(ctx, p); pack != nil {
			if err = pack.each(take); err == nil {
				r.advance(p.to)
			}
		}
		packs = slices.Delete(packs, at, at+1)
	}
	return err
}

func (r *Reader) advance(to second) {
	r.next = max(r.next, to)
	maps.DeleteFunc(r.seen, func(_ string, at second) bool { return at < r.next })
}

// readBatches reads those before the end. All before the settled second were there when the listing began.
func (r *Reader) readBatches(ctx context.Context, settled, end second, take func([]byte) error) error {
	err := r.eachBatch(ctx, r.next, end, r.seen, func(n name, batch packedEntries) (bool, error) {
		if err := batch.each(take); err != nil {
			return false, err
		}
		if min(n.from, settled) > r.next {
			r.advance(min(n.from, settled))
		}
		return true, nil
	})
	if err == nil {
		r.advance(settled)
	}
	return err
}

// eachBatch calls visit, in order, with the sound batches of a span that have not been seen, until that says no more.
func (l *Ledger) eachBatch(ctx context.Context, from, to second, seen map[string]second, visit func(name, packedEntries) (bool, error)) error {
	var names []name
	var size int64
	var failure error
	more := true
	flush := func() {
		contents := make([][]byte, len(names))
		var fetches errgroup.Group
		for i, n := range names {
			fetches.Go(func() (err error) {
				contents[i], err = l.fetch(ctx, n)
				return err
			})
		}
		failure = fetches.Wait()
		for i := 0; i < len(names) && more && failure == nil; i++ {
			if _, again := seen[names[i].hash]; again {
				continue
			}
			if batch := l.checked(names[i], contents[i]); batch != nil {
				if more, failure = visit(names[i], batch); failure == nil {
					seen[names[i].hash] = names[i].from
				}
			}
		}
		names, size = names[:0], 0
	}
	err := l.each(ctx, l.batches(), l.batchesFrom(from), l.parseBatch, func(n name) bool {
		if at, again := seen[n.hash]; again {
			seen[n.hash] = max(at, n.from)
		} else if n.from < to {
			if names, size = append(names, n), size+n.size; len(names) == atOnce || size >= fullObject {
				flush()
			}
		}
		return n.from < to && more && failure == nil
	})
	if err == nil && more && failure == nil {
		flush()
	}
	return cmp.Or(err, failure)
}
