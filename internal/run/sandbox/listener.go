package sandbox

import (
	"errors"
	"maps"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
)

// listener is a descriptor on which the kernel holds a process's calls until we answer them: see seccomp_unotify(2).
type listener int

const noListener listener = -1

// notification is the kernel's seccomp_notif.
type notification struct {
	id                           uint64
	pid, _, number, architecture uint32
	_                            uint64
	arguments                    [6]uint64
}

// filterFor has a listener hear of the calls. Of opens, it hears only of those that write, and are not the runtime's own.
func filterFor(calls []uint32) []unix.SockFilter {
	const numberAt, architectureAt, argumentsAt = 0, 4, 16
	load := func(offset int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: uint32(offset)}
	}
	jump := func(test uint16, value uint32, ifSo, ifNot int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test, K: value, Jt: uint8(ifSo), Jf: uint8(ifNot)}
	}
	allow, hold := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF}
	filter := []unix.SockFilter{load(architectureAt), jump(unix.BPF_JEQ, unix.AUDIT_ARCH_X86_64, 1, 0), hold, load(numberAt)}
	for _, number := range calls {
		steps := []unix.SockFilter{hold}
		if number == unix.SYS_OPEN || number == unix.SYS_OPENAT {
			flags := argumentsAt + 8*changingCalls[number][0].flags
			steps = []unix.SockFilter{
				load(flags), jump(unix.BPF_JSET, writingFlags, 0, 4),
				load(flags + 8), {Code: unix.BPF_ALU | unix.BPF_AND, K: 0xffff0000}, jump(unix.BPF_JEQ, abi.OwnOpen, 1, 0), hold, allow,
			}
		}
		filter = append(append(filter, jump(unix.BPF_JEQ, number, 0, len(steps))), steps...)
	}
	return append(filter, allow)
}

var (
	allChanges = slices.Sorted(maps.Keys(changingCalls))
	onlyOpens  = []uint32{unix.SYS_OPEN, unix.SYS_OPENAT, unix.SYS_CREAT}
)

// listen binds the calling thread, and all that it starts, for good. It fails if another listener has bound it already.
func listen(calls []uint32) (listener, error) {
	filter := filterFor(calls)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	errno := unix.EINVAL
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return noListener, err
	}
	// From Linux 5.19 on, a signal leaves a call alone that we are looking at.
	for _, patience := range []uintptr{unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0} {
		var fd uintptr
		flags := unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW | patience
		if fd, _, errno = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program))); errno == 0 {
			_ = unix.IoctlSetInt(int(fd), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP) // it only saves time
			return listener(fd), nil
		}
	}
	return noListener, errno
}

func (l listener) control(request uintptr, value unsafe.Pointer) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(value))
		if errno == 0 {
			return int(result), nil
		} else if errno != unix.EINTR || request == unix.SECCOMP_IOCTL_NOTIF_RECV {
			return 0, errno
		}
	}
}

// take must follow a poll that has shown a call. That may have been killed since.
func (l listener) take() (n notification, isTaken bool) {
	_, err := l.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n))
	return n, err == nil
}

// response is the kernel's seccomp_notif_resp.
type response struct {
	id     uint64
	result int64
	error  int32
	flags  uint32
}

func (l listener) send(r response) {
	_, _ = l.control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // it fails if the caller has been killed
}

func (l listener) allow(n *notification) {
	l.send(response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
}

func (l listener) fail(n *notification, err error) {
	errno := unix.EIO
	errors.As(err, &errno)
	l.send(response{id: n.id, error: -int32(errno)})
}

// answerWith makes one of our descriptors the result of an open.
func (l listener) answerWith(n *notification, fd, openFlags int) {
	request := struct {
		id                            uint64
		flags, ours, theirs, newFlags uint32
	}{id: n.id, ours: uint32(fd), newFlags: uint32(openFlags & unix.O_CLOEXEC)}
	if theirs, err := l.control(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request)); err != nil {
		l.fail(n, err)
	} else {
		l.send(response{id: n.id, result: int64(theirs)})
	}
}
