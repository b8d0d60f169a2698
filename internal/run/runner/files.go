package runner

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/sandbox"
)

// The other half of this file is child/server/files.c.

// errStale ends a template whose sandbox cannot serve the input. That runs again, in a new one.
var errStale = errors.New("needs a new sandbox")

// guardFiles has later launches keep their files private, if they ask for it and the settings let them.
func (h *Host) guardFiles(w Wiring) error {
	s := h.Spec
	if h.guard != nil || s.Settings.Files == config.RealFiles {
		return nil
	}
	rules, err := sandbox.NewRules(s.Folder, w.InputPath, s.Settings.RealPaths, int64(s.Settings.WriteLimitMB)<<20, s.Getenv)
	if err != nil {
		return err
	}
	rules.InputIsUnseen = w.Fuzzer != nil && w.Delivery == abi.DeliveryNone
	for _, stream := range []*os.File{w.Stdout, w.Stderr} {
		if path, err := os.Readlink(descriptorPath(int(stream.Fd()))); err == nil {
			rules.Streams = append(rules.Streams, path)
		}
	}
	h.guard = sandbox.New(rules, s.Warn)
	h.OnClose(h.guard.Close)
	return nil
}

// MayHaveWritten reports whether the program needs its files to be private.
func (h *Host) MayHaveWritten() bool { return h.guard.MayHaveWritten() }

// startPrivately gives the process its own copies of the descriptors that abi.Paths names, since it may be unable to reach ours.
func (h *Host) startPrivately(l launch, c launchCommand, files []uintptr) (int, *sandbox.Box, error) {
	command := sandbox.Command{Path: c.path, Argv: c.argv, Env: c.env, Files: files, OwnGroup: l.ownGroup}
	if h.guard.MayHaveWritten() && h.links != nil {
		copy(files[abi.FDLinks:], h.links)
		command.Started = func(pid int) {
			h.setPaths(l.mailbox, func(i int) string { return fmt.Sprintf("/proc/%d/fd/%d", pid, abi.FDLinks+i) })
		}
	}
	return h.guard.Start(command)
}

// saveFiles comes once a template has started.
func (t *template) saveFiles() error {
	if !t.box.IsPrivate() {
		return nil
	}
	if err := t.box.Save(t.pid, false); err != nil {
		return fmt.Errorf("cannot keep the files that the program's start-up has written: %w: name their folder in SANSHIFT_REAL_PATHS", err)
	}
	t.mailbox.Files = abi.PrivateFiles{AreOn: 1, AlwaysAsk: flag(t.box.ChangesUnseen()), OpensFreely: flag(t.box.OpensFreely())}
	return nil
}

// answerAboutFiles serves the template or its child, if one waits for that.
func (t *template) answerAboutFiles() {
	files := &t.mailbox.Files
	ask, isYes := abi.FilesAsk(atomic.LoadUint32((*uint32)(&files.Ask))), true
	if !t.box.IsPrivate() {
		return
	}
	switch isUnknown := files.Changes == abi.FilesUnknown; ask {
	case abi.FilesSave:
		isYes = t.box.Save(t.child(t.pid), true) == nil
	case abi.FilesCompare:
		isYes = t.box.IsUnchanged(isUnknown)
	case abi.FilesUndo:
		isYes = t.box.Undo(isUnknown)
	case abi.FilesUndoChild:
		t.box.UndoChild()
		if t.box.IsStale() {
			// It may answer for the input that it has run, but must take no other.
			hasTaken := atomic.LoadUint32((*uint32)(&t.block.Phase)) != uint32(abi.PhaseWaiting)
			if t.owesAnswer = hasTaken && t.mailbox.History.InputWaits == 0; !t.owesAnswer {
				return
			}
			atomic.StoreUint32(&t.block.Lease.Recall, 1)
		}
	default:
		return
	}
	files.AlwaysAsk = flag(t.box.ChangesUnseen())
	// The asker may have been killed, and its template have asked since.
	atomic.CompareAndSwapUint32((*uint32)(&files.Ask), uint32(ask), uint32(map[bool]abi.FilesAsk{true: abi.FilesYes, false: abi.FilesNo}[isYes]))
	_, _ = unix.Write(t.doorbell, t.buffer[:1]) // if it is dead, await will say so
}

// tellRefusal passes on what a rewinding child has seen.
func (h *Host) tellRefusal() {
	if r := &h.block.Refusal; r.Error != 0 {
		if h.MayHaveWritten() {
			h.guard.TellRefusal(unix.ByteSliceToString(r.Path[:]), syscall.Errno(r.Error))
		}
		r.Error = 0
	}
}

// serveBox answers the calls of a standalone process, an unreaped child, until it is stopped. It kills one whose box goes stale.
func serveBox(box *sandbox.Box, pid int) (stop func()) {
	var isOver atomic.Bool
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for polled := []unix.PollFd{{Events: unix.POLLIN}}; !isOver.Load() && box.Listener() >= 0 && polled[0].Revents&unix.POLLHUP == 0; {
			polled[0].Fd = int32(box.Listener())
			if ready, _ := unix.Poll(polled, int(Tick.Milliseconds())); ready > 0 && polled[0].Revents&unix.POLLIN != 0 {
				box.Serve()
			}
		}
		if box.IsStale() {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}()
	return func() {
		isOver.Store(true)
		<-stopped
	}
}
