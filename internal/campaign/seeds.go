package campaign

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/campaign/fuzzers"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// listSeeds gives none if there is no folder.
func listSeeds(folder string, output workdir.Campaign) ([]corpus.File, error) {
	if folder == "" {
		return nil, nil
	}
	// The output may be the user's working folder, with the seeds below it.
	isOurs := func(own string) bool { return corpus.Overlap(own, folder) }
	if corpus.Contains(folder, string(output)) || slices.ContainsFunc(output.Written(), isOurs) {
		return nil, fmt.Errorf("one of %s and %s lies in the other, where the fuzzer could change the seeds: keep them apart", folder, output)
	}
	seeds, err := corpus.List(folder)
	if err != nil {
		return nil, fmt.Errorf("%w: give -i a folder of sample inputs", err)
	}
	if !slices.ContainsFunc(seeds, func(f corpus.File) bool { return f.Size > 0 }) {
		return nil, fmt.Errorf("%s holds no seeds: put at least one small input there, which is not empty", folder)
	}
	return seeds, nil
}

// fetchedSeeds is how many inputs a worker without seeds begins with.
const fetchedSeeds = 100

// sharedSeeds gives a worker without seeds some of the shared campaign's inputs, or else some of its own.
func (c *invocation) sharedSeeds(ctx context.Context) ([]corpus.File, error) {
	if own := c.fuzzer.Homes()[0].Inputs(); len(own) > 0 && !c.syncer.hasJoined.Load() {
		return own[:min(len(own), fetchedSeeds)], nil
	}
	w, folder := c.syncer.worker, filepath.Join(c.folder.Scratch(), "seeds")
	if err := w.Download(ctx, w.Inputs, folder, fetchedSeeds); err != nil {
		return nil, fmt.Errorf("%w: give -i a folder of seeds, to begin without it", err)
	}
	seeds, err := corpus.List(folder)
	if own := c.fuzzer.Homes()[0].Inputs(); err == nil && seeds == nil {
		if seeds = own[:min(len(own), fetchedSeeds)]; len(seeds) == 0 {
			err = fmt.Errorf("%s has no inputs yet: give -i a folder of seeds", w.Bucket)
		}
	}
	return seeds, err
}

// patientHangs is how many seeds may take all of triage's time before they count as hangs. They could yet crash.
const patientHangs = 3

// sower gives the fuzzer the seeds that neither crash nor hang. Those that crash are findings, and
// so are the inputs of an earlier queue that crash now, which afl-fuzz would skip.
type sower struct {
	fuzzer    fuzzers.Fuzzer
	triage    *triage.Triage
	filter    *filter
	collector *collector
	// keepsLeaks and keepsShallow are set if an input with such a finding can be fuzzed all the same.
	keepsLeaks, keepsShallow bool
	status, warn             func(string)

	usable, hangs, crashes int
}

func (s *sower) sow(ctx context.Context, seeds []corpus.File) error {
	all := slices.Concat(seeds, s.fuzzer.Homes()[0].Inputs())
	for i, file := range all {
		s.status(fmt.Sprintf("trying the seeds: %d of %d", i+1, len(all)))
		err := s.try(ctx, file, i < len(seeds))
		if errors.Is(err, corpus.ErrBadFile) {
			s.warn(err.Error())
		} else if err != nil || ctx.Err() != nil {
			return unlessEnded(ctx, err)
		}
	}
	switch {
	case s.usable > 0:
		return nil
	case s.hangs > 0:
		return errors.New("every seed hangs or crashes: add one that the program gets through, or raise -t")
	case s.crashes > 0:
		return errors.New("every seed crashes: add one that the program survives, or fix the bug")
	default:
		return errors.New("no seed can be used: add a small one, which is not empty")
	}
}

func (s *sower) leaveOut(seed corpus.File, why string) {
	s.warn(fmt.Sprintf("the seed %q is left out, %s", seed.Path, why))
}

// crashAmong gives the bug at which the fuzzer's run of an input would end, if there is one.
func (s *sower) crashAmong(found []*triage.Listed, seen triage.Observation) *triage.Listed {
	for i, b := range found {
		if isPassed := (s.keepsShallow && i < seen.Shallow) || (s.keepsLeaks && b.IsLeak()); !isPassed {
			return b
		}
	}
	return nil
}

// try runs a seed, or else an input of the queue, which stays there whatever it does.
func (s *sower) try(ctx context.Context, file corpus.File, isSeed bool) error {
	terms := s.fuzzer.Terms()
	switch {
	case file.Size == 0 && isSeed:
		s.leaveOut(file, "being empty: put something in it, or move it away")
		return nil
	case file.Size > int64(terms.MaxSeed) && isSeed:
		s.leaveOut(file, fmt.Sprintf("being over the fuzzer's %d bytes: use a smaller one, or raise -G", terms.MaxSeed))
		return nil
	}
	timeout := max(s.triage.Patience, terms.SeedLimit)
	if s.hangs >= patientHangs {
		timeout = 2 * terms.SeedLimit
	}
	file.Modified = time.Now().UnixNano() // this is when its bug is seen
	found, seen, err := s.triage.Try(file, timeout)
	if err != nil {
		return err
	}
	if crash := s.crashAmong(found, seen); crash != nil {
		s.crashes++
		if isSeed {
			s.leaveOut(file, fmt.Sprintf("because it crashes with %s: fix that bug, or move the file away", crash))
		}
		return nil
	} else if found != nil {
		s.collector.note(found)
	}
	input, err := file.Read(int(file.Size))
	if err != nil {
		return err
	}
	if isSeed {
		return s.add(ctx, file, input, seen)
	}
	if seen.Outcome == judge.Timeout {
		s.hangs++
		return nil
	}
	// With no seed of use, the fuzzer still needs one input that is known to end well.
	s.usable++
	if s.usable == 1 && len(input) > 0 {
		return s.fuzzer.Add(input)
	}
	return nil
}

// add takes a seed that does not crash.
func (s *sower) add(ctx context.Context, seed corpus.File, input []byte, seen triage.Observation) (err error) {
	limit, outcome := s.fuzzer.Terms().SeedLimit, seen.Outcome
	// The fuzzer runs it faster than triage has.
	if seen.Took >= limit && outcome != judge.OutOfMemory {
		if outcome, err = s.filter.outcomeOf(ctx, input, limit); err != nil {
			return err
		}
	}
	switch outcome {
	case judge.Timeout:
		s.hangs++
		s.leaveOut(seed, fmt.Sprintf("because it runs for more than %v: fix that hang, raise -t, or move the file away", limit))
		_, err = s.triage.Add(seed, workdir.Hang)
		return err
	case judge.OutOfMemory:
		if _, err := s.triage.Add(seed, workdir.OutOfMemory); err != nil {
			return err
		}
	default:
	}
	s.usable++
	s.filter.takeSeed(input)
	return s.fuzzer.Add(input)
}
