package campaign

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// seedLimit is how long the fuzzer lets a seed run: what -t says, or else afl-fuzz's second.
func seedLimit(flags []string) time.Duration {
	if at := slices.Index(flags, "-t"); at >= 0 && at+1 < len(flags) {
		if ms, err := strconv.Atoi(strings.TrimSuffix(flags[at+1], "+")); err == nil && ms > 0 {
			return time.Duration(ms) * time.Millisecond
		}
	}
	return time.Second
}

// isTooSlow runs a seed as the fuzzer will, which is faster than triage does.
func (c *campaign) isTooSlow(ctx context.Context, seed corpus.File, limit time.Duration) (slow bool, err error) {
	input, err := seed.Read(maxSeed)
	if err != nil {
		return false, err
	}
	job := c.aside(nil)
	e, err := engine.Open(ctx, job, engine.Config{})
	if err != nil {
		return false, err
	}
	r, err := e.Run(ctx, input, limit)
	return r.Outcome == judge.Timeout, errors.Join(err, e.Close())
}

// forgetFailedStart removes what afl-fuzz has left if it never got past the seeds, since it would stumble there again.
// It removes nothing but copies of seeds.
func (f *aflFuzzer) forgetFailedStart() error {
	stale := []string{f.seedFolder()}
	for _, home := range corpus.Instances(f.Output) {
		if _, err := os.Stat(filepath.Join(home, "fuzzer_stats")); err == nil {
			return nil
		}
		stale = append(stale, filepath.Join(home, "queue"), filepath.Join(home, "_resume"))
	}
	for _, folder := range stale {
		files, _ := corpus.List(folder) // it may not exist
		for _, file := range files {
			if content, err := file.Read(maxSeed); err != nil || !f.staged[hashOf(content)] {
				return nil //nolint:nilerr // it is no seed
			}
		}
	}
	var err error
	for _, folder := range stale {
		err = errors.Join(err, os.RemoveAll(folder))
	}
	clear(f.staged)
	return err
}
