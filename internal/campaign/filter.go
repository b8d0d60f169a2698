package campaign

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sanshift/sanshift/internal/campaign/fuzzers"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/replay"
	"github.com/sanshift/sanshift/internal/workdir"
)

// coverageRunner runs an input. The coverage holds until the next run.
type coverageRunner interface {
	run(ctx context.Context, input []byte, timeout time.Duration) (outcome judge.Outcome, coverage []byte, err error)
	inputLimit() int
	Close() error
}

type sessionRunner struct{ *replay.Session }

func (s sessionRunner) run(ctx context.Context, input []byte, timeout time.Duration) (judge.Outcome, []byte, error) {
	r, err := s.Engine.Run(ctx, input, timeout)
	return r.Outcome, s.Engine.Coverage, err
}

func (s sessionRunner) inputLimit() int { return s.Engine.InputLimit }

// filter runs each input that the fuzzer queues, and each that another worker has published. That counts this
// build's edges, and lets pass, either way, only what adds coverage. It is safe for concurrent use.
type filter struct {
	fuzzer fuzzers.Fuzzer
	terms  fuzzers.Terms
	// shares is set if there are other workers.
	shares bool

	// The mutex following guards the queues, running guards the runner, and mutex guards the fields below it.
	following sync.Mutex
	queues    []*queueFollower
	running   sync.Mutex
	runner    coverageRunner

	mutex sync.Mutex
	// had is what the fuzzer has, theirs what the shared campaign has, and failed what the inputs have that did not end well.
	had, theirs features
	failed      map[judge.Outcome]*features
	figures     queueFigures
	// seeds and waiting have yet to be published. passed has the hashes of the others' inputs, if all of those pass.
	seeds   map[uint64][]byte
	waiting []queued
	passed  map[uint64]bool
}

// queueFigures is what the filter has counted.
type queueFigures struct {
	// paths counts the inputs that have added to the edges, and corpus all in the main instance's queue.
	edges, paths, corpus int
	lastPath             time.Time
}

// queued is an input of the fuzzer's own.
type queued struct {
	input []byte
	added []feature
	// isOld is set if it was there before this run, and so may well have been published.
	isOld bool
}

func newFilter(r coverageRunner, fuzzer fuzzers.Fuzzer, shares bool) *filter {
	f := &filter{
		runner: r, fuzzer: fuzzer, terms: fuzzer.Terms(), shares: shares,
		failed: map[judge.Outcome]*features{}, seeds: map[uint64][]byte{}, passed: map[uint64]bool{},
	}
	for _, home := range fuzzer.Homes() {
		f.queues = append(f.queues, &queueFollower{folder: home.Queue(), seen: map[string]bool{}})
	}
	return f
}

func (f *filter) close() error {
	f.running.Lock()
	defer f.running.Unlock()
	return f.runner.Close()
}

func (f *filter) outcomeOf(ctx context.Context, input []byte, timeout time.Duration) (judge.Outcome, error) {
	f.running.Lock()
	defer f.running.Unlock()
	outcome, _, err := f.runner.run(ctx, input, timeout)
	return outcome, err
}

// run calls passes with the coverage of an input that ends well. Any other is left for triage, if it takes a new path.
func (f *filter) run(ctx context.Context, input []byte, passes func(coverage []byte) error) error {
	f.running.Lock()
	defer f.running.Unlock()
	if ctx.Err() != nil { // the runner may be closed
		return ctx.Err()
	}
	outcome, coverage, err := f.runner.run(ctx, input, f.terms.HangsAfter)
	if err != nil {
		return err
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if outcome == judge.OK {
		return passes(coverage)
	}
	if f.failed[outcome] == nil {
		f.failed[outcome] = &features{}
	}
	if f.failed[outcome].add(coverage) == nil {
		return nil
	}
	return f.fuzzer.Homes()[0].SaveReplayed(workdir.FailureOf(outcome), input)
}

// takeQueues takes what the fuzzer has queued, but for files younger than the age. The end of the context is no failure.
func (f *filter) takeQueues(ctx context.Context, age time.Duration, began time.Time) error {
	f.following.Lock()
	defer f.following.Unlock()
	for _, q := range f.queues {
		err := q.readNew(age, f.runner.inputLimit(), func(input []byte, written time.Time) error { return f.takeOwn(ctx, input, written.Before(began)) })
		if err != nil {
			return unlessEnded(ctx, err)
		}
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.figures.corpus = f.queues[0].count
	return nil
}

// takeOwn takes an input of the fuzzer's queue.
func (f *filter) takeOwn(ctx context.Context, input []byte, isOld bool) error {
	return f.run(ctx, input, func(coverage []byte) error {
		added := f.had.add(coverage)
		if added != nil {
			f.figures.paths++
		}
		if added != nil && !isOld {
			f.figures.lastPath = time.Now()
		}
		if f.shares && (added != nil || f.terms.SeesMoreThanEdges) {
			f.waiting = append(f.waiting, queued{input, added, isOld})
		}
		return nil
	})
}

// takeTheirs takes an input of the shared campaign.
func (f *filter) takeTheirs(ctx context.Context, input []byte) error {
	if len(input) == 0 || len(input) > f.terms.MaxSeed {
		return nil
	}
	return f.run(ctx, input, func(coverage []byte) error {
		hash := xxh3.Hash(input)
		delete(f.seeds, hash)
		f.theirs.add(coverage)
		if f.terms.SeesMoreThanEdges {
			f.passed[hash] = true
		}
		if f.had.add(coverage) != nil {
			f.figures.paths++
		} else if !f.terms.SeesMoreThanEdges {
			return nil
		}
		return f.fuzzer.Add(input)
	})
}

// takeSeed has a seed published whatever it covers, since it may cover more in another build. It takes no lock, and so must
// come before the fuzzing begins.
func (f *filter) takeSeed(seed []byte) {
	if f.shares {
		f.seeds[xxh3.Hash(seed)] = seed
	}
}

// outgoing gives what the shared campaign lacks. The seeds come apart, and in order, so that the batches of all who have them are the same.
func (f *filter) outgoing(withOld bool) (seeds, found [][]byte) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.waiting = slices.DeleteFunc(f.waiting, func(q queued) bool {
		if q.isOld && !withOld {
			return false
		}
		if hash := xxh3.Hash(q.input); f.seeds[hash] == nil && !f.passed[hash] && (f.terms.SeesMoreThanEdges || !f.theirs.hasAll(q.added)) {
			found = append(found, q.input)
		}
		return true
	})
	if withOld {
		seeds = slices.SortedFunc(maps.Values(f.seeds), bytes.Compare)
		clear(f.seeds)
	}
	return seeds, found
}

func (f *filter) coverage() queueFigures {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.figures.edges = f.had.edges
	return f.figures
}
