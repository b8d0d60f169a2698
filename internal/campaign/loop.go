package campaign

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sanshift/sanshift/internal/campaign/fuzzers"
	"github.com/sanshift/sanshift/internal/run/replay"
	"github.com/sanshift/sanshift/internal/text/shell"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

const (
	// lastFiltering is how long the filter gets for the inputs that are still queued when the fuzzer ends.
	lastFiltering = 5 * time.Second
	// flatAfter is how long a campaign may go without a second path before the user is told.
	flatAfter = time.Minute
	// blockedAfter is the same for one that has stopped finding paths. One that ends is told if they stopped halfway, and leastBlocked ago.
	blockedAfter, leastBlocked = 10 * time.Minute, 5 * time.Second
)

// loop is the part of a campaign in which the fuzzer runs.
type loop struct {
	options    Options
	fuzzer     fuzzers.Fuzzer
	collector  *collector
	filter     *filter
	statistics *statistics
	builder    *bundleMaker
	// syncer may be nil.
	syncer    *syncer
	behaviour replay.Behaviour
	warn      func(string)

	began     time.Time
	following sync.WaitGroup
	toldFlat  bool
	// toldBlocked is the time of the last new path, as of when the user was told that none has followed.
	toldBlocked time.Time
}

func (l *loop) fuzz(ctx context.Context) (err error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	if l.options.Time > 0 {
		defer time.AfterFunc(l.options.Time, stop).Stop()
	}
	l.began = time.Now()
	start := func() (end func() error) { return startInstances(running, l.fuzzer, l.options.Instances, stop, l.warn) }
	endInstances, failures := start(), l.startBeside(running)
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for err == nil && running.Err() == nil {
		select {
		case <-ticker.C:
			if err = l.tick(ctx); err == nil && l.builder.hasCompleted() && l.isFuzzing() {
				if err = errors.Join(endInstances(), l.builder.takeCompletion()); err == nil {
					endInstances = start()
				}
			}
		case err = <-failures:
		case <-running.Done():
		}
	}
	stop()
	if err = errors.Join(err, endInstances(), l.sumUp(ctx)); err != nil {
		return err
	}
	if l.isFuzzing() {
		l.warnIfFlat()
		l.tellIfBlocked(max(time.Since(l.began)/2, leastBlocked))
	} else if ctx.Err() == nil {
		return fmt.Errorf("%s was still starting, and nothing was fuzzed: give it more --time, or see %s", l.fuzzer, l.options.Output.Log(workdir.MainInstance))
	}
	return l.fuzzer.Check(l.began)
}

func (l *loop) isFuzzing() bool { return l.fuzzer.HasFuzzed(workdir.MainInstance, l.began) }

func (l *loop) tick(ctx context.Context) error {
	err := errors.Join(l.report(l.options.Status), l.collector.takeSome(ctx), l.fuzzer.Check(l.began))
	if l.isFuzzing() && time.Since(l.began) > flatAfter {
		l.warnIfFlat()
		l.tellIfBlocked(blockedAfter)
	}
	return err
}

// report shows the figures, and hands them on.
func (l *loop) report(show func(line string)) error {
	show(l.statistics.update(time.Since(l.began), l.fuzzer.Progress(), l.filter.coverage(), l.collector.triage.List()))
	heartbeat := l.statistics.heartbeat
	heartbeat.Met = l.collector.takeMet()
	if l.syncer != nil {
		heartbeat.Round = l.options.SyncEvery.Seconds()
		l.syncer.worker.OfferHeartbeat(heartbeat)
	}
	return l.statistics.save()
}

// startBeside starts what goes on beside the instances and triage. Nothing waits for what speaks to a bucket, which may hang.
func (l *loop) startBeside(ctx context.Context) <-chan error {
	failures := make(chan error, 3)
	beside := func(work func(context.Context) error) {
		if err := work(ctx); err != nil {
			failures <- err
		}
	}
	fetch := func() {}
	if l.syncer != nil {
		fetch = func() { go beside(l.syncer.keepFetching) }
		go beside(l.syncer.keepPublishing)
	}
	l.following.Go(func() { beside(func(ctx context.Context) error { return l.followQueues(ctx, fetch) }) })
	return failures
}

// followQueues filters until the context ends. Others' inputs wait until the fuzzer has read its seeds, and those have been filtered.
func (l *loop) followQueues(ctx context.Context, fetch func()) (err error) {
	isStarting := func(name string) bool { return !l.fuzzer.HasFuzzed(name, l.began) }
	for hasBegun := false; err == nil && pause(ctx, time.Second/2); {
		begins := !hasBegun && !slices.ContainsFunc(workdir.InstanceNames(l.options.Instances), isStarting)
		if err = l.filter.takeQueues(ctx, writing, l.began); begins && err == nil {
			hasBegun = true
			fetch()
		}
	}
	return err
}

// sumUp follows the end of the instances.
func (l *loop) sumUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastFiltering)
	defer cancel()
	l.following.Wait()
	err := l.filter.takeQueues(ctx, 0, l.began)
	l.statistics.heartbeat.HasEnded = true
	err = errors.Join(err, l.report(l.options.Tell))
	for _, home := range l.fuzzer.Homes() {
		if files, _ := corpus.List(home.Folder(workdir.OutOfMemory)); len(files) > 0 {
			l.options.Tell(fmt.Sprintf("inputs that ran out of memory: %d, saved in %s", len(files), home.Folder(workdir.OutOfMemory)))
		}
	}
	return err
}

// tellIfBlocked speaks once for each stretch without a new path.
func (l *loop) tellIfBlocked(after time.Duration) {
	last := slices.MaxFunc([]time.Time{l.began, l.filter.coverage().lastPath}, time.Time.Compare)
	if time.Since(last) < after || last.Equal(l.toldBlocked) {
		return
	}
	l.toldBlocked = last
	l.options.Tell(fmt.Sprintf("nothing new for %v: `sanshift cover %s` lists the branches that block the fuzzer", time.Since(last).Round(time.Second), shell.Word(string(l.options.Output))))
}

// warnIfFlat tells, once, of a campaign in which every input has taken the same path.
func (l *loop) warnIfFlat() {
	if l.toldFlat {
		return
	}
	l.toldFlat = true
	if l.filter.coverage().paths > 1 || len(l.options.Output.Artifacts()) > 0 {
		return
	}
	for _, line := range l.behaviour.Says() {
		l.options.Tell(line)
	}
	l.warn(fmt.Sprintf("no input has changed the program's path (it %s): check its arguments, the files that it needs and the seeds", l.behaviour.Ending))
}
