// Package campaign runs instances of a fuzzer on a bundle, and triages their crashes as they come. It may be one worker of a shared campaign.
//
// Run puts these parts together, each of which has its own file:
//
//	bundleMaker  makes the bundle, if the user has given a program or a stale one
//	collector    has each new crash triaged, and bounds how many are kept
//	filter       runs each queued input once, to count edges and to choose what is shared
//	syncer       talks to the shared campaign
//	statistics   feeds the line of status, and `sanshift status`
package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/campaign/fuzzers"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/replay"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/text/once"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// Options describes a campaign.
type Options struct {
	// The job's Bundle may also be a program, which Building then makes one of.
	Job      engine.Job
	Building Building
	// Seeds may be empty in a shared campaign.
	Seeds     string
	Output    workdir.Campaign
	Instances int
	// Time is how long to fuzz; 0 is until the context ends.
	Time time.Duration
	// Fuzzer may be empty. FuzzerOptions are afl-fuzz's.
	Fuzzer        config.FuzzerName
	FuzzerOptions []string
	// Known and FailOn are as in triage.
	Known  string
	FailOn []string
	// Sync, if set, is the address of a shared campaign, which has a round in each SyncEvery.
	Sync      string
	SyncEvery time.Duration
	// Name is what `sanshift status` calls this worker.
	Name string
	// AcceptsChange lets the campaign go on with another command than it has recorded.
	AcceptsChange bool
	// Status is called every second with a line that replaces the last, and Tell with one that stays.
	Status, Tell func(line string)
}

// invocation is one call of Run.
type invocation struct {
	options Options
	folder  *workdir.Owner
	// job runs inputs as the fuzzer does, and warns only once of each thing.
	job     engine.Job
	command target.Command
	fuzzer  fuzzers.Fuzzer
	triage  *triage.Triage
	builder *bundleMaker
	// syncer is nil unless the campaign is shared.
	syncer *syncer
	// leaksOnce is set if a leak ends no input, and shallowOnce if no shallow finding does.
	leaksOnce, shallowOnce bool
}

// Run fuzzes until the time is up, the context ends or the main instance does. It gives no list if it fails before it has one.
// The bugs include those of earlier runs in the folder, and of other workers, that this build has.
func Run(ctx context.Context, o Options) (list *triage.List, err error) {
	c := &invocation{options: o, job: o.Job}
	c.job.Warn = once.Each(o.Job.Warn) // every instance has the same things to say
	seeds, err := listSeeds(o.Seeds, o.Output)
	if err != nil {
		return nil, err
	}
	if c.folder, err = o.Output.Own(); err != nil {
		return nil, err
	}
	defer c.folder.Release()
	c.job.Scratch = c.folder.Scratch()
	if c.triage, err = triage.Open(triage.Options{Folder: o.Output.List(), Known: o.Known, FailOn: o.FailOn, Warn: c.job.Warn}); err != nil {
		return nil, err
	}
	seeds, behaviour, err := c.prepare(ctx, seeds)
	if err != nil || ctx.Err() != nil {
		return nil, errors.Join(unlessEnded(ctx, err), c.triage.Close())
	}
	err = c.run(ctx, seeds, behaviour)
	found := c.triage.List()
	return &found, errors.Join(err, c.triage.Close())
}

// prepare does all that may refuse the command. Until the command is recorded, no input or bug of an earlier run changes.
func (c *invocation) prepare(ctx context.Context, given []corpus.File) (seeds []corpus.File, b replay.Behaviour, err error) {
	o := c.options
	if o.Sync != "" {
		if c.syncer, err = newSyncer(o); err != nil {
			return nil, b, err
		}
	}
	c.builder = &bundleMaker{Building: o.Building, folder: c.folder, tell: o.Tell, mayHurry: c.mayHurry()}
	if c.job.Bundle, err = c.builder.ready(ctx, o.Job.Bundle); err != nil {
		return nil, b, err
	}
	if err := c.settleCommand(ctx); err != nil {
		return nil, b, errors.Join(err, c.builder.undo())
	}
	seeds = given
	if o.Seeds == "" {
		if seeds, err = c.sharedSeeds(ctx); err != nil {
			return nil, b, err
		}
	}
	if b, err = replay.Probe(ctx, c.job, seeds); err != nil {
		return nil, b, err
	}
	if err := errors.Join(c.folder.Claim(o.Output.Status()), c.fuzzer.Prepare()); err != nil {
		return nil, b, err
	}
	c.warnOfLostChecks()
	c.folder.Record.Command = &c.command
	if err := c.folder.Save(); err != nil {
		return nil, b, err
	}
	return seeds, b, c.triage.Start(ctx, c.job, c.fuzzer.Terms().HangsAfter)
}

