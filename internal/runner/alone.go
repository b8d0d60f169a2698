package runner

import (
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/internal/judge"
	"github.com/sanshift/sanshift/profiler"
)

// Alone says how to run a variant as the program itself, with no template.
type Alone struct {
	// Files are its descriptors, by number. The standard ones that are missing go nowhere.
	Files map[int]uintptr
	// Seen has its findings logged as they happen. Otherwise it gets a deadline.
	Seen bool
	// CoverageID is a System V segment for its edges, or NoSegment.
	CoverageID int
	// Debugger, if set, is the start of the command line.
	Debugger []string
	// SelfTest, if not 0, has it write to that byte of a 16-byte block in place of running main.
	SelfTest uint32
}

// RunAlone takes a step in a process of its own, to which it passes signals on.
func (h *Host) RunAlone(step judge.Step, a Alone) (r judge.Run) {
	r.Step = step
	h.clearCause()
	h.block.Options.CoverageID, h.block.Options.SelfTest = int32(a.CoverageID), a.SelfTest
	h.block.Mailboxes[0] = control.Mailbox{Explain: 1, HeapGiB: uint32(step.HeapGiB)}
	h.describeSetup(0, step.Setup)
	h.beginOpinion(step.Opinion)
	for fd := range 3 {
		if _, given := a.Files[fd]; !given && !a.Seen {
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
	pid, err := h.spawn(launch{variant: step.Variant, files: a.Files, debugger: a.Debugger, captured: !a.Seen})
	if r.Err = err; err != nil {
		return r
	}
	h.supervise(pid, &r, a.Seen, signals)
	h.readCause(&r)
	// No gate stands before a run of its own.
	r.Took, r.Answer = time.Since(started), control.AnswerNew
	return r
}

// supervise passes signals on, logs findings and watches memory until the child ends.
func (h *Host) supervise(pid int, r *judge.Run, seen bool, signals <-chan os.Signal) {
	// It stays unreaped until the end, so the pid is ours whenever we signal it.
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for errors.Is(unix.Waitid(unix.P_PID, pid, &unix.Siginfo{}, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		}
	}()
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for started := time.Now(); ; {
		select {
		case s := <-signals:
			// The terminal has sent these to the child as well.
			if (s != unix.SIGINT && s != unix.SIGQUIT) || !inForeground() {
				_ = unix.Kill(pid, s.(syscall.Signal))
			}
		case <-ticker.C:
			h.takeRecorded(r, seen)
			r.TooBig = r.TooBig || (h.RSSLimit() > 0 && profiler.RSS(pid) > h.RSSLimit())
			if r.TimedOut = !seen && time.Since(started) > 6*SecondRunDeadline; r.TooBig || r.TimedOut {
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		case <-ended:
			// A child that has died will not complete its last finding.
			h.block.Findings[(h.block.Recorded-1)%control.MaxFindings].Complete = 1
			h.takeRecorded(r, seen)
			h.block.Findings[(h.block.Recorded-1)%control.MaxFindings].Complete = 0
			r.Status = Reap(pid)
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
func (h *Host) takeRecorded(r *judge.Run, log bool) {
	b := h.block
	for range control.MaxFindings {
		complete := &b.Findings[b.Printed%control.MaxFindings].Complete
		if b.Printed == atomic.LoadUint32(&b.Recorded) || atomic.SwapUint32(complete, 0) == 0 {
			return
		}
		latest := *r
		h.readRecorded(&latest, b.Printed)
		// With new rules, the child looks for leaks again.
		if added, _ := h.Suppress(&latest); !added {
			if *r = latest; log {
				h.Log(h.FindingOf(r))
			}
		}
		atomic.AddUint32(&b.Printed, 1)
	}
}
