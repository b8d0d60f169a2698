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
	batonIdle = iota
	batonRun
	batonDone
	batonEnded
)

func (t *Target) baton() *uint32 { return (*uint32)(unsafe.Pointer(&t.whole[mapRoom])) }

func (t *Target) futex(operation, value uintptr, limit *unix.Timespec) {
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(t.baton())), operation, value, uintptr(unsafe.Pointer(limit)), 0, 0)
}

func (t *Target) setBaton(value uint32) {
	atomic.StoreUint32(t.baton(), value)
	t.futex(1, 1, nil)
}

// runByBaton asks by the pipe only if the last answer was a status.
func (t *Target) runByBaton() (r Result, err error) {
	switch {
	case t.heldPid == 0:
		if t.heldPid, err = t.ask(); err != nil {
			return r, err
		}
	case atomic.LoadUint32(t.baton()) != batonDone:
		return r, errors.New("the target changed the baton between two inputs")
	default:
		t.ByBaton++
		t.setBaton(batonRun)
	}
	for deadline := time.Now().Add(t.Timeout); ; {
		state, left := atomic.LoadUint32(t.baton()), time.Until(deadline)
		if state == batonDone {
			return Result{NoStatus: true}, nil
		}
		if state == batonEnded {
			break
		}
		if r.TimedOut = left <= 0; r.TimedOut {
			t.timedOut = 1
			t.setBaton(batonEnded)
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
	atomic.StoreUint32(t.baton(), batonIdle)
	r.Status, t.heldPid = unix.WaitStatus(status), 0
	return r, err
}
