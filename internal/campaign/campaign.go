// Package campaign runs instances of AFL++ or of libFuzzer on a bundle, and
// triages their crashes as they come.
package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/corpus"
	"github.com/sanshift/sanshift/internal/engine"
	"github.com/sanshift/sanshift/internal/triage"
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
	// Build makes a bundle of a program, which may be one without source.
	Build  func(context.Context, Order) error
	Binary bool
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
	// run has an instance fuzz until the context ends, or it is done.
	run(ctx context.Context, name string) error
	hasFuzzed(name string, since time.Time) bool
	// check fails if it is seen to test nothing.
	check(since time.Time) error
	progress() progress
	finish()
}

// maxCrashesOfBug is how many are kept of those that libFuzzer finds, which it does again after each start.
const maxCrashesOfBug = 50

type campaign struct {
	Options
	manifest bundle.Manifest
	fuzzer   fuzzer
	triage   *triage.Triage
	// triaged has the path of each crash so far. afl-fuzz renames folders, so the key has only the file's name.
	triaged   map[corpus.File]string
	probe     probe
	toldFlat  bool
	leaksOnce bool
	// completion, if set, has yet to be taken up. earlier counts the executions before it was.
	completion *completion
	earlier    int
}

// Run fuzzes until the time is up, the context ends or the main instance does.
// The bugs include those of earlier runs in the folder that still crash.
func Run(ctx context.Context, o Options) (bugs *triage.Triage, err error) {
	c := &campaign{Options: o, triaged: map[corpus.File]string{}}
	// Every instance has the same things to say.
	var warned sync.Map
	c.Warn = func(message string) {
		if _, again := warned.LoadOrStore(message, true); !again {
			o.Warn(message)
		}
	}
	seeds, err := c.listSeeds()
	if err != nil {
		return nil, err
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
	if c.triage, err = triage.Open(ctx, triage.Options{Job: c.Job, Output: c.bugsFolder(), Known: c.Known, LibFuzzer: c.Engine == config.LibFuzzer}); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, c.triage.Close()) }()
	if err := c.takeCrashes(ctx, 0); err != nil {
		return c.triage, err
	}
	if err := c.stageSeeds(ctx, seeds); err != nil || ctx.Err() != nil {
		return c.triage, err
	}
	if rest != nil {
		c.completion = c.complete(ctx, *rest)
	}
	err = errors.Join(c.fuzz(ctx), c.takeCrashes(ctx, 0))
	return c.triage, errors.Join(err, c.awaitCompletion(ctx, err != nil))
}

func (c *campaign) bugsFolder() string { return filepath.Join(c.Output, "bugs") }

func tryLock(folder string) (*os.File, error) {
	file, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errors.Join(fmt.Errorf("%s is in use by another campaign: stop that one, or choose another folder with -o", folder), file.Close())
	}
	return file, nil
}

// lockOutput also minds the locks of an afl-fuzz that was started by hand.
func lockOutput(folder string) (*os.File, error) {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return nil, fmt.Errorf("%w: choose another folder with -o", err)
	}
	lock, err := tryLock(folder)
	if err != nil {
		return nil, err
	}
	for _, instance := range corpus.Instances(folder) {
		theirs, err := tryLock(instance)
		if err != nil {
			return nil, errors.Join(err, lock.Close())
		}
		_ = theirs.Close() // it was only read
	}
	return lock, nil
}

// takeCrashes triages those that are new, and have stood for so long that afl-fuzz is done writing them.
func (c *campaign) takeCrashes(ctx context.Context, age time.Duration) error {
	before := len(c.triaged)
	for _, crash := range triage.CampaignCrashes(c.Output) {
		identity := corpus.File{Path: filepath.Base(crash.Path), Size: crash.Size, Modified: crash.Modified}
		if path := c.triaged[identity]; path != "" {
			c.triaged[identity] = crash.Path
			c.triage.Moved(path, crash.Path)
			continue
		}
		if time.Since(time.Unix(0, crash.Modified)).Abs() < age {
			continue
		}
		bugs, err := c.triage.AddCrash(ctx, crash)
		if errors.Is(err, os.ErrNotExist) { // a resuming afl-fuzz has just moved it
			continue
		} else if err != nil {
			return err
		}
		if c.tellNew(bugs); c.isSurplus(crash.Path, bugs) {
			c.triage.Discard(crash.Path, bugs)
			continue
		}
		c.triaged[identity] = crash.Path
	}
	if len(c.triaged) == before {
		return nil
	}
	return c.triage.WriteLists()
}

func (c *campaign) isSurplus(crash string, bugs []*triage.Bug) bool {
	return len(bugs) > 0 && c.Engine == config.LibFuzzer && corpus.Contains(c.fuzzer.homes()[0], crash) &&
		!slices.ContainsFunc(bugs, func(b *triage.Bug) bool { return len(b.Crashes) <= maxCrashesOfBug })
}

func (c *campaign) tellNew(bugs []*triage.Bug) {
	for _, bug := range bugs {
		if len(bug.Crashes) == 1 && !bug.Known {
			c.Tell("found " + bug.String())
		}
	}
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
	// Each leak counts once, unless the user has said otherwise or the bundle is too old to know the setting.
	c.manifest, c.leaksOnce = *b, b.Lifetimes && !settings.LeaksCrash
	if c.Engine = cmp.Or(c.Engine, config.Engine(b.Engine), config.AFL); c.Engine == config.LibFuzzer {
		c.fuzzer, err = newLibFuzzer(c)
	} else {
		c.fuzzer, err = newAFL(c)
	}
	return err
}

func (c *campaign) fuzz(ctx context.Context) (err error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	if c.Time > 0 {
		defer time.AfterFunc(c.Time, stop).Stop()
	}
	started := time.Now()
	defer c.fuzzer.finish()
	instances := c.startInstances(running, stop)
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for err == nil && running.Err() == nil {
		select {
		case <-ticker.C:
			err = errors.Join(c.takeCrashes(ctx, time.Second/4), c.fuzzer.check(started))
			if c.Status(c.status(time.Since(started))); time.Since(started) > flatAfter && c.fuzzer.hasFuzzed(mainInstance, started) {
				c.warnIfFlat()
			}
			if err == nil && c.completion != nil && c.completion.isDone() && c.fuzzer.hasFuzzed(mainInstance, started) {
				if err = instances.end(); err == nil {
					err = c.takeUpCompletion()
				}
				if err == nil {
					instances = c.startInstances(running, stop)
				}
			}
		case <-running.Done():
		}
	}
	if ended := instances.end(); err != nil || ended != nil {
		return cmp.Or(err, ended)
	}
	if err := c.fuzzer.check(started); err != nil {
		return err
	}
	c.Tell(c.status(time.Since(started)))
	c.tellOutOfMemory()
	if c.fuzzer.hasFuzzed(mainInstance, started) {
		c.warnIfFlat()
	} else if ctx.Err() == nil {
		return fmt.Errorf("%s was still starting, and nothing was fuzzed: give it more --time, or see %s", c.fuzzer, c.logOf(mainInstance))
	}
	return nil
}