// settleCommand chooses the fuzzer, and fails if the folder or the shared campaign belongs to another command.
func (c *invocation) settleCommand(ctx context.Context) (err error) {
	o := c.options
	if err := c.addDefaultChecks(); err != nil {
		return err
	}
	setup := fuzzers.Options{Job: c.job, Folder: c.folder, Instances: o.Instances, Options: o.FuzzerOptions, IsShared: o.Sync != ""}
	if setup.Job.Env, err = c.bundleVariables(); err != nil {
		return err
	}
	if c.fuzzer, err = fuzzers.New(o.Fuzzer, setup); err != nil {
		return err
	}
	terms := c.fuzzer.Terms()
	c.job.Args, c.job.Suffix, c.job.LibFuzzerFlags = terms.Args, terms.Suffix, terms.LibFuzzerFlags
	if terms.ASanOptions != "" {
		c.job.Env = runner.WithVariables(slices.Clone(c.job.Env), "ASAN_OPTIONS="+strings.TrimSuffix(terms.ASanOptions+":"+c.job.Getenv("ASAN_OPTIONS"), ":"))
	}
	// The fuzzer's limits count, and not those for the library and the other commands.
	c.job = c.job.With(map[string]string{"timeout_ms": fmt.Sprint(terms.HangsAfter.Milliseconds()), "max_input_bytes": fmt.Sprint(replay.LargestInput(c.job))})
	if c.command, err = replay.CommandOf(c.job); err != nil {
		return err
	}
	if recorded := c.folder.Record.Command; !o.AcceptsChange {
		if recorded != nil && c.folder.HasResults() {
			err = c.command.Check(string(o.Output), &recorded.Target)
		}
		if err == nil {
			err = c.triage.CheckTarget(c.command.Target, string(o.Output.List()))
		}
	}
	if err != nil || c.syncer == nil {
		return err
	}
	return c.syncer.join(ctx, c.folder, c.command)
}

// addDefaultChecks turns on the search for use after return in the job's ASAN_OPTIONS, from where it reaches the fuzzer, triage and the record.
func (c *invocation) addDefaultChecks() error {
	manifest, err := bundle.ReadManifest(c.job.Bundle)
	if err != nil {
		return err
	}
	settings, err := config.Load(c.job.Settings)
	if err != nil || cmp.Or(c.options.Fuzzer, config.FuzzerName(manifest.Fuzzer)) == config.LibFuzzer { // its terms have them
		return err
	}
	check, given := runner.AfterReturnDefault(manifest, settings.Store), c.job.Getenv("ASAN_OPTIONS")
	options, err := config.ParseASan(check, manifest.ASanOptions, given)
	if check != "" && options.On(config.DetectAfterReturn) {
		c.job.Env = runner.WithVariables(slices.Clone(c.job.Env), "ASAN_OPTIONS="+config.WithOption(given, config.DetectAfterReturn, true))
	}
	return err
}

// warnOfLostChecks keeps a forgotten flag from making a campaign look for less in silence.
func (c *invocation) warnOfLostChecks() {
	if recorded := c.folder.Record.Command; recorded != nil {
		was, _ := config.ParseASan(recorded.ASanOptions)
		now, _ := config.ParseASan(c.command.ASanOptions)
		for _, check := range []string{config.DetectLeaks, config.DetectAfterReturn} {
			if was.On(check) && !now.On(check) {
				c.job.Warn(fmt.Sprintf("the last run in %s had %s on, and this one has not: see `sanshift fuzz --help` if that is a mistake", c.options.Output, check))
			}
		}
	}
}

// run takes in what earlier runs have left, gives the fuzzer its seeds, and fuzzes.
func (c *invocation) run(ctx context.Context, seeds []corpus.File, behaviour replay.Behaviour) (err error) {
	session, err := replay.Open(ctx, c.job, replay.Options{IgnoresLeaks: true, Shallow: replay.ShallowOnce, Home: c.fuzzer.Homes()[0]})
	if err != nil {
		return unlessEnded(ctx, err)
	}
	filter := newFilter(sessionRunner{session}, c.fuzzer, c.syncer != nil)
	defer func() { err = errors.Join(err, filter.close()) }()
	collector := newCollector(c.options.Output, c.triage, once.Each(c.options.Tell), c.job.Warn)
	if c.syncer != nil {
		c.syncer.filter, collector.peers = filter, c.syncer.worker
		defer func() {
			collector.offer()
			err = errors.Join(err, c.syncer.leave(ctx))
		}()
	}
	if err := collector.takeEarlier(ctx); err != nil {
		return err
	}
	sower := sower{fuzzer: c.fuzzer, triage: c.triage, filter: filter, collector: collector, keepsLeaks: c.leaksOnce, keepsShallow: c.shallowOnce, status: c.options.Status, warn: c.job.Warn}
	if err := sower.sow(ctx, seeds); err != nil || ctx.Err() != nil {
		return errors.Join(err, c.triage.Minimise(ctx))
	}
	l := &loop{
		options: c.options, fuzzer: c.fuzzer, collector: collector, filter: filter, syncer: c.syncer, builder: c.builder, behaviour: behaviour,
		statistics: newStatistics(c.options, c.command.Program.Name, c.triage.Build.ID, c.fuzzer.Terms().Name), warn: c.job.Warn,
	}
	c.builder.beginCompletion(ctx)
	err = errors.Join(l.fuzz(ctx), collector.takeRest(ctx))
	return errors.Join(err, c.builder.awaitCompletion(ctx, err != nil))
}

func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // that is its cause
	}
	return err
}

// pause reports whether the context is still going after so long.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
