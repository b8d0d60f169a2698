package campaign

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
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

type instances struct {
	errgroup.Group
	cancel func()
}

func (i *instances) end() error {
	i.cancel()
	return i.Wait()
}

// startInstances runs them until they are ended. If the main one ends before, or any fails, it calls stop.
func (c *campaign) startInstances(ctx context.Context, stop func()) *instances {
	var group instances
	ctx, group.cancel = context.WithCancel(ctx)
	for _, name := range c.names() {
		group.Go(func() error {
			err := c.keepRunning(ctx, name)
			if err != nil || (name == mainInstance && ctx.Err() == nil) {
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
		err := c.fuzzer.run(ctx, name)
		if time.Since(started) > time.Hour {
			failures = 1
		}
		if err == nil || failures > maxRestarts || !c.fuzzer.hasFuzzed(name, started) {
			return err
		}
		c.Warn(fmt.Sprintf("resuming the %s instance: %v", name, err))
	}
}

// environment passes the settings on.
func (c *campaign) environment() []string {
	env := os.Environ()
	for key, value := range c.Settings {
		env = append(env, "SANSHIFT_"+strings.ToUpper(key)+"="+value)
	}
	if c.leaksOnce {
		env = append(env, "SANSHIFT_LEAKS=once")
	}
	return env
}

// runProcess begins the instance's log anew, and has read hear each line of it.
func (c *campaign) runProcess(ctx context.Context, name string, argv, env []string, read func(line string)) error {
	log, stopReading, err := openLog(c.logOf(name), c.Warn, read)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, log, log
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 30*time.Second
	// It takes the end of the thread that started it for ours.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	err = cmd.Run()
	cause := stopReading()
	if err == nil || ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("%s failed: %s (%s has the rest)", c.fuzzer, cmp.Or(cause, err.Error()), c.logOf(name))
}
