package ledger

import (
	"context"
	"errors"
	"strings"
)

// drawsPacking holds for one batch in 256. So packs keep up with batches, however many write them, and few write the same.
func drawsPacking(hash string) bool { return strings.HasPrefix(hash, "00") }

// Pack packs the settled batches that come after the newest pack. Nothing depends on its being called, or on its ending.
func (l *Ledger) Pack(ctx context.Context) error {
	until := l.settledUntil()
	newest, earlier, err := l.newestPack(ctx)
	for from, to := newest.to, until; err == nil && from < until; from, to = to, until {
		var entries [][]byte
		size, last := 0, from
		err = l.eachBatch(ctx, from, until, map[string]second{}, func(n name, batch packedEntries) (bool, error) {
			if size >= fullObject && n.from > last {
				to = n.from
				return false, nil
			}
			more := batch.entries()
			for _, entry := range more {
				size += weightOf(entry)
			}
			entries, last = append(entries, more...), n.from
			return size < fullPack, nil
		})
		switch {
		case err != nil || entries == nil:
		case size >= fullPack: // that second is left to its batches
			to = last + 1
		case l.Fold != nil:
			earlier = [][]byte{l.Fold(append(earlier, entries...))}
			err = l.putPack(ctx, 0, to, earlier)
		default:
			err = l.putPack(ctx, from, to, entries)
		}
	}
	if err != nil || l.Fold == nil {
		return err
	}
	return l.deleteBefore(ctx, newest.to)
}

func (l *Ledger) putPack(ctx context.Context, from, to second, entries [][]byte) error {
	content := encode(entries)
	return l.Bucket.Put(ctx, l.packKey(from, to, hashOf(content)), content)
}

// newestPack is the newest that is sound, if entries are folded, and then they are given too.
func (l *Ledger) newestPack(ctx context.Context) (newest name, entries [][]byte, failure error) {
	err := l.each(ctx, l.packs(), "", l.parsePack, func(p name) bool {
		if l.Fold != nil {
			var pack packedEntries
			if pack, failure = l.get(ctx, p); pack == nil {
				return failure == nil
			}
			entries = pack.entries()
		}
		newest = p
		return false
	})
	return newest, entries, errors.Join(err, failure)
}

// deleteBefore is given the end of the last pack but one, from which others may still be reading on.
func (l *Ledger) deleteBefore(ctx context.Context, end second) (failure error) {
	remove := func(n name) bool {
		failure = l.Bucket.Delete(ctx, n.key)
		return failure == nil
	}
	err := l.each(ctx, l.batches(), "", l.parseBatch, func(n name) bool { return n.from < end && remove(n) })
	if err == nil && failure == nil {
		err = l.each(ctx, l.packs(), "", l.parsePack, func(p name) bool { return p.to >= end || remove(p) })
	}
	return errors.Join(err, failure)
}
