package afl

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/sandbox"
)

// proxyVariable holds the fuzzer's pid, in a parent that runs behind a proxy.
const proxyVariable = "__SANSHIFT_FUZZER"

// NeedsProxy reports whether this parent must survive the fuzzer's SIGKILL, to write a trace's last line, or to remove a socket
// or a temporary folder of libraries.
func NeedsProxy(b *bundle.Bundle, settings config.Settings) bool {
	hasLastDuties := ((settings.Trace != "" || settings.Listen != "") && !IsCmpLog()) || (len(b.Libraries) > 0 && b.CachedLibraries() == "")
	return hasLastDuties && os.Getenv(proxyVariable) == ""
}

// RunBehindProxy makes this process an idle proxy, and starts the real parent below it. afl-fuzz ends its target, or that one's
// process group, with SIGKILL. That then hits only the proxy, and the parent gets SIGTERM.
func RunBehindProxy() (unix.WaitStatus, error) {
	runtime.LockOSThread()
	pid, err := syscall.ForkExec("/proc/self/exe", os.Args, &syscall.ProcAttr{
		Env:   append(os.Environ(), fmt.Sprint(proxyVariable, "=", os.Getppid())),
		Files: []uintptr{0, 1, 2},
		Sys:   &syscall.SysProcAttr{Pdeathsig: unix.SIGTERM, Setpgid: true},
	})
	if err != nil {
		return 0, fmt.Errorf("cannot start the parent: %w: raise ulimit -u", err)
	}
	if err := errors.Join(unix.Close(abi.FDFuzzerIn), unix.Close(abi.FDFuzzerOut)); err != nil {
		return 0, err
	}
	return sandbox.Reap(pid), nil
}

func fuzzerPid() int {
	if pid, err := strconv.Atoi(os.Getenv(proxyVariable)); err == nil {
		return pid
	}
	return os.Getppid()
}
