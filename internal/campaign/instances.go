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

// instances are the fuzzer's running processes.
type instances struct {
	group  errgroup.Group
	cancel func()
}

func (i *instances) end() error {
	i.cancel()
	return i.group.Wait()
}

// startInstances runs so many until they are ended. If the main one ends before, or any fails, it calls stop.
func startInstances(ctx context.Context, f fuzzers.Fuzzer, count int, stop func(), warn func(string)) *instances {
	var all instances
	ctx, all.cancel = context.WithCancel(ctx)
	for _, name := range workdir.InstanceNames(count) {
		all.group.Go(func() error {
			err := keepRunning(ctx, f, name, warn)
			if err != nil || (name == workdir.MainInstance && ctx.Err() == nil) {
				stop()
			}
			return err
		})
	}
	return &all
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
