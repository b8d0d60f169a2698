package aflclient

import (
	"errors"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The values of AFL++ 5's futex, which lies behind the coverage map.
const (
	futexIdle = iota
	futexRun
	futexDone
	futexEnded
)

func (t *Target) futexWord() *uint32 { return (*uint32)(unsafe.Pointer(&t.whole[mapRoom])) }

func (t *Target) futex(operation, value uintptr, limit *unix.Timespec) {
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(t.futexWord())), operation, value, uintptr(unsafe.Pointer(limit)), 0, 0)
}

func (t *Target) setFutex(value uint32) {
	atomic.StoreUint32(t.futexWord(), value)
	t.futex(1, 1, nil)
}

// runByFutex asks by the pipe only if the last answer was a status.
func (t *Target) runByFutex() (r Result, err error) {
	switch {
	case t.heldPid == 0:
		if t.heldPid, err = t.ask(); err != nil {
			return r, err
		}
	case atomic.LoadUint32(t.futexWord()) != futexDone:
		return r, errors.New("the target changed the futex between two inputs")
	default:
		t.ByFutex++
		t.setFutex(futexRun)
	}
	for deadline := time.Now().Add(t.Timeout); ; {
		state, left := atomic.LoadUint32(t.futexWord()), time.Until(deadline)
		if state == futexDone {
			return Result{NoStatus: true}, nil
		}
		if state == futexEnded {
			break
		}
		if r.TimedOut = left <= 0; r.TimedOut {
			t.timedOut = 1
			t.setFutex(futexEnded)
			break
		}
		t.futex(0, uintptr(state), new(unix.NsecToTimespec(int64(left))))
	}
	// A status that takes a second costs the process its life, but makes no timeout.
	if r.TimedOut || !t.repliesWithin(time.Second) {
		if err := t.kill(t.heldPid); err != nil {
			return r, err
		}
	}
	status, err := t.read()
	atomic.StoreUint32(t.futexWord(), futexIdle)
	r.Status, t.heldPid = unix.WaitStatus(status), 0
	return r, err
}
