package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/report"
)

const (
	// startDeadline covers the program's constructors and deferred initialisation.
	startDeadline = time.Minute
	// maxStarts is how often a template is tried that somebody kills.
	maxStarts = 4
)

var (
	errEndedEarly = errors.New("cannot start")
	errKilled     = errors.New("is killed whenever it starts")
)

// Start starts a setup's template, unless it is running.
func (p *Pool) Start(ctx context.Context, s judge.Setup) error {
	_, err := p.template(ctx, s)
	return err
}

// IsStarted reports whether a setup's template has been started.
func (p *Pool) IsStarted(s judge.Setup) bool { return p.templates[s] != nil && p.templates[s].pid != 0 }

func (p *Pool) template(ctx context.Context, s judge.Setup) (t *template, err error) {
	if t = p.templates[s]; t == nil {
		if t, err = p.newTemplate(s); err != nil {
			return nil, err
		}
		p.templates[s] = t
	}
	if t.box.IsStale() {
		t.stop()
	}
	if t.pid != 0 {
		return t, nil
	}
	defer p.lendInputFile()()
	err = p.start(ctx, t, s)
	for starts := 1; (errors.Is(err, errKilled) || errors.Is(err, errStale)) && starts < maxStarts; starts++ {
		err = p.start(ctx, t, s)
	}
	if errors.Is(err, errEndedEarly) && p.block.Options.Deferred != 0 {
		p.spec.Warn("the program ended before __AFL_INIT, so each input begins at main: check its arguments")
		p.block.Options.Deferred = 0
		err = p.start(ctx, t, s)
	}
	return t, err
}

func (p *Pool) newTemplate(s judge.Setup) (t *template, err error) {
	index := len(p.templates)
	if index == abi.MaxMailboxes {
		return nil, fmt.Errorf("more than %d templates are needed: pin the store or the heap class", index)
	}
	t = &template{index: index, block: p.block, mailbox: &p.block.Mailboxes[index]}
	t.cancelSignal, _ = p.Host.launcher.signals()
	if s.Reuse != judge.Fresh && p.input != nil {
		t.loop, err = p.newLoopRecord(index)
	}
	return t, err
}

// lendInputFile has the input file exist while a template starts, since the program may open it before its snapshot. It is
// removed again under a fuzzer, which expects to create it.
func (p *Pool) lendInputFile() (takeBack func()) {
	if p.wiring.Delivery == abi.DeliveryFile {
		if file, err := os.OpenFile(p.wiring.InputPath, os.O_CREATE|os.O_EXCL, 0o600); err == nil && file.Close() == nil && p.wiring.Fuzzer != nil {
			return func() { _ = os.Remove(p.wiring.InputPath) } // the program may have
		}
	}
	return func() {}
}

func (p *Pool) start(ctx context.Context, t *template, s judge.Setup) error {
	var doorbell, reply [2]int
	if err := errors.Join(unix.Pipe2(doorbell[:], unix.O_CLOEXEC), unix.Pipe2(reply[:], unix.O_CLOEXEC)); err != nil {
		return fmt.Errorf("cannot make a pipe: %w: raise ulimit -n", err)
	}
	files := p.filesFor(s)
	files[abi.FDDoorbell], files[abi.FDReply] = uintptr(doorbell[0]), uintptr(reply[1])
	p.Host.clearCause()
	t.doorbell, t.reply, t.request = doorbell[1], reply[0], 1
	explains := s.Reuse == judge.Replaying || s.IsSparse || ((p.wiring.Explain || p.Host.Reporter.MayIgnoreLeaks()) && s.Reuse == judge.Fresh)
	p.Host.resetMailbox(t.mailbox, s, explains)
	t.mailbox.Request, t.mailbox.Reuse = 1, flag(s.Reuse != judge.Fresh)
	pid, box, err := p.Host.spawn(launch{variant: s.Variant, mailbox: t.index, files: files, captured: true, ownGroup: true, private: true})
	closeAll(doorbell[0], reply[1])
	if err != nil {
		closeAll(t.doorbell, t.reply)
		return err
	}
	t.pid, t.mark, t.box = pid, markProcess(pid), box

	for deadline := time.Now().Add(startDeadline); ; {
		done, err := t.await(Tick)
		p.answerSource(s.Variant)
		switch {
		case done:
			if err = t.saveFiles(); err != nil {
				t.stop()
			}
			return err
		case errors.Is(err, errStale):
			t.stop()
			return err
		case err != nil:
			return p.startFailure(s, t.stop())
		case ctx.Err() != nil:
			t.stop()
			return ctx.Err()
		case time.Now().After(deadline):
			t.stop()
			return fmt.Errorf("the %s variant did not reach main within %v: run the bundle by hand to see what it waits for", s.Variant.Name, startDeadline)
		}
	}
}

func (p *Pool) filesFor(s judge.Setup) map[int]uintptr {
	files := map[int]uintptr{0: p.stdin.Fd(), 1: p.wiring.Stdout.Fd(), 2: p.wiring.Stderr.Fd()}
	if s.Variant.Role == traits.Oracle || s.IsSparse {
		files[1], files[2] = p.Host.null.Fd(), p.Host.null.Fd()
	}
	if p.wiring.Delivery == abi.DeliveryStdin {
		files[abi.FDStdin] = p.stdin.Fd()
	}
	if p.wiring.Fuzzer != nil {
		files[abi.FDFuzzerIn], files[abi.FDFuzzerOut] = abi.FDFuzzerIn, abi.FDFuzzerOut
	}
	return files
}

func (p *Pool) startFailure(s judge.Setup, status unix.WaitStatus) error {
	r, name := judge.Run{Step: judge.Step{Setup: s}}, s.Variant.Name
	p.Host.readCause(&r)
	switch r.Cause {
	case abi.CauseFailure:
		return r.Failure
	case abi.CauseNone:
		if status.Signal() == unix.SIGKILL {
			return fmt.Errorf("the %s variant %w: check the memory left on this machine", name, errKilled)
		}
		how := fmt.Sprint("exit status ", status.ExitStatus())
		if status.Signaled() {
			how = status.Signal().String()
		}
		if status.ExitStatus() == 127 {
			how += ", as when a shared library is missing"
		}
		return fmt.Errorf("the %s variant %w (%s): run the bundle by hand to see why", name, errEndedEarly, how)
	default:
		bug := "a memory error"
		if parsed, err := report.Parse(r.Report); err == nil {
			bug = strings.ReplaceAll(parsed.Bug, "-", " ")
		}
		return fmt.Errorf("the %s variant finds %s before the program reads any input: run the bundle by hand for the report", name, bug)
	}
}
