package triage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

const (
	// minimiseFor bounds the shrinking of one input.
	minimiseFor = 10 * time.Second
	// maxHashes bounds what is remembered of a bug's crashes.
	maxHashes = 5000
)

type crashFile struct{ path, hash string }

// hashOf knows a crash by its content. The folder of a sequence is named by that.
func hashOf(path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return filepath.Base(path)
	}
	return fmt.Sprintf("%016x", xxh3.Hash(content))
}

// AddCrash runs an input, or the folder of a sequence, that is said to crash, and returns its bugs.
func (t *Triage) AddCrash(ctx context.Context, file corpus.File) (found []*Bug, err error) {
	if info, statErr := os.Stat(file.Path); statErr == nil && info.IsDir() {
		found, err = t.addSequence(ctx, file)
	} else {
		var r engine.Result
		if found, r, err = t.Try(ctx, file, t.Patience()); err == nil && (r.Outcome == judge.Timeout || r.Outcome == judge.OutOfMemory) {
			found, err = t.AddStall(ctx, file, r.Outcome)
		}
	}
	if found == nil && err == nil {
		found, err = t.addReported(file)
	}
	if found == nil && err == nil {
		t.unrepeated = append(t.unrepeated, crashFile{file.Path, hashOf(file.Path)})
	}
	return found, err
}

// Try runs an input, and returns its bugs if it crashes.
func (t *Triage) Try(ctx context.Context, file corpus.File, timeout time.Duration) (found []*Bug, r engine.Result, err error) {
	input, err := file.Read(t.engine.InputLimit)
	if err != nil {
		return nil, r, err
	}
	started := time.Now()
	if r, err = t.engine.Run(context.WithoutCancel(ctx), input, timeout); err != nil || r.Outcome != judge.Crash {
		return nil, r, err
	}
	found, err = t.take(r, file, bugs.Evidence{Inputs: [][]byte{input}}, time.Since(started))
	return found, r, err
}

// AddStall runs an input that is said to hang, or to run out of memory. It may crash instead, or do neither.
func (t *Triage) AddStall(ctx context.Context, file corpus.File, said judge.Outcome) ([]*Bug, error) {
	input, err := file.Read(t.engine.InputLimit)
	if err != nil {
		return nil, err
	}
	r, err := t.engine.Stall(context.WithoutCancel(ctx), input, t.limitFor(said == judge.OutOfMemory))
	if err != nil || r.Outcome == judge.OK {
		return nil, err
	}
	return t.take(r, file, bugs.Evidence{Inputs: [][]byte{input}}, r.Took)
}

// limitFor leaves time to fill the memory.
func (t *Triage) limitFor(isOutOfMemory bool) time.Duration {
	if isOutOfMemory {
		return max(t.HangsAfter, t.Patience())
	}
	return t.HangsAfter
}

// take adds a crash to its bugs, which may be new. The file is none for the replay of an input that is saved already.
func (t *Triage) take(crash engine.Result, file corpus.File, e bugs.Evidence, took time.Duration) (found []*Bug, err error) {
	for _, r := range identify(crash) {
		b := t.byID[r.ID]
		if b == nil {
			b = t.remember(&Bug{Record: r})
		}
		if found = append(found, b); file.Path != "" {
			// libFuzzer writes one file again whenever it meets that input.
			if !slices.Contains(b.Crashes, file.Path) {
				b.Crashes = append(b.Crashes, file.Path)
			}
			if hash := hashOf(file.Path); !slices.Contains(b.Hashes, hash) {
				b.Hashes = append(b.Hashes[max(0, len(b.Hashes)+1-maxHashes):], hash)
			}
			b.Seen(time.Unix(0, file.Modified))
		} else if b.FirstSeen.IsZero() {
			b.Seen(time.Now())
		}
		if !b.isLive || b.isBettered(&e) {
			err = errors.Join(err, t.keep(b, crash, e, took))
		}
	}
	return found, err
}

func (t *Triage) remember(b *Bug) *Bug {
	b.Crashes, t.all, t.byID[b.ID] = []string{}, append(t.all, b), b
	return b
}

func (b *Bug) isBettered(by *bugs.Evidence) bool {
	switch {
	case b.IsUnrepeated != by.IsUnrepeated:
		return b.IsUnrepeated
	case b.isSequence() != by.IsSequence:
		return b.isSequence()
	default:
		return !by.IsUnrepeated && by.Bytes() < b.InputBytes
	}
}

// keep saves what shows a bug at once, and leaves the minimising for later.
func (t *Triage) keep(b *Bug, crash engine.Result, e bugs.Evidence, took time.Duration) (err error) {
	b.shrink = nil
	if e.IsSequence || e.IsUnrepeated || b.IsStall() {
		return t.save(b, crash, e)
	}
	shows := func(candidate []byte) bool {
		var r engine.Result
		if r, err = t.engine.Run(context.Background(), candidate, 50*time.Millisecond+5*took); err != nil || r.Outcome != judge.Crash || withID(identify(r), b.ID) == nil {
			return false
		}
		crash, e.Inputs = r, [][]byte{candidate}
		return true
	}
	// An earlier triage may have done the work.
	if earlier, readErr := os.ReadFile(b.Input); readErr == nil && !b.isLive && len(earlier) <= e.Bytes() && shows(earlier) {
		e.IsMinimised = b.IsMinimised
	}
	if !e.IsMinimised {
		b.shrink = func(more func() bool) error {
			deadline := time.Now().Add(minimiseFor)
			minimise(e.Inputs[0], shows, func() bool { return err == nil && more() && time.Now().Before(deadline) })
			e.IsMinimised = more()
			return errors.Join(err, t.save(b, crash, e))
		}
	}
	return errors.Join(err, t.save(b, crash, e))
}

// MinimiseOne shrinks the input of a bug that waits for that, and reports whether there was one. The end of the context cuts it short.
func (t *Triage) MinimiseOne(ctx context.Context) (bool, error) {
	at := slices.IndexFunc(t.all, func(b *Bug) bool { return b.shrink != nil })
	if at < 0 || ctx.Err() != nil {
		return false, nil //nolint:nilerr // its input is saved as it is
	}
	shrink := t.all[at].shrink
	t.all[at].shrink = nil
	return true, shrink(func() bool { return ctx.Err() == nil })
}

// Minimise shrinks all that wait.
func (t *Triage) Minimise(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		more, err = t.MinimiseOne(ctx)
	}
	return err
}
