package campaign

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// sieve runs each input that the fuzzer queues, and each that another worker has published. That counts this
// build's edges, and lets pass, either way, only what adds coverage. It is safe for concurrent use.
type sieve struct {
	// running guards the engine and the fuzzer's staging, and mutex all that comes after it.
	running sync.Mutex
	engine  *engine.Engine
	fuzzer  fuzzer
	limit   time.Duration
	// shares is set if there are other workers, and passesAll if the fuzzer is guided by more than edges.
	shares, passesAll bool

	mutex sync.Mutex
	// had is what the fuzzer has, theirs what the shared campaign has, and failed what the inputs have that did not end well.
	had, theirs features
	failed      map[judge.Outcome]*features
	lastPath    time.Time
	// seeds and waiting have yet to be published. passed has the hashes of what has been passed on under passesAll.
	seeds   map[uint64][]byte
	waiting []find
	passed  map[uint64]bool
}

type find struct {
	input []byte
	added []feature
	// isOld is set if it was there before this run, and so may well have been published.
	isOld bool
}

func (c *campaign) openSieve(ctx context.Context) (s *sieve, err error) {
	s = &sieve{
		fuzzer: c.fuzzer, limit: c.triage.HangsAfter, shares: c.worker != nil, passesAll: c.fuzzer.seesMoreThanEdges(),
		failed: map[judge.Outcome]*features{}, seeds: map[uint64][]byte{}, passed: map[uint64]bool{},
	}
	job := c.With(map[string]string{"gate": "off", "trace": "", "sample_every": fmt.Sprint(1 << 30)})
	job.Env = append(slices.Clone(job.Env), "LSAN_OPTIONS=detect_leaks=0") // those are for the fuzzer to find
	s.engine, err = engine.Open(ctx, job, engine.Config{Wiring: runner.Wiring{InputLimit: maxSeed}, FuzzerFolder: c.fuzzer.homes()[0]})
	return s, err
}

func (s *sieve) close() error {
	s.running.Lock()
	defer s.running.Unlock()
	return s.engine.Close()
}

// failures are the folders, beside the fuzzer's own, for the inputs that do not end well here.
var failures = map[judge.Outcome]string{judge.Crash: "crashes-replayed", judge.Timeout: saved.HangsName + "-replayed", judge.OutOfMemory: saved.OutOfMemoryName}

// run calls sift with the coverage of an input that ends well. Any other is left for triage, if it takes a new path.
func (s *sieve) run(ctx context.Context, input []byte, sift func(coverage []byte) error) error {
	s.running.Lock()
	defer s.running.Unlock()
	if ctx.Err() != nil { // the engine may be closed
		return ctx.Err()
	}
	r, err := s.engine.Run(ctx, input, s.limit)
	if err != nil {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if r.Outcome == judge.OK {
		return sift(s.engine.Coverage)
	}
	if s.failed[r.Outcome] == nil {
		s.failed[r.Outcome] = &features{}
	}
	if s.failed[r.Outcome].add(s.engine.Coverage) == nil {
		return nil
	}
	return saved.Input(filepath.Join(s.fuzzer.homes()[0], failures[r.Outcome]), "replayed", input)
}

// takeOwn takes an input of the fuzzer's queue.
func (s *sieve) takeOwn(ctx context.Context, input []byte, isOld bool) error {
	return s.run(ctx, input, func(coverage []byte) error {
		added := s.had.add(coverage)
		if added != nil && !isOld {
			s.lastPath = time.Now()
		}
		if s.shares && (added != nil || s.passesAll) {
			s.waiting = append(s.waiting, find{input, added, isOld})
		}
		return nil
	})
}

// takeTheirs takes an input of the shared campaign.
func (s *sieve) takeTheirs(ctx context.Context, input []byte) error {
	if len(input) == 0 || len(input) > maxSeed {
		return nil
	}
	return s.run(ctx, input, func(coverage []byte) error {
		hash := xxh3.Hash(input)
		delete(s.seeds, hash)
		if s.theirs.add(coverage); s.passesAll {
			s.passed[hash] = true
		}
		if s.had.add(coverage) == nil && !s.passesAll {
			return nil
		}
		return s.fuzzer.stage(input)
	})
}

// takeSeed has one published whatever it covers, since it may cover more in another build.
func (s *sieve) takeSeed(seed []byte) {
	if s.shares {
		s.seeds[xxh3.Hash(seed)] = seed
	}
}

// outgoing gives what the shared campaign lacks. The seeds come apart, and in order, so that the batches of all who have them are the same.
func (s *sieve) outgoing(withOld bool) (seeds, found [][]byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.waiting = slices.DeleteFunc(s.waiting, func(f find) bool {
		if f.isOld && !withOld {
			return false
		}
		if hash := xxh3.Hash(f.input); s.seeds[hash] == nil && !s.passed[hash] && (s.passesAll || !s.theirs.hasAll(f.added)) {
			found = append(found, f.input)
		}
		return true
	})
	if withOld {
		seeds = slices.SortedFunc(maps.Values(s.seeds), bytes.Compare)
		clear(s.seeds)
	}
	return seeds, found
}

func (s *sieve) coverage() (edges int, lastPath time.Time) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.had.edges, s.lastPath
}
