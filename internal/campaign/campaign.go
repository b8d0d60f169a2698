// Package campaign runs instances of AFL++ or of libFuzzer on a bundle, and
// triages their crashes as they come. It may be one worker of a shared campaign.
package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/share/tally"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// Options describes a campaign. The job's Bundle may also be a program to make one of.
type Options struct {
	engine.Job
	Seeds, Output, Known string
	Instances            int
	// Time is how long to fuzz; 0 is until the context ends.
	Time time.Duration
	// Engine is the fuzzer. Without one, it is the one that the bundle was linked for, or else AFL++.
	Engine config.Engine
	// Flags are afl-fuzz's options.
	Flags []string
	// FailOn is as in triage.
	FailOn []string
	// Sync, if set, is the address of a shared campaign, which has a round in each SyncEvery. Seeds may then be empty.
	Sync      string
	SyncEvery time.Duration
	// Name is what `sanshift status` calls this worker.
	Name string
	// Build makes a bundle of a program, which may be one without source.
	Build  func(context.Context, Order) error
	Binary bool
	// Recipe has absolute folders, as a bundle's has.
	Recipe bundle.Recipe
	// Status is called every second with a line that replaces the last, and Tell with one that stays.
	Status, Tell func(line string)
}

// fuzzer is all that differs between the engines.
type fuzzer interface {
	fmt.Stringer
	// homes are the folders with its queues, crashes and hangs. The main instance's comes first.
	homes() []string
	stage(seed []byte) error
	seedLimit() time.Duration
	// prepare has triage judge as the fuzzer does.
	prepare(*triage.Options)
	seesMoreThanEdges() bool
	// run has an instance fuzz until the context ends, or it is done.
	run(ctx context.Context, name string) error
	hasFuzzed(name string, since time.Time) bool
	// check fails if it is seen to test nothing.
	check(since time.Time) error
	progress() progress
	hasNewPath() bool
}

type campaign struct {
	Options
	began, fuzzingSince time.Time
	// warnAgain does not leave repeats out, as Warn does.
	warnAgain  func(message string)
	manifest   bundle.Manifest
	fuzzer     fuzzer
	probe      probe
	emptySeeds []corpus.File
	toldFlat   bool
	leaksOnce  bool
	// completion, if set, has yet to be taken up. earlier counts the executions before it was.
	completion *completion
	earlier    int

	triage *triage.Triage
	// triaged has the path of each crash so far. afl-fuzz renames folders, so the key has only the file's name.
	triaged map[corpus.File]string
	// fruitless counts, by their folders, those that have shown no bug.
	fruitless   map[string]int
	isListStale bool

	sieve     *sieve
	queues    []*queue
	following sync.WaitGroup
	corpus    atomic.Int64
	// worker is nil unless the campaign is shared.
	worker *worker

	beat    tally.Beat
	met     map[string]time.Time
	tally   tally.Tally
	tallied time.Time
}

// Run fuzzes until the time is up, the context ends or the main instance does.
// The bugs include those of earlier runs in the folder, and of other workers, that this build has.
func Run(ctx context.Context, o Options) (bugs *triage.Triage, err error) {
	c := &campaign{Options: o, began: time.Now(), warnAgain: o.Warn, triaged: map[corpus.File]string{}, fruitless: map[string]int{}, met: map[string]time.Time{}}
	// Every instance has the same things to say.
	var warned sync.Map
	c.Warn = func(message string) {
		if _, again := warned.LoadOrStore(message, true); !again {
			o.Warn(message)
		}
	}
	var seeds []corpus.File
	if c.Seeds != "" {
		if seeds, err = c.listSeeds(); err != nil {
			return nil, err
		}
	}
	lock, err := lockOutput(c.Output)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	// What a killed campaign leaves there, the next one removes.
	c.Scratch = filepath.Join(c.Output, ".scratch")
	if err := errors.Join(os.RemoveAll(c.Scratch), os.Mkdir(c.Scratch, 0o755)); err != nil {
		return nil, err
	}
	defer os.RemoveAll(c.Scratch)
	if c.Sync != "" {
		if err = c.join(ctx); err == nil && seeds == nil {
			seeds, err = c.fetchSeeds(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	rest, err := c.readyBundle(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.chooseFuzzer(); err != nil {
		return nil, err
	}
	if err := c.probeProgram(ctx, seeds); err != nil || ctx.Err() != nil {
		return nil, err
	}
	sorting := triage.Options{Job: c.Job, Output: c.bugsFolder(), Known: c.Known, FailOn: c.FailOn}
	c.fuzzer.prepare(&sorting)
	if c.triage, err = triage.Open(ctx, sorting); err != nil {
		return nil, err
	}
	return c.triage, errors.Join(c.run(ctx, seeds, rest), c.triage.Close())
}

func (c *campaign) run(ctx context.Context, seeds []corpus.File, rest *Order) (err error) {
	if c.sieve, err = c.openSieve(ctx); err != nil {
		return unlessEnded(ctx, err)
	}
	defer func() { err = errors.Join(err, c.sieve.close()) }()
	if c.worker != nil {
		defer c.leave(ctx)
	}
	if _, err := c.takeCrashes(ctx, 0, 0); err != nil {
		return err
	}
	if err := c.triage.Recheck(ctx, true); err != nil {
		return err
	}
	if err := c.stageSeeds(ctx, seeds); err != nil || ctx.Err() != nil {
		return errors.Join(err, c.triage.Minimise(ctx))
	}
	c.note(nil)
	if rest != nil {
		c.completion = c.complete(ctx, *rest)
	}
	err = errors.Join(c.fuzz(ctx), c.triageRest(ctx))
	return errors.Join(err, c.awaitCompletion(ctx, err != nil))
}

func (c *campaign) bugsFolder() string { return filepath.Join(c.Output, saved.BugsName) }

// lockOutput also minds the locks of an afl-fuzz that was started by hand.
func lockOutput(folder string) (*os.File, error) {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return nil, fmt.Errorf("%w: choose another folder with -o", err)
	}
	lock, err := corpus.TryLock(folder)
	for _, instance := range corpus.Instances(folder) {
		var theirs *os.File
		if err == nil {
			theirs, err = corpus.TryLock(instance)
			_ = theirs.Close() // it was only read
		}
	}
	if err != nil {
		_ = lock.Close() // likewise
		return nil, fmt.Errorf("%w: stop that one, or choose another folder with -o", err)
	}
	return lock, nil
}

func (c *campaign) chooseFuzzer() error {
	b, err := manifestOf(c.Bundle)
	if err != nil {
		return err
	}
	settings, err := config.Load(c.Settings)
	if err != nil {
		return err
	}
	// Each leak counts once, unless the user has said otherwise.
	c.manifest, c.leaksOnce = *b, b.Guest.Static == nil && !settings.LeaksCrash
	if c.Engine = cmp.Or(c.Engine, config.Engine(b.Engine), config.AFL); c.Engine == config.LibFuzzer {
		c.fuzzer, err = newLibFuzzer(c)
	} else {
		c.fuzzer, err = newAFL(c)
	}
	return err
}
