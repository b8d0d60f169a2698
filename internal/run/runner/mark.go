package runner

import (
	"math/rand/v2"

	"github.com/shirou/gopsutil/v3/process"
	"golang.org/x/sys/unix"
)

// mark tells the descendants of one template from all other processes, whatever
// session they have moved to and whoever has adopted them. It is their soft limit
// on file locks, which every child inherits and Linux does not enforce. 0 marks nothing.
type mark uint64

func markProcess(pid int) mark {
	limit := unix.Rlimit{Cur: 1<<62 | rand.Uint64()>>2, Max: unix.RLIM_INFINITY}
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, &limit, nil) != nil {
		return 0
	}
	return mark(limit.Cur)
}

func (m mark) isOn(pid int) bool {
	var limit unix.Rlimit
	return pid > 0 && unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur == uint64(m)
}

// killMarked is for a template that had no time to end what its children forked. Those may go on forking meanwhile.
func (m mark) killMarked() {
	killed := map[int32]bool{}
	for again := m != 0; again; {
		again = false
		pids, _ := process.Pids() // variants cannot start without /proc
		for _, pid := range pids {
			if !killed[pid] && m.isOn(int(pid)) {
				killed[pid], again = true, true
				m.kill(int(pid))
			}
		}
	}
}

// kill looks at the mark again once it holds the process, since the pid might have passed to another.
func (m mark) kill(pid int) {
	held, err := unix.PidfdOpen(pid, 0)
	if err != nil { // a container may refuse that call
		if m.isOn(pid) {
			_ = unix.Kill(pid, unix.SIGKILL) // it may have just ended
		}
		return
	}
	if m.isOn(pid) {
		_ = unix.PidfdSendSignal(held, unix.SIGKILL, nil, 0) // it may have just ended
	}
	closeAll(held)
}
