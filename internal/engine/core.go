package engine

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// roamEvery is how often a run leaves the scheduler free to find an idler core.
const roamEvery = 512

// stayOnCore keeps the calling thread where it is for one run, and has the child
// come there too. Waking a process on another core takes longer than many an
// input, which is why afl-fuzz binds itself to one.
func (e *Engine) stayOnCore() bool {
	if e.totals.Executions%roamEvery == 0 {
		return false
	}
	runtime.LockOSThread()
	var cpu uint32
	var one unix.CPUSet
	_, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0)
	one.Set(int(cpu))
	if errno != 0 || unix.SchedGetaffinity(0, &e.cores) != nil || unix.SchedSetaffinity(0, &one) != nil {
		runtime.UnlockOSThread()
		return false
	}
	e.block.Run.CPU = cpu + 1
	return true
}

func (e *Engine) leaveCore() {
	_ = unix.SchedSetaffinity(0, &e.cores) // it had these a moment ago
	runtime.UnlockOSThread()
}
