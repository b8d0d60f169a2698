// Package parent is a bundle's entry point. It works out who started it, a
// person, a user of libFuzzer or one of AFL++'s tools, and hands over to that front end.
package parent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/diagnose/symbols"
	"github.com/sanshift/sanshift/internal/frontend/afl"
	"github.com/sanshift/sanshift/internal/frontend/byhand"
	"github.com/sanshift/sanshift/internal/frontend/libfuzzer"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/runner"
)

// Main returns at once if this executable is no bundle. Otherwise it runs the
// bundle, and ends the process. If it was started as symbols.ToolName, it serves a stock sanitizer as its symbolizer instead.
func Main() {
	if filepath.Base(os.Args[0]) == symbols.ToolName {
		_ = symbols.Serve(os.Stdin, os.Stdout) // the sanitizer that asks has gone
		os.Exit(0)
	}
	b, err := bundle.Open("/proc/self/exe", os.Args[0])
	if errors.Is(err, bundle.ErrNotBundle) {
		return
	}
	var status unix.WaitStatus
	if err == nil {
		status, err = run(b)
	}
	if err != nil {
		afl.Tell(err.Error())
		os.Exit(abi.ExitFailureStatus)
	}
	endAs(status)
}

func run(b *bundle.Bundle) (unix.WaitStatus, error) {
	if os.Getenv("AFL_DUMP_MAP_SIZE") != "" {
		fmt.Println(b.MapSize)
		return 0, nil
	}
	if afl.Present() {
		// One core is all that a fuzzer gives us, and idle threads would spin on it.
		runtime.GOMAXPROCS(1)
		debug.SetGCPercent(25)
		afl.ShedMemory()
	}
	settings, err := config.Load(nil)
	if err != nil {
		return 0, err
	}
	program := runner.Spec{Bundle: b, Settings: settings, Argv: os.Args, Env: config.WithoutToken(os.Environ()), Warn: func(message string) { afl.Tell("warning: " + message) }}
	program.ReportFile = os.Getenv(afl.ReportVariable)
	sequence := os.Getenv(config.ReplayVariable)
	switch {
	case !afl.Present() && sequence == "":
		coverage, err := afl.CoverageMap(b)
		if err != nil {
			return 0, err
		}
		if coverage == runner.NoSegment && libfuzzer.Wanted(program) {
			return libfuzzer.Run(program)
		}
		return byhand.Run(program, coverage)
	case afl.Present() && afl.NeedsProxy(b, settings):
		return afl.RunBehindProxy()
	}
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	defer stop()
	if afl.Present() {
		return 0, afl.Serve(ctx, program)
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	return byhand.Replay(ctx, engine.Job{Bundle: self, Args: os.Args[1:], Env: []string{config.ReplayVariable + "="}, Warn: program.Warn}, sequence)
}

// endAs ends this process as the program ended.
func endAs(status unix.WaitStatus) {
	if status.Signaled() {
		// A core of the parent would be of no use, and Go's own handler would print a traceback.
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
		var defaultAction [4]uint64
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(status.Signal()), uintptr(unsafe.Pointer(&defaultAction)), 0, 8, 0, 0)
		runtime.LockOSThread()
		_ = unix.Tgkill(os.Getpid(), unix.Gettid(), status.Signal())
		os.Exit(128 + int(status.Signal()))
	}
	os.Exit(status.ExitStatus())
}
