package engine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/minshadow"
	"github.com/sanshift/sanshift/profiler"
)

// Once runs the program as itself, on this process's descriptors, and logs its
// findings. With a coverage map it records edges there, and a finding is a
// death by signal. It returns the status that this process should end with.
func Once(p Program, coverageID int) (status unix.WaitStatus, err error) {
	defaults := ""
	if coverageID != NoSegment {
		defaults = "allocator_may_return_null=1"
	}
	h, err := openHost(p, defaults)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, h.close()) }()
	h.block.Options.CoverageID = int32(coverageID)
	variant := h.detectingVariant()
	offset, replayable := h.stdinOffset()
	started := time.Now()
	status, err = h.runOnce(launch{variant: variant, files: inheritedFiles()})
	took := time.Since(started)
	verdict := h.block.Run.Cause
	if err == nil && verdict == control.CauseNone && status.Exited() && replayable {
		h.block.Options.CoverageID = -1
		if verdict, err = h.replayInOracles(offset); verdict == control.CauseFinding {
			status = h.findingStatus()
		}
	}
	if coverageID != NoSegment && verdict == control.CauseFinding {
		status = unix.WaitStatus(unix.SIGABRT)
	}
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &usage) // the arguments are valid
	h.appendToTrace(profiler.Stats{
		Version: traceVersion, Executions: 1, Checked: 1, ExecNs: uint64(took), RSSBytes: uint64(usage.Maxrss) << 10, PageFaults: uint64(usage.Minflt),
		Choice:  profiler.Choice{Store: profiler.Store(variant), Reset: profiler.Fork, HeapGiB: int(h.block.Mailboxes[0].HeapGiB)},
		Crashes: uint64(flag(verdict == control.CauseFinding || status.Signaled())), OutOfMemory: uint64(flag(verdict == control.CauseOutOfMemory)),
	})
	return status, err
}

// detectingVariant is the one that a single run takes.
func (h *host) detectingVariant() string {
	if h.Settings.Store == config.Auto {
		return string(profiler.MinShadow)
	}
	return string(h.Settings.Store)
}

// unseen launches a variant whose streams and reports go nowhere.
func (h *host) unseen(variant string) launch {
	return launch{variant: variant, files: map[int]uintptr{0: h.null.Fd(), 1: h.null.Fd(), 2: h.null.Fd()}, captured: true}
}

func (h *host) findingStatus() unix.WaitStatus {
	if h.asan.On("abort_on_error") {
		return unix.WaitStatus(unix.SIGABRT)
	}
	return unix.WaitStatus(h.asan.Int("exitcode") & 0xff << 8)
}

// inheritedFiles are the descriptors that this process was given.
func inheritedFiles() map[int]uintptr {
	files := map[int]uintptr{}
	for fd := range control.FDFuzzerIn {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			files[fd] = uintptr(fd)
		}
	}
	return files
}

// runOnce starts in the largest heap class, since the input may be a pipe.
func (h *host) runOnce(l launch) (unix.WaitStatus, error) {
	h.block.Run.Cause, h.block.TextSize = control.CauseNone, 0
	h.block.Mailboxes[0] = control.Mailbox{Explain: 1, HeapGiB: uint32(slices.Max(minshadow.HeapClasses()))}
	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	pid, err := h.spawn(l)
	if err != nil {
		return 0, err
	}
	status, tooBig := h.supervise(pid, l, signals)
	switch {
	case h.block.Run.Cause == control.CauseFailure:
		return 0, h.failure(l.variant)
	case tooBig && !l.captured:
		h.block.Run.Cause = control.CauseOutOfMemory
		fmt.Fprintf(os.Stderr, "sanshift: out of memory: the program passed %d MiB of resident memory: raise SANSHIFT_RSS_LIMIT_MB\n", h.rssLimit()>>20)
		return 1 << 8, nil
	}
	return status, nil
}

// supervise passes signals on, logs findings and watches memory until the child ends.
func (h *host) supervise(pid int, l launch, signals <-chan os.Signal) (status unix.WaitStatus, tooBig bool) {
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
			h.logRecorded(l)
			over := h.rssLimit() > 0 && profiler.RSS(pid) > h.rssLimit()
			if tooBig = tooBig || over; over || (l.captured && time.Since(started) > 6*secondRunDeadline) {
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		case <-ended:
			// A child that has died will not complete its last finding.
			h.block.Findings[(h.block.Recorded-1)%control.MaxFindings].Complete = 1
			h.logRecorded(l)
			h.block.Findings[(h.block.Recorded-1)%control.MaxFindings].Complete = 0
			return reap(pid), tooBig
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

// logRecorded takes findings out of the ring.
func (h *host) logRecorded(l launch) {
	b := h.block
	for range control.MaxFindings {
		complete := &b.Findings[b.Printed%control.MaxFindings].Complete
		if b.Printed == atomic.LoadUint32(&b.Recorded) || atomic.SwapUint32(complete, 0) == 0 {
			return
		}
		if !l.captured {
			h.log(h.recordedFinding(l.variant, b.Printed))
		}
		atomic.AddUint32(&b.Printed, 1)
	}
}

// stdinOffset says where stdin stands, or -1 if it cannot be read again. The
// input can then be replayed only if an argument names a file.
func (h *host) stdinOffset() (offset int64, replayable bool) {
	if info, err := os.Stdin.Stat(); err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		if offset, err := os.Stdin.Seek(0, io.SeekCurrent); err == nil {
			return offset, true
		}
	}
	return -1, slices.ContainsFunc(h.Argv[1:], func(arg string) bool {
		info, err := os.Stat(arg)
		return err == nil && info.Mode().IsRegular()
	})
}

func (h *host) replayInOracles(offset int64) (control.Cause, error) {
	for _, oracle := range []string{"undefined", "memory"} {
		if !h.Bundle.Has(oracle) {
			continue
		}
		l := h.unseen(oracle)
		if offset >= 0 {
			if _, err := os.Stdin.Seek(offset, io.SeekStart); err == nil {
				l.files[0] = 0
			}
		}
		if _, err := h.runOnce(l); err != nil {
			return control.CauseNone, err
		}
		if h.block.Run.Cause == control.CauseFinding && isOracleReport(h.printedText()) {
			h.log(h.printedFinding(oracle))
			return control.CauseFinding, nil
		}
	}
	return control.CauseNone, nil
}

// isOracleReport tells the bugs that oracles are for from an oracle's own troubles.
func isOracleReport(text string) bool {
	return strings.Contains(text, ": runtime error: ") || strings.Contains(text, "use-of-uninitialized-value")
}
