// Package parent is a bundle's entry point. It works out who started it, a
// person or one of AFL++'s tools, and hands over to the engine.
package parent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/internal/engine"
)

// Main returns at once if this executable is no bundle. Otherwise it runs the
// bundle, and ends the process.
func Main() {
	b, err := bundle.Open("/proc/self/exe", os.Args[0])
	if errors.Is(err, bundle.ErrNotBundle) {
		return
	}
	var status unix.WaitStatus
	if err == nil {
		status, err = run(b)
	}
	if err != nil {
		tell(err.Error())
		os.Exit(control.ExitFailureStatus)
	}
	endAs(status)
}

func run(b *bundle.Bundle) (unix.WaitStatus, error) {
	if os.Getenv("AFL_DUMP_MAP_SIZE") != "" {
		fmt.Println(b.MapSize)
		return 0, nil
	}
	if underFuzzer() {
		// One core is all that a fuzzer gives us, and idle threads would spin on it.
		runtime.GOMAXPROCS(1)
		debug.SetGCPercent(25)
		shedMemory()
	}
	settings, err := config.Load(nil)
	if err != nil {
		return 0, err
	}
	program := engine.Program{Bundle: b, Settings: settings, Argv: os.Args, Env: os.Environ(), Warn: func(message string) { tell("warning: " + message) }}
	if !underFuzzer() {
		coverage, room, err := segment(coverageVariable)
		if err == nil && room < b.MapSize {
			err = mapTooSmall(b)
		}
		if err != nil {
			return 0, err
		}
		return engine.Once(program, coverage)
	}
	if os.Getenv(frontVariable) == "" && hasLastDuties(b, settings) {
		return runBehindFront()
	}
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	defer stop()
	return 0, serve(ctx, program)
}

// frontVariable holds the fuzzer's pid, in a parent that runs behind a front.
const frontVariable = "__SANSHIFT_FUZZER"

// hasLastDuties reports whether the parent will have to write a trace's last
// line, or to remove a socket or a temporary folder of libraries.
func hasLastDuties(b *bundle.Bundle, settings config.Settings) bool {
	return ((settings.Trace != "" || settings.Listen != "") && os.Getenv(cmplogMark) == "") || (len(b.Libraries) > 0 && b.CachedLibraries() == "")
}

// runBehindFront runs the real parent as a child. afl-fuzz ends its target with
// SIGKILL, which then hits only this front.
func runBehindFront() (status unix.WaitStatus, err error) {
	runtime.LockOSThread()
	pid, err := syscall.ForkExec("/proc/self/exe", os.Args, &syscall.ProcAttr{
		Env:   append(os.Environ(), fmt.Sprint(frontVariable, "=", os.Getppid())),
		Files: []uintptr{0, 1, 2},
		Sys:   &syscall.SysProcAttr{Pdeathsig: unix.SIGTERM},
	})
	if err != nil {
		return 0, fmt.Errorf("cannot start the parent: %w: raise ulimit -u", err)
	}
	if err := errors.Join(unix.Close(control.FDFuzzerIn), unix.Close(control.FDFuzzerOut)); err != nil {
		return 0, err
	}
	for {
		if _, err := unix.Wait4(pid, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			return status, err
		}
	}
}

func fuzzerPid() int {
	if pid, err := strconv.Atoi(os.Getenv(frontVariable)); err == nil {
		return pid
	}
	return os.Getppid()
}

func isNull(file *os.File) bool {
	info, err := file.Stat()
	null, _ := os.Stat(os.DevNull)
	return err == nil && os.SameFile(info, null)
}

// tell prints one line. A fuzzer discards its target's stderr, so under one the line goes to the fuzzer's.
func tell(message string) {
	to := os.Stderr
	if underFuzzer() && isNull(to) {
		if theirs := stderrOf(fuzzerPid()); theirs != nil {
			defer theirs.Close()
			to = theirs
		}
	}
	_, _ = fmt.Fprintln(to, "sanshift:", message)
}

func stderrOf(pid int) *os.File {
	// The very descriptor shares its offset, so in a log file nothing is overwritten.
	if process, err := unix.PidfdOpen(pid, 0); err == nil {
		defer unix.Close(process)
		if fd, err := unix.PidfdGetfd(process, 2, 0); err == nil {
			return os.NewFile(uintptr(fd), "stderr")
		}
	}
	file, _ := os.OpenFile(fmt.Sprintf("/proc/%d/fd/2", pid), os.O_WRONLY|os.O_APPEND|unix.O_NOCTTY, 0)
	return file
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
