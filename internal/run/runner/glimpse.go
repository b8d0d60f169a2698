package runner

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/report"
)

const (
	maxSampledFrames = 64
	// searchedWords is how much of the stack is searched for the caller of a function that keeps no frame.
	searchedWords = 96
	// resumeFlag is set in the saved flags of an instruction that has faulted.
	resumeFlag = 1 << 16
	// NoCall is Glimpse.Call outside a system call.
	NoCall = -1
)

// Glimpse is what a pool was doing at one moment.
type Glimpse struct {
	// Second is set during any run but an input's first. Running is set from when a child has taken that until the parent has its answer.
	Second, Running bool
	// InStartUp is set if the input has run for less than the program's start-up takes.
	InStartUp bool
	// Stack has no frames if there was no worker. The innermost comes first.
	Stack   []report.Frame
	Call    int
	Faulted bool
}

// underWay is the run that another goroutine may look at.
type underWay struct {
	first  atomic.Pointer[template]
	pid    atomic.Int32 // that template's
	second atomic.Bool
}

// Glimpse stops the worker for a moment. Any one thread may call it beside a run. The variant's own frames have the program for their module.
func (p *Pool) Glimpse() (g Glimpse, err error) {
	t := p.underWay.first.Load()
	if g = (Glimpse{Second: p.underWay.second.Load(), Call: NoCall}); g.Second || t == nil || p.phase() == abi.PhaseWaiting {
		return g, nil
	}
	g.Running = true
	g.InStartUp = sinceMonotonic(atomic.LoadUint64(&p.block.Run.StartedAt)) < time.Duration(atomic.LoadUint64(&t.mailbox.History.StartUpNs))
	// The target can write to the mailbox, so the kernel has to confirm whose child that is.
	worker := int(atomic.LoadInt32(&t.mailbox.Worker))
	if state, parent := stateOf(worker); worker <= 0 || parent != int(p.underWay.pid.Load()) || state == "Z" {
		return g, nil
	}
	if err = g.look(busiestThread(worker), p.Bundle.Program); errors.Is(err, unix.ESRCH) {
		return g, nil
	} else if state, _ := stateOf(worker); err != nil && (state == "" || state == "Z" || state == "X") {
		return g, nil
	}
	return g, err
}

func stateOf(task int) (state string, parent int) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", task)) // it may have ended
	_, _ = fmt.Sscan(string(text[strings.LastIndexByte(string(text), ')')+1:]), &state, &parent)
	return state, parent
}

func busiestThread(pid int) int {
	tasks, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, task := range tasks {
		if id, _ := strconv.Atoi(task.Name()); len(tasks) > 1 {
			if state, _ := stateOf(id); state == "R" {
				return id
			}
		}
	}
	return pid
}

func (g *Glimpse) look(task int, program string) error {
	if err := errors.Join(unix.PtraceSeize(task), unix.PtraceInterrupt(task)); err != nil {
		return err
	}
	var status unix.WaitStatus
	_, err := unix.Wait4(task, &status, unix.WALL, nil)
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Wait4(task, &status, unix.WALL, nil)
	}
	if err != nil || !status.Stopped() {
		return unix.ESRCH
	}
	// A signal that has got there first goes on its way.
	var pending uintptr
	if status>>16 == 0 {
		pending = uintptr(status.StopSignal())
	}
	defer func() { _, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(task), 0, pending, 0, 0) }()
	var registers unix.PtraceRegs
	if err := unix.PtraceGetRegs(task, &registers); err != nil {
		return err
	}
	g.Call, g.Faulted = max(int(registers.Orig_rax), NoCall), registers.Eflags&resumeFlag != 0
	modules := modulesOf(task, program)
	for _, pc := range callers(task, &registers, modules) {
		if at := slices.IndexFunc(modules, func(m module) bool { return m.holds(pc) }); at >= 0 {
			g.Stack = append(g.Stack, report.Frame{PC: pc, Module: modules[at].path, Offset: pc - modules[at].bias})
		}
	}
	return nil
}

// module is a mapping of code.
type module struct {
	begin, end, bias uint64
	path             string
}

func (m module) holds(pc uint64) bool { return pc >= m.begin && pc < m.end }

// modulesOf takes the lowest for the variant, which is linked for its address.
func modulesOf(task int, program string) (all []module) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", task))
	first := map[string]uint64{}
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		var m module
		if _, err := fmt.Sscanf(words[0], "%x-%x", &m.begin, &m.end); err != nil || len(words) < 6 {
			continue
		}
		if m.path = strings.Join(words[5:], " "); first[m.path] == 0 {
			first[m.path] = m.begin
		}
		if m.bias = first[m.path]; len(first) == 1 {
			m.path, m.bias = program, 0
		}
		if strings.Contains(words[1], "x") {
			all = append(all, m)
		}
	}
	return all
}

// callers follows frame pointers. A library may keep none, so there the nearest address of the variant's code counts as the caller.
func callers(task int, r *unix.PtraceRegs, modules []module) []uint64 {
	words := func(at uint64, count int) (all []uint64) {
		buffer := make([]byte, 8*count)
		n, _ := unix.ProcessVMReadv(task, []unix.Iovec{{Base: &buffer[0], Len: uint64(len(buffer))}}, []unix.RemoteIovec{{Base: uintptr(at), Len: len(buffer)}}, 0)
		for i := 0; i+8 <= n; i += 8 {
			all = append(all, binary.NativeEndian.Uint64(buffer[i:]))
		}
		return all
	}
	pcs := []uint64{r.Rip}
	if len(modules) > 0 && !modules[0].holds(r.Rip) {
		if near := words(r.Rsp, searchedWords); slices.ContainsFunc(near, modules[0].holds) {
			pcs = append(pcs, near[slices.IndexFunc(near, modules[0].holds)]-1)
		}
	}
	for frame, below := r.Rbp, uint64(0); frame > below && len(pcs) < maxSampledFrames; {
		pair := words(frame, 2)
		if len(pair) < 2 {
			break
		}
		if pair[1]-1 != pcs[len(pcs)-1] {
			pcs = append(pcs, pair[1]-1)
		}
		frame, below = pair[0], frame
	}
	return pcs
}

// Places names frames of a variant that has run.
func (h *Host) Places(v *traits.Variant, frames []report.Frame) [][]explain.SourceFrame {
	return h.symbolizer(v).SourceFrames(frames)
}

// StartUp is how long the program last took to get to its input, and whether a late snapshot has been taken there.
func (p *Pool) StartUp() (took time.Duration, skipped bool) {
	if t := p.underWay.first.Load(); t != nil {
		took = time.Duration(t.mailbox.History.StartUpNs)
	}
	return took, p.block.Late.Taken != 0
}

// InChild is how long the last run took by the child's own clock, its reset included.
func (p *Pool) InChild() time.Duration { return time.Duration(p.block.Run.LastNs) }
