package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/frontend/afl"
)

const (
	mainInstance = "main"
	maxRestarts  = 3
)

func (c *campaign) names() []string {
	names := []string{mainInstance}
	for i := 1; i < c.Instances; i++ {
		names = append(names, fmt.Sprint("secondary", i))
	}
	return names
}

func (c *campaign) logOf(name string) string { return filepath.Join(c.Output, name+".log") }

// startInstances runs them until the context ends. The end of the main one, or the failure of any, calls stop.
func (c *campaign) startInstances(ctx context.Context, stop func()) *errgroup.Group {
	var group errgroup.Group
	for _, name := range c.names() {
		group.Go(func() error {
			err := c.keepRunning(ctx, name)
			if err != nil || name == mainInstance {
				stop()
			}
			return err
		})
	}
	return &group
}

// keepRunning resumes an instance that fails after it has begun to fuzz, as when its bundle was killed.
func (c *campaign) keepRunning(ctx context.Context, name string) error {
	for failures := 1; ; failures++ {
		started := time.Now()
		err := c.runInstance(ctx, name)
		if time.Since(started) > time.Hour {
			failures = 1
		}
		if err == nil || failures > maxRestarts || !c.hasFuzzed(name, started) {
			return err
		}
		c.Warn(fmt.Sprintf("resuming the %s instance: %v", name, err))
	}
}

// hasFuzzed goes by a file that afl-fuzz first writes when it has run the seeds.
func (c *campaign) hasFuzzed(name string, since time.Time) bool {
	stats, err := os.Stat(filepath.Join(c.Output, name, "fuzzer_stats"))
	return err == nil && stats.ModTime().After(since)
}

// checkTarget fails if afl-fuzz is fuzzing, and has not started the bundle to do so.
func (c *campaign) checkTarget(since time.Time) error {
	if !slices.Contains(c.Flags, "-c") || !c.hasFuzzed(mainInstance, since) {
		return nil
	}
	if _, err := os.Stat(c.countOf(mainInstance)); err != nil {
		return errors.New("this afl-fuzz runs the program of -c in the bundle's place, so nothing is checked: leave -c out, since the bundle is its own CmpLog binary")
	}
	return nil
}

func (c *campaign) arguments(name string) []string {
	path, _ := filepath.Abs(c.Bundle)
	role := []string{"-S", name}
	if name == mainInstance {
		role = []string{"-M", name}
		if b, err := bundle.Open(path, path); err == nil {
			defer b.Close()
			if b.Inspection != nil && !slices.Contains(c.Flags, "-c") {
				role = append(role, "-c", path)
			}
		}
	}
	if !slices.Contains(c.Flags, "-m") { // AFL++ 2 has a limit by default
		role = append(role, "-m", "none")
	}
	return slices.Concat(role, c.Flags, []string{"-i", c.staged(), "-o", c.Output, "--", path}, c.Args)
}

func (c *campaign) runInstance(ctx context.Context, name string) error {
	log, err := os.Create(c.logOf(name))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, c.fuzzer, c.arguments(name)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(c.environment(), afl.CountVariable+"="+c.countOf(name)), log, log
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 30*time.Second
	// It takes the end of the thread that started it for ours.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	stopReading := c.followLog(log)
	err = cmd.Run()
	cause := stopReading()
	if err == nil || ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("afl-fuzz failed: %s (%s has the rest)", cmp.Or(cause, err.Error()), log.Name())
}
