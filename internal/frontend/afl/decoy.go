package afl

import (
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/run/sandbox"
)

// decoy is an idle process whose pid the fuzzer is told in the place of a child's. The fuzzer kills it when its timeout runs
// out. That tells a timeout from a kill by anybody else, and lets one input run in several children.
type decoy struct {
	host *runner.Host
	pid  int // ours and unreaped, or 0
	// exposed is set once the fuzzer has had the time to kill it.
	exposed bool
}

func (s *decoy) ensure() error {
	if s.pid != 0 && !s.killed() {
		return nil
	}
	s.stop()
	var errno syscall.Errno
	s.host.Spawner.Do(func() {
		all, old := ^uint64(0), uint64(0)
		deadly := all
		for _, harmless := range []syscall.Signal{unix.SIGCHLD, unix.SIGCONT, unix.SIGURG, unix.SIGWINCH} {
			deadly &^= 1 << (harmless - 1)
		}
		// The child is a copy of one thread, where none of Go's handlers may run.
		setSignalMask(&all, &old)
		s.pid, errno = forkIdle(uintptr(os.Getpid()), &deadly)
		setSignalMask(&old, nil)
	})
	if errno != 0 {
		return fmt.Errorf("cannot fork: %w: raise ulimit -u", errno)
	}
	return nil
}

func setSignalMask(mask, old *uint64) {
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(mask)), uintptr(unsafe.Pointer(old)), 8, 0, 0)
}

// forkIdle makes a child that ends at one of the signals, or with this process.
// It makes only raw system calls, which is all that Go allows after a fork, and
// so costs no exec. Sharing our descriptors keeps it from holding any open.
//
//go:nosplit
//go:norace
func forkIdle(parent uintptr, signals *uint64) (int, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, unix.CLONE_FILES|uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	if pid != 0 {
		return int(pid), 0
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0, 0)
	// Being stopped and continued interrupts the wait.
	now, _, _ := syscall.RawSyscall6(unix.SYS_GETPPID, 0, 0, 0, 0, 0, 0)
	for errno = unix.EINTR; now == parent && errno == unix.EINTR; {
		_, _, errno = syscall.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(signals)), 0, 0, 8, 0, 0)
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}

func (s *decoy) killed() bool { return runner.Ended(s.pid) }

func (s *decoy) stop() {
	if s.pid > 0 {
		_ = unix.Kill(s.pid, unix.SIGKILL) // it is our unreaped child, so this cannot fail
		sandbox.Reap(s.pid)
	}
	s.pid, s.exposed = 0, false
}
