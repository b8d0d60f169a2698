package runner

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// looksAtHang is how often the threads are looked at, a tick apart, to tell the busy ones.
const looksAtHang = 12

// wait is what a thread sleeps in. The later ones say more of a hang.
type wait int

const (
	forThread wait = iota
	forCondition
	forKernel
	forLock
)

// thread is what was seen of one. Busy is the share of looks at which it ran, or could have.
type thread struct {
	id   int
	busy float64
	wait wait
}

var blockedSignals = regexp.MustCompile(`\nSigBlk:\s*([0-9a-f]+)`)

// observeThreads lists a process's threads, oldest first, but for those that block the signal, as an emulator's own do.
func observeThreads(pid int, signal unix.Signal, looks int) (threads []thread) {
	folder, err := os.Open(fmt.Sprintf("/proc/%d/task", pid))
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0) // it may have ended
	for _, name := range names {
		id, _ := strconv.Atoi(name)
		status, _ := os.ReadFile(folder.Name() + "/" + name + "/status")
		call, _ := os.ReadFile(folder.Name() + "/" + name + "/syscall") // it may be forbidden
		var blocked uint64
		if found := blockedSignals.FindSubmatch(status); found != nil {
			blocked, _ = strconv.ParseUint(string(found[1]), 16, 64)
		}
		// An emulator blocks all for a moment in the program's threads too, but does not sleep like that.
		if state, _ := StateOf(id); state != "Z" && (state == "R" || blocked&(1<<(signal-1)) == 0) {
			threads = append(threads, thread{id: id, wait: waitIn(string(call))})
		}
	}
	for look := range looks {
		if look > 0 {
			time.Sleep(Tick)
		}
		for i := range threads {
			if state, _ := StateOf(threads[i].id); state == "R" {
				threads[i].busy += 1 / float64(looks)
			}
		}
	}
	return threads
}

// waitIn reads a thread's system call and its arguments. It goes by how glibc uses futexes.
func waitIn(call string) wait {
	const commandMask, lockPI, private = 127, 6, 128
	var number, address, operation uint64
	_, err := fmt.Sscan(call, &number, &address, &operation)
	switch command := operation & commandMask; {
	case err != nil || number != unix.SYS_FUTEX:
		return forKernel
	case command == futexWait || command == lockPI:
		return forLock
	case operation&private == 0:
		return forThread
	default:
		return forCondition
	}
}

// culprit is the thread whose stack explains a hang: a busy one, or else the one whose wait says most. Among equals it is the
// oldest, so that each run gives the same.
func culprit(threads []thread) (id int, asleep bool) {
	if len(threads) == 0 {
		return 0, false
	}
	most := slices.MaxFunc(threads, func(a, b thread) int { return cmp.Compare(a.busy, b.busy) }).busy
	if most < 0.25 {
		return slices.MaxFunc(threads, func(a, b thread) int { return cmp.Compare(a.wait, b.wait) }).id, true
	}
	return threads[slices.IndexFunc(threads, func(t thread) bool { return t.busy >= most/2 })].id, false
}
