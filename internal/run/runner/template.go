package runner

import (
	"encoding/binary"
	"io"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/run/sandbox"
)

const (
	// Tick is how often the parent looks at a child that has not answered.
	Tick = 4 * time.Millisecond
	// grace is how long a template may take to obey, before it is killed.
	grace = 2 * time.Second
)

// template is a warm process, and the means to talk to it.
type template struct {
	index           int
	block           *abi.Block
	mailbox         *abi.Mailbox
	loop            loopRecord
	pid             int // ours and unreaped, or 0
	mark            mark
	doorbell, reply int
	request         uint32
	cancelSignal    syscall.Signal
	// box holds its files. Once that is stale, the template is waited for only if it owes an answer.
	box        *sandbox.Box
	owesAnswer bool
	polled     [2]unix.PollFd
	buffer     [64]byte
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd) // a pipe has nothing to lose
	}
}

// ask opens a request. If the template is dead, await will say so.
func (t *template) ask() {
	t.request++
	atomic.StoreUint32(&t.mailbox.Request, t.request)
	_, _ = unix.Write(t.doorbell, t.buffer[:1])
}

func (t *template) done() bool { return atomic.LoadUint32(&t.mailbox.Done) == t.request }

// yield lends our core to the child. A short input is then done without our
// having slept, and so without our being woken on another core.
func (t *template) yield() {
	for i := 0; i < 3 && !t.done(); i++ {
		_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	}
}

// await waits up to the timeout for the request to be done, and serves the template's sandbox meanwhile. It fails if the template
// has died, or has to.
func (t *template) await(timeout time.Duration) (done bool, err error) {
	atomic.StoreUint32(&t.mailbox.Waiting, 1)
	defer atomic.StoreUint32(&t.mailbox.Waiting, 0)
	for deadline := time.Now().Add(timeout); !t.done(); {
		if t.box.IsStale() && !t.owesAnswer {
			return false, errStale
		}
		t.polled = [2]unix.PollFd{{Fd: int32(t.reply), Events: unix.POLLIN}, {Fd: int32(t.box.Listener()), Events: unix.POLLIN}}
		ready, _ := unix.Poll(t.polled[:], int(timeout.Milliseconds()))
		if t.polled[1].Revents&unix.POLLIN != 0 {
			t.box.Serve()
		}
		if t.polled[0].Revents != 0 {
			if n, _ := unix.Read(t.reply, t.buffer[:]); n == 0 && !t.done() {
				return false, io.EOF
			}
			t.answerAboutFiles()
		} else if t.polled[1].Revents&unix.POLLIN == 0 && Ended(t.pid) && !t.done() { // what its child has forked may hold the pipe open
			return false, io.EOF
		}
		if ready <= 0 || time.Now().After(deadline) {
			break
		}
	}
	return t.done(), nil
}

// child is the pid of the template's child, or 0. The target can write to the mailbox, so the kernel has to confirm the parent.
func (t *template) child(templatePid int) int {
	child := int(atomic.LoadInt32(&t.mailbox.Child))
	if _, parent := StateOf(child); child <= 0 || parent != templatePid {
		return 0
	}
	return child
}

// cancel has the template kill its child. Only the template knows that pid for certain.
func (t *template) cancel() {
	atomic.StoreUint32(&t.mailbox.Cancel, t.request)
	t.signal(t.cancelSignal)
}

func (t *template) signal(signal syscall.Signal) {
	if t.pid > 0 {
		_ = unix.Kill(t.pid, signal) // it is our unreaped child, so this cannot fail
	}
}

// retireChild has the next input begin in a new child.
func (t *template) retireChild() {
	for deadline := time.Now().Add(grace); atomic.LoadInt32(&t.mailbox.Child) != 0; time.Sleep(50 * time.Microsecond) {
		t.cancel()
		if time.Now().After(deadline) || Ended(t.pid) {
			t.stop()
			return
		}
	}
}

// stop ends the template and all that descends from it, and says how the template ended.
func (t *template) stop() (status unix.WaitStatus) {
	if t.pid <= 0 {
		return 0
	}
	closeAll(t.doorbell)
	// It may be mid-way through an input, or through a lease.
	atomic.StoreUint32(&t.mailbox.Done, t.request)
	// In its start-up it heeds no signal, and with a stale box it may never get further.
	for deadline := time.Now().Add(grace / 4); (t.request > 1 || !t.box.IsStale()) && time.Now().Before(deadline); {
		t.cancel()
		t.polled[0] = unix.PollFd{Fd: int32(t.reply)}
		if ready, _ := unix.Poll(t.polled[:1], 10); ready > 0 || Ended(t.pid) {
			break
		}
	}
	t.signal(unix.SIGKILL)
	status = sandbox.Reap(t.pid)
	t.mark.killMarked()
	closeAll(t.reply)
	_ = t.box.Close() // a folder that stays is swept later
	t.pid, t.box, t.owesAnswer = 0, nil, false
	return status
}

// Ended reports whether a child has ended. It stays unreaped, so that its pid stays ours.
func Ended(pid int) bool {
	var info unix.Siginfo
	return pid > 0 && unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil && info.Signo != 0
}

// loopRecordSize bounds the inputs of one child's loop: the loop ends when its record is full.
const loopRecordSize = 8 << 20

// loopRecord is where a harness's loop notes the inputs that it has run.
type loopRecord struct {
	*abi.LoopRecord
	memory []byte
}

func (p *Pool) newLoopRecord(mailbox int) (r loopRecord, err error) {
	r.LoopRecord = &p.block.Mailboxes[mailbox].Loop
	if r.memory, r.ID, err = p.Host.attach(NoSegment, loopRecordSize); err == nil {
		r.Size = loopRecordSize
	}
	return r, err
}

func (r loopRecord) inputs() (inputs [][]byte) {
	if r.LoopRecord == nil {
		return nil
	}
	for rest := slices.Clone(r.memory[:min(int(r.Used), len(r.memory))]); len(rest) >= 4; {
		end := min(4+int(binary.NativeEndian.Uint32(rest)), len(rest))
		inputs, rest = append(inputs, rest[4:end]), rest[end:]
	}
	return inputs
}
