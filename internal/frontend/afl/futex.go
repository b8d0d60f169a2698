package afl

import (
	"math"
	"os"
	"strconv"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
)

// futexVariable holds the futex's offset in the coverage segment.
const futexVariable = "AFL_CHILD_SYNC_SHM"

// aflFutex is the futex by which AFL++ 5 learns that a run has ended. While it is active, the fuzzer also asks for runs
// by it, and the pipes lie idle.
//
// AFLFutexDone answers that the run was ordinary, and makes or keeps it active. AFLFutexEnded makes it inactive: the fuzzer
// waits for a status on the pipe, with its clock stopped. The fuzzer stores that value itself when its clock runs out.
type aflFutex struct {
	offset uint32
	word   *uint32
	active atomic.Bool
}

// futexOffset is where the futex lies, or 0 if it is of no use. Counters are mapped by whole pages, which must leave it out.
func futexOffset(offered string, mapSize, segmentSize int) uint32 {
	const page = 4096
	offset, err := strconv.ParseUint(offered, 10, 32)
	if err != nil || offset%4 != 0 || int(offset) < (mapSize+page-1)&^(page-1) || int(offset)+4 > segmentSize {
		return 0
	}
	return uint32(offset)
}

// offeredFutex gives nil if there is none. The pipes then do as well.
func offeredFutex(segment, mapSize, segmentSize int) *aflFutex {
	offset := futexOffset(os.Getenv(futexVariable), mapSize, segmentSize)
	// An ordinary answer has no exit status.
	if offset == 0 || os.Getenv("AFL_CRASH_EXITCODE") != "" {
		return nil
	}
	memory, err := unix.SysvShmAttach(segment, 0, 0)
	if err != nil {
		return nil
	}
	return &aflFutex{offset: offset, word: (*uint32)(unsafe.Pointer(&memory[offset]))}
}

func (b *aflFutex) isActive() bool { return b != nil && b.active.Load() }

func (b *aflFutex) state() abi.AFLFutexState { return abi.AFLFutexState(atomic.LoadUint32(b.word)) }

// ended is true also of a value that has no meaning, so that nobody waits on one.
func (b *aflFutex) ended() bool { return b.state() >= abi.AFLFutexEnded }

// set leaves the futex alone if it has ended, and reports whether it had not.
func (b *aflFutex) set(to abi.AFLFutexState) bool {
	for {
		from := b.state()
		if from == abi.AFLFutexEnded {
			return false
		}
		if atomic.CompareAndSwapUint32(b.word, uint32(from), uint32(to)) {
			return true
		}
	}
}

const futexWait, futexWake = 0, 1

func (b *aflFutex) wake() {
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(b.word)), futexWake, math.MaxInt32) // our own word cannot be refused
}

// asksWithin may return early, and then says no.
func (b *aflFutex) asksWithin(timeout time.Duration) bool {
	if timeout > 0 && b.state() == abi.AFLFutexDone {
		limit := unix.NsecToTimespec(int64(timeout))
		_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(b.word)), futexWait, uintptr(abi.AFLFutexDone), uintptr(unsafe.Pointer(&limit)), 0, 0)
	}
	return b.state() != abi.AFLFutexDone
}

// release wakes whoever waits for the futex, since closing a pipe would not. Any goroutine may call it.
func (b *aflFutex) release() {
	if b.isActive() {
		b.set(abi.AFLFutexEnded)
		b.wake()
	}
}
