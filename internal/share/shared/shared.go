// Package shared is a campaign on many machines: its ledgers, and what one worker adds to them and takes from them.
package shared

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/share/ledger"
	"github.com/sanshift/sanshift/internal/share/tally"
	"github.com/sanshift/sanshift/internal/text/once"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// formatVersion is that of the ledgers and of their entries.
const formatVersion = 1

// Ledgers are those of a shared campaign, one for each kind of entry, so that nobody reads what is of no use to them.
type Ledgers struct {
	Bucket bucket.Bucket
	// Unrepeated has the inputs that have crashed once, and belong to no bug.
	Inputs, Bugs, Unrepeated, Heartbeats *ledger.Ledger
	warn                                 func(message string)
}

// In makes no request.
func In(b bucket.Bucket, warn func(message string)) *Ledgers {
	named := func(folder string) *ledger.Ledger { return &ledger.Ledger{Bucket: b, Folder: folder, Warn: warn} }
	// One object may hold a million entries that are all bad in the same way.
	c := &Ledgers{b, named("inputs"), named("bugs"), named("unrepeated"), named("beats"), once.Each(warn)}
	c.Heartbeats.Fold = func(entries [][]byte) []byte { return tally.Fold(slices.DeleteFunc(entries, hasTooManyValues)) }
	return c
}

// Visit opens a campaign that exists, to read it.
func Visit(ctx context.Context, address string, warn func(message string)) (*Ledgers, error) {
	b, err := bucket.Open(address)
	if err != nil {
		return nil, err
	}
	c := In(b, warn)
	if _, err := c.ID(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Ledgers) failure(err error) error {
	if err == nil {
		return nil
	} else if errors.Is(err, bucket.ErrRefused) {
		return fmt.Errorf("%s is %w", c.Bucket, err)
	}
	return fmt.Errorf("%s cannot be reached: %w", c.Bucket, err)
}

// mark is what the object holds by which a place is known as a campaign's.
type mark struct {
	Version int `json:"version"`
	// ID tells a campaign from an earlier one in its place. It may be empty.
	ID string `json:"id,omitempty"`
}

// ID changes when the campaign is deleted, and another is begun in its place.
func (c *Ledgers) ID(ctx context.Context) (string, error) {
	m, err := c.readMark(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no campaign in %s: give the URL of its `sanshift fuzz --sync`", c.Bucket)
	}
	return m.ID, c.failure(err)
}

func (c *Ledgers) readMark(ctx context.Context) (m mark, err error) {
	text, err := c.Bucket.Get(ctx, bucket.Mark, maxNote)
	if err != nil {
		return m, err
	} else if json.Unmarshal(text, &m) != nil {
		c.warn(fmt.Sprintf("%q in %s is skipped: it is damaged", bucket.Mark, c.Bucket))
	} else if m.Version > formatVersion {
		return m, fmt.Errorf("%w (it has format version %d, and this sanshift reads version %d): update sanshift", bucket.ErrRefused, m.Version, formatVersion)
	}
	return m, nil
}

// maxValues bounds an entry of JSON, in which three bytes can stand for a hundred in memory.
const maxValues = 1 << 19

var errTooManyValues = fmt.Errorf("it has over %d values", maxValues)

func hasTooManyValues(entry []byte) bool { return bytes.Count(entry, []byte(",")) > maxValues }

// Follower keeps a campaign's bugs up to date.
type Follower struct {
	*ledger.Reader
	List bugs.SharedList
	warn func(message string)
	// first is the target of the bugs that name none.
	first *target.Target
}

// FollowBugs gives a follower that has yet to read.
func (c *Ledgers) FollowBugs() *Follower {
	return &Follower{Reader: c.Bugs.Follow(), List: bugs.SharedList{}, warn: c.warn}
}

// Update gives the ids of which it has learned something, even if it fails.
func (f *Follower) Update(ctx context.Context) (changed []string, err error) {
	err = f.Read(ctx, func(entry []byte) error {
		finding, err := bugs.SharedBug{}, errTooManyValues
		if !hasTooManyValues(entry) {
			finding, err = bugs.Decode(entry)
		}
		finding.Target = cmp.Or(finding.Target, f.first)
		if err != nil {
			f.warn(fmt.Sprintf("a bug in %s is skipped: %v", f.Bucket, err))
		} else if f.List.Add(finding) {
			changed = append(changed, finding.ID)
		}
		return nil
	})
	return changed, err
}

// Findings gives all bugs, the oldest first.
func (c *Ledgers) Findings(ctx context.Context) ([]bugs.SharedBug, error) {
	f, sum := c.FollowBugs(), tally.Tally{}
	record, err := c.ReadRecord(ctx)
	f.first = record.First
	if err != nil {
		return nil, err
	} else if f.first == nil && record.Command != nil {
		f.first = &record.Command.Target
	}
	if _, err = f.Update(ctx); err == nil {
		err = c.UpdateTally(ctx, c.Heartbeats.Follow(), &sum)
	}
	findings := slices.AppendSeq([]bugs.SharedBug{}, maps.Values(f.List))
	for i := range findings {
		findings[i].Seen(sum.Met[findings[i].ID])
	}
	slices.SortFunc(findings, func(a, b bugs.SharedBug) int { return bugs.Older(&a.Bug, &b.Bug) })
	return findings, c.failure(err)
}

// UpdateTally adds the heartbeats that a reader of them has not had.
func (c *Ledgers) UpdateTally(ctx context.Context, r *ledger.Reader, t *tally.Tally) error {
	return r.Read(ctx, func(entry []byte) error {
		err := errTooManyValues
		if !hasTooManyValues(entry) {
			err = t.Take(entry)
		}
		if err != nil {
			c.warn(fmt.Sprintf("a worker's statistics in %s are skipped: %v", c.Bucket, err))
		}
		return nil
	})
}

var errEnough = errors.New("enough")

// Download writes a ledger's first inputs into a folder, named by their content. A limit of 0 is none.
func (c *Ledgers) Download(ctx context.Context, l *ledger.Ledger, folder string, limit int) error {
	if err := saved.Folder(folder); err != nil {
		return err
	}
	var unwritten error
	err := l.Follow().Read(ctx, func(input []byte) error {
		unwritten = saved.Whole(filepath.Join(folder, saved.Hash(input)), input)
		limit--
		if unwritten != nil || limit == 0 {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return unwritten
	}
	return c.failure(err)
}
