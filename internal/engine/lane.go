package engine

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/report"
)

const (
	// tick is how often the parent looks at a child that has not answered.
	tick = 4 * time.Millisecond
	// startDeadline covers the program's constructors and deferred initialisation.
	startDeadline = time.Minute
	// grace is how long a template may take to obey, before it is killed.
	grace = 2 * time.Second
)

// laneKey is what distinguishes templates.
type laneKey struct {
	variant string
	heapGiB int
	reuse   bool
}

// lane is a warm template, and the means to talk to it.
type lane struct {
	laneKey
	index           int
	mailbox         *control.Mailbox
	pid             int // ours and unreaped, or 0
	doorbell, reply int
	request         uint32
	explains        bool
	cancelSignal    syscall.Signal
	polled          [1]unix.PollFd
	buffer          [64]byte
}

// lane returns a running template, starting it if need be.
func (e *Engine) lane(key laneKey) (*lane, error) {
	l := e.lanes[key]
	if l == nil {
		index := len(e.lanes)
		l = &lane{laneKey: key, index: index, mailbox: &e.block.Mailboxes[index], explains: e.Explain && !key.reuse, cancelSignal: control.SignalCancel}
		if e.Bundle.Emulated() {
			l.cancelSignal = control.SignalCancelEmulated
		}
		e.lanes[key] = l
	}
	if l.pid != 0 {
		return l, nil
	}
	err := e.start(l)
	for losses := 0; errors.Is(err, errKilled) && losses < maxLosses; losses++ {
		err = e.start(l)
	}
	if errors.Is(err, errEndedEarly) && e.block.Options.Deferred != 0 {
		e.Warn("the program ended before __AFL_INIT, so its template begins at main: check its arguments")
		e.block.Options.Deferred = 0
		err = e.start(l)
	}
	return l, err
}

var (
	errEndedEarly = errors.New("cannot start")
	errKilled     = errors.New("is killed whenever it starts")
)

func (e *Engine) start(l *lane) error {
	var doorbell, reply [2]int
	if err := errors.Join(unix.Pipe2(doorbell[:], unix.O_CLOEXEC), unix.Pipe2(reply[:], unix.O_CLOEXEC)); err != nil {
		return fmt.Errorf("cannot make a pipe: %w: raise ulimit -n", err)
	}
	files := map[int]uintptr{0: e.stdin.Fd(), 1: e.Stdout.Fd(), 2: e.Stderr.Fd(), control.FDDoorbell: uintptr(doorbell[0]), control.FDReply: uintptr(reply[1])}
	if isStock(l.variant) && l.variant != "asan" {
		files[1], files[2] = e.null.Fd(), e.null.Fd()
	}
	if e.Delivery == control.DeliveryStdin {
		files[control.FDStdin] = e.stdin.Fd()
	}
	if e.fuzzer != nil {
		files[control.FDFuzzerIn], files[control.FDFuzzerOut] = control.FDFuzzerIn, control.FDFuzzerOut
	}
	e.clearVerdict()
	l.doorbell, l.reply, l.request = doorbell[1], reply[0], 1
	*l.mailbox = control.Mailbox{Request: 1, Reuse: flag(l.reuse), Explain: flag(l.explains), HeapGiB: uint32(l.heapGiB)}
	pid, err := e.spawn(launch{variant: l.variant, lane: l.index, files: files, captured: true, ownGroup: true})
	l.pid = pid
	closeAll(doorbell[0], reply[1])
	if err != nil {
		closeAll(l.doorbell, l.reply)
		return err
	}

	for deadline := time.Now().Add(startDeadline); ; {
		done, err := l.await(tick)
		switch {
		case done:
			return nil
		case err != nil:
			return e.startFailure(l, l.stop())
		case e.ctx.Err() != nil:
			l.stop()
			return e.ctx.Err()
		case time.Now().After(deadline):
			l.stop()
			return fmt.Errorf("the %s variant did not reach main within %v: run the bundle by hand to see what it waits for", l.variant, startDeadline)
		}
	}
}

func (e *Engine) startFailure(l *lane, status unix.WaitStatus) error {
	switch e.block.Run.Cause {
	case control.CauseFailure:
		return e.failure(l.variant)
	case control.CauseNone:
		if status.Signal() == unix.SIGKILL {
			return fmt.Errorf("the %s variant %w: check the memory left on this machine", l.variant, errKilled)
		}
		how := fmt.Sprint("exit status ", status.ExitStatus())
		if status.Signaled() {
			how = status.Signal().String()
		}
		if status.ExitStatus() == 127 {
			how += ", as when a shared library is missing"
		}
		return fmt.Errorf("the %s variant %w (%s): run the bundle by hand to see why", l.variant, errEndedEarly, how)
	default:
		bug := "a memory error"
		if r, err := report.Parse(e.finding(l).text()); err == nil {
			bug = strings.ReplaceAll(r.Bug, "-", " ")
		}
		return fmt.Errorf("the %s variant finds %s before the program reads any input: run the bundle by hand for the report", l.variant, bug)
	}
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd) // a pipe has nothing to lose
	}
}

// ask opens a request. If the template is dead, await will say so.
func (l *lane) ask() {
	l.request++
	atomic.StoreUint32(&l.mailbox.Request, l.request)
	_, _ = unix.Write(l.doorbell, l.buffer[:1])
}

func (l *lane) done() bool { return atomic.LoadUint32(&l.mailbox.Done) == l.request }

// yield lends our core to the child. A short input is then done without our
// having slept, and so without our being woken on another core.
func (l *lane) yield() {
	for i := 0; i < 3 && !l.done(); i++ {
		_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	}
}

// await waits up to the timeout for the request to be done. It fails if the template has died.
func (l *lane) await(timeout time.Duration) (done bool, err error) {
	atomic.StoreUint32(&l.mailbox.Waiting, 1)
	defer atomic.StoreUint32(&l.mailbox.Waiting, 0)
	if l.done() {
		return true, nil
	}
	l.polled[0] = unix.PollFd{Fd: int32(l.reply), Events: unix.POLLIN}
	if ready, _ := unix.Poll(l.polled[:], int(timeout.Milliseconds())); ready > 0 {
		if n, _ := unix.Read(l.reply, l.buffer[:]); n == 0 && !l.done() {
			return false, io.EOF
		}
	}
	return l.done(), nil
}

// cancel has the template kill its worker. Only the template knows that pid for certain.
func (l *lane) cancel() {
	atomic.StoreUint32(&l.mailbox.Cancel, l.request)
	l.signal(l.cancelSignal)
}

func (l *lane) signal(signal syscall.Signal) {
	if l.pid > 0 {
		_ = unix.Kill(l.pid, signal) // it is our unreaped child, so this cannot fail
	}
}

// stop ends the template and its worker, and says how the template ended.
func (l *lane) stop() (status unix.WaitStatus) {
	if l.pid <= 0 {
		return 0
	}
	closeAll(l.doorbell)
	// It may be mid-way through an input, or through a lease.
	atomic.StoreUint32(&l.mailbox.Done, l.request)
	for deadline := time.Now().Add(grace / 4); time.Now().Before(deadline); {
		l.cancel()
		l.polled[0] = unix.PollFd{Fd: int32(l.reply)}
		if ready, _ := unix.Poll(l.polled[:], 10); ready > 0 {
			break
		}
	}
	l.signal(unix.SIGKILL)
	status = reap(l.pid)
	closeAll(l.reply)
	l.pid = 0
	return status
}

func reap(pid int) (status unix.WaitStatus) {
	for {
		if _, err := unix.Wait4(pid, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			return status
		}
	}
}
