package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/reporter"
	"github.com/sanshift/sanshift/internal/run/sandbox"
	"github.com/sanshift/sanshift/profiler"
)

// Standalone says how to run a variant as the program itself, with no template.
type Standalone struct {
	// Files are its descriptors, by number. The standard ones that are missing go nowhere.
	Files map[int]uintptr
	// Live logs findings as they happen, for a run that the user sees. Any other run gets a deadline.
	Live bool
	// Private keeps the files of a live run private; those of other runs always are. Limit, if set, is the deadline of a run that is not live.
	Private bool
	Limit   time.Duration
	// CoverageID is a System V segment for its edges, or NoSegment.
	CoverageID int
	// Debugger, if set, is the start of the command line.
	Debugger []string
	// Stub, if set, is the path of a socket at which the emulator is to wait for a debugger, in a folder of its own.
	// Attach then runs that. The pid stays the emulator's until it returns, and the emulator ends then.
	Stub   string
	Attach func(pid int) error
	// SelfTest, if not 0, has it write to that byte of a 16-byte block in place of running main.
	SelfTest uint32
	// Oracles, if set, runs an input of libFuzzer's whose pattern is new, and reports whether it has logged a finding.
	Oracles func(input []byte) (found bool, err error)
	// Leaked, if set, gets the first input of libFuzzer's with each leak, which is then no finding.
	Leaked func(input []byte)

	// Passed, if set, gets the first input of libFuzzer's with each shallow finding.
	Passed func(input []byte, report *reporter.RawReport)

	input []byte // the segment that holds the input for Oracles, Leaked and Passed
}

// InheritedFiles are the descriptors that this process was given.
func InheritedFiles() map[int]uintptr {
	files := map[int]uintptr{}
	for fd := range abi.FDFuzzerIn {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			files[fd] = uintptr(fd)
		}
	}
	return files
}

// RunStandalone takes a step in a process of its own, to which it passes signals on.
func (h *Host) RunStandalone(step judge.Step, a Standalone) judge.Run {
	if a.Private = a.Private || !a.Live; a.Private {
		if err := h.guardFiles(Wiring{Stdout: os.Stdout, Stderr: os.Stderr}); err != nil {
			return judge.Run{Step: step, Err: err}
		} else if a.Live && h.guard != nil { // the user sees this run, so it cannot be repeated
			h.guard.StopWatching()
		}
	}
	stdin, hasStdin := a.Files[0]
	offset, _ := unix.Seek(int(stdin), 0, io.SeekCurrent) // a run that may be repeated has no pipe
	r, isStale := h.runStandalone(step, a)
	if isStale {
		if hasStdin {
			_, _ = unix.Seek(int(stdin), offset, io.SeekStart)
		}
		r, _ = h.runStandalone(step, a)
	}
	return r
}

// runStandalone reports whether the run was cut off, because it has to start again with private files.
func (h *Host) runStandalone(step judge.Step, a Standalone) (r judge.Run, isStale bool) {
	r.Step = step
	h.clearCause()
	h.block.Options.CoverageID, h.block.Options.SelfTest = int32(a.CoverageID), a.SelfTest
	h.resetMailbox(&h.block.Mailboxes[0], step.Setup, true)
	h.beginFillRun(step.Fill)
	h.block.Request.Suspects = step.Suspects
	if r.Err = h.shareInput(&a); r.Err != nil {
		return r, false
	}
	for fd := range 3 {
		if _, given := a.Files[fd]; !given && !a.Live {
			a.Files[fd] = h.null.Fd()
		}
	}
	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	started := time.Now()
	pid, box, err := h.spawn(launch{variant: step.Variant, files: a.Files, debugger: a.Debugger, stub: a.Stub, captured: !a.Live, private: a.Private})
	r.Err = err
	if err != nil {
		return r, false
	}
	stopServing := serveBox(box, pid)
	h.supervise(pid, &r, &a, signals)
	stopServing()
	r.Status, r.Err = sandbox.Reap(pid), errors.Join(r.Err, box.Close())
	h.readCause(&r)
	// A standalone run has no gate, so the oracles are to run it.
	r.Took, r.Answer = time.Since(started), abi.AnswerNew
	return r, box.IsStale()
}

