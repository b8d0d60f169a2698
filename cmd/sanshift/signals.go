package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// errTerminated has an exit status of its own. A scheduler that moves a worker would take 0 for its being done, and not start it again.
var errTerminated = errors.New("ended by a signal before its time: the same command goes on from here")

// untilSignal gives a context that a signal ends. A second Ctrl-C ends the process at once. A second SIGTERM
// does not, since timeout(1) and schedulers send it to the process and then to its group.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		if <-signals == os.Interrupt {
			cancel(nil)
		} else {
			cancel(errTerminated)
		}
		signal.Reset(os.Interrupt)
	}()
	return ctx
}

// ifTerminated is errTerminated if that has ended the context.
func ifTerminated(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.Is(cause, errTerminated) {
		return cause
	}
	return nil
}
