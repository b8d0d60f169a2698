package campaign

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sanshift/sanshift/internal/campaign/fuzzers"
	"github.com/sanshift/sanshift/internal/workdir"
)

const maxRestarts = 3

// startInstances runs so many until end is called. If the main one ends before, or any fails, it calls stop.
func startInstances(ctx context.Context, f fuzzers.Fuzzer, count int, stop func(), warn func(string)) (end func() error) {
	var group errgroup.Group
	ctx, cancel := context.WithCancel(ctx)
	for _, name := range workdir.InstanceNames(count) {
		group.Go(func() error {
			err := keepRunning(ctx, f, name, warn)
			if err != nil || (name == workdir.MainInstance && ctx.Err() == nil) {
				stop()
			}
			return err
		})
	}
	return func() error {
		cancel()
		return group.Wait()
	}
}

// keepRunning resumes an instance that fails after it has begun to fuzz, as when its bundle was killed.
func keepRunning(ctx context.Context, f fuzzers.Fuzzer, name string, warn func(string)) error {
	for failures := 1; ; failures++ {
		started := time.Now()
		err := f.Run(ctx, name)
		if time.Since(started) > time.Hour {
			failures = 1
		}
		if err == nil || failures > maxRestarts || !f.HasFuzzed(name, started) {
			return err
		}
		warn(fmt.Sprintf("resuming the %s instance: %v", name, err))
	}
}
