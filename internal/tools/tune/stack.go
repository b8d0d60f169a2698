package tune

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/report"
)

const (
	maxSampledFrames = 64
	// searchedWords is how much of the stack is searched for the caller of a function that keeps no frame.
	searchedWords = 96
	// resumeFlag is set in the saved flags of an instruction that has faulted.
	resumeFlag = 1 << 16
	// noCall is stackSample.call outside a system call.
	noCall = -1
)

// stackSample is where the program was at one moment.
type stackSample struct {
	runner.Activity
	// stack has no frames if there was no child. The innermost comes first.
	stack []report.Frame
	// call is the number of the system call that it was in. faulted is set if it was in a page fault.
	call    int
	faulted bool
}

// sampleStack stops the child for a moment, by ptrace. The variant's own frames get the program for their module.
func sampleStack(a runner.Activity, program string) (stackSample, error) {
	s := stackSample{Activity: a, call: noCall}
	isGone := func() bool {
		state, _ := runner.StateOf(a.Child)
		return state == "" || state == "Z" || state == "X"
	}
	if a.Child == 0 || isGone() {
		return s, nil
	}
	if err := s.look(busiestThread(a.Child), program); err != nil && !errors.Is(err, unix.ESRCH) && !isGone() {
		return s, err
	}
	return s, nil
}

func busiestThread(pid int) int {
	tasks, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, task := range tasks {
		if id, _ := strconv.Atoi(task.Name()); len(tasks) > 1 {
			if state, _ := runner.StateOf(id); state == "R" {
				return id
			}
		}
	}
	return pid
}

func (s *stackSample) look(task int, program string) error {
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
	s.call, s.faulted = max(int(registers.Orig_rax), noCall), registers.Eflags&resumeFlag != 0
	mappings := mappingsOf(task, program)
	for _, pc := range callers(task, &registers, mappings) {
		if at := slices.IndexFunc(mappings, func(m mapping) bool { return m.holds(pc) }); at >= 0 {
			s.stack = append(s.stack, report.Frame{PC: pc, Module: mappings[at].path, Offset: pc - mappings[at].bias})
		}
	}
	return nil
}

// mapping is a mapping of code.
type mapping struct {
	begin, end, bias uint64
	path             string
}

func (m mapping) holds(pc uint64) bool { return pc >= m.begin && pc < m.end }

// mappingsOf takes the lowest for the variant, which is linked for its address.
func mappingsOf(task int, program string) (all []mapping) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", task))
	first := map[string]uint64{}
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		var m mapping
		if _, err := fmt.Sscanf(words[0], "%x-%x", &m.begin, &m.end); err != nil || len(words) < 6 {
			continue
		}
		if m.path = strings.Join(words[5:], " "); first[m.path] == 0 {
			first[m.path] = m.begin
		}
		m.bias = first[m.path]
		if len(first) == 1 {
			m.path, m.bias = program, 0
		}
		if strings.Contains(words[1], "x") {
			all = append(all, m)
		}
	}
	return all
}

// callers follows frame pointers. A library may keep none, so there the nearest address of the variant's code counts as the caller.
func callers(task int, r *unix.PtraceRegs, mappings []mapping) []uint64 {
	words := func(at uint64, count int) (all []uint64) {
		buffer := make([]byte, 8*count)
		n, _ := unix.ProcessVMReadv(task, []unix.Iovec{{Base: &buffer[0], Len: uint64(len(buffer))}}, []unix.RemoteIovec{{Base: uintptr(at), Len: len(buffer)}}, 0)
		for i := 0; i+8 <= n; i += 8 {
			all = append(all, binary.NativeEndian.Uint64(buffer[i:]))
		}
		return all
	}
	pcs := []uint64{r.Rip}
	if len(mappings) > 0 && !mappings[0].holds(r.Rip) {
		if near := words(r.Rsp, searchedWords); slices.ContainsFunc(near, mappings[0].holds) {
			pcs = append(pcs, near[slices.IndexFunc(near, mappings[0].holds)]-1)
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