// supervise passes signals on, logs findings and watches memory until the child ends.
func (h *Host) supervise(pid int, r *judge.Run, a *Standalone, signals <-chan os.Signal) {
	// It stays unreaped, so the pid is ours whenever we signal it.
	ended := make(chan struct{})
	var attachErr error
	go func() {
		defer close(ended)
		if a.Attach != nil {
			attachErr = a.Attach(pid)
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		for errors.Is(unix.Waitid(unix.P_PID, pid, &unix.Siginfo{}, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		}
	}()
	rung, stopListening := h.listenForBell()
	defer stopListening()
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for started := time.Now(); ; {
		select {
		case s := <-signals:
			// The terminal has sent these to the child as well.
			if (s != unix.SIGINT && s != unix.SIGQUIT) || !inForeground() {
				_ = unix.Kill(pid, s.(syscall.Signal))
			}
		case <-rung:
			h.takeRecorded(r, a)
		case <-ticker.C:
			h.takeRecorded(r, a)
			r.TooBig = r.TooBig || (h.Spec.RSSLimit() > 0 && profiler.RSS(pid) > h.Spec.RSSLimit())
			if r.TimedOut = !a.Live && time.Since(started) > cmp.Or(a.Limit, 6*SecondRunDeadline); r.TooBig || r.TimedOut || r.Err != nil {
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		case <-ended:
			// A child that has died will not complete its last finding.
			h.block.Reports.Findings[(h.block.Reports.Recorded-1)%abi.MaxFindings].Complete = 1
			h.takeRecorded(r, a)
			h.block.Reports.Findings[(h.block.Reports.Recorded-1)%abi.MaxFindings].Complete = 0
			r.Err = errors.Join(r.Err, attachErr)
			return
		}
	}
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

// takeRecorded takes findings out of the ring.
func (h *Host) takeRecorded(r *judge.Run, a *Standalone) {
	b := h.block
	for range abi.MaxFindings {
		complete := &b.Reports.Findings[b.Reports.Taken%abi.MaxFindings].Complete
		if b.Reports.Taken == atomic.LoadUint32(&b.Reports.Recorded) || atomic.SwapUint32(complete, 0) == 0 {
			return
		}
		if f := &b.Reports.Findings[b.Reports.Taken%abi.MaxFindings]; f.IsShallow != 0 {
			h.takeShallow(*r, a)
		} else if f.Bug != abi.BugQuestion {
			h.takeFinding(r, a)
		} else if r.Err = h.answer(r.Variant, a); r.Err != nil {
			return
		}
		atomic.AddUint32(&b.Reports.Taken, 1)
		futex(&b.Reports.Taken, futexWake, math.MaxInt32)
	}
}

// takeShallow tells of a finding after which the program goes on.
func (h *Host) takeShallow(r judge.Run, a *Standalone) {
	h.readRecorded(&r, h.block.Reports.Taken)
	h.block.Questions.Text[0] = 0 // UBSan would print what is left there
	if a.Live {
		h.Reporter.LogPassed(h.Reporter.OfRun(&r))
	}
	if a.Passed != nil {
		a.Passed(InputIn(a.input), h.Reporter.OfRun(&r))
	}
}

func (h *Host) takeFinding(r *judge.Run, a *Standalone) {
	latest := *r
	h.readRecorded(&latest, h.block.Reports.Taken)
	// With new rules, the child looks for leaks again.
	if added, _ := h.Reporter.Suppress(&latest); added {
		return
	}
	if a.Live {
		h.Reporter.LogWith(h.Reporter.OfRun(&latest), h.block.Reports.Findings[h.block.Reports.Taken%abi.MaxFindings].Listeners)
	}
	if a.Leaked != nil && h.Reporter.IgnoreLeaks(&latest) {
		a.Leaked(InputIn(a.input))
		return
	}
	*r = latest
}

// CountVariable names a file in which a bundle under a fuzzer keeps its count of executions, on a second line how far they are rewound,
// and on a third what could make them unsteady.
const CountVariable = "__SANSHIFT_COUNT"

// KeepCounting writes that file for a variant that runs alone and counts its own inputs, until it is told to stop.
func (h *Host) KeepCounting() (stop func()) {
	file, err := os.Create(h.Spec.Getenv(CountVariable))
	if err != nil { // nobody has asked
		return func() {}
	}
	stopped := make(chan struct{})
	go func() {
		for {
			select {
			case <-time.After(time.Second / 2):
				_, _ = file.WriteAt(fmt.Appendln(nil, atomic.LoadUint64(&h.block.Run.Answered)), 0) // it only feeds views
			case stopped <- struct{}{}:
				return
			}
		}
	}()
	return func() { _, _ = <-stopped, file.Close() }
}
