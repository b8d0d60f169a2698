package runner

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sanshift/sanshift/internal/abi"
)

// Activity is what a pool was doing at one moment.
type Activity struct {
	// Second is set during any run but an input's first. Running is set from when a child has taken that until the parent has its answer.
	Second, Running bool
	// InStartUp is set if the input has run for less than the program's start-up takes.
	InStartUp bool
	// Child is the pid of the process that has the input, or 0.
	Child int
}

// underWay is the run that another goroutine may look at.
type underWay struct {
	first  atomic.Pointer[template]
	pid    atomic.Int32 // that template's
	second atomic.Bool
}

// Activity may be called by another goroutine while an input runs, as a profiler does.
func (p *Pool) Activity() (a Activity) {
	t := p.underWay.first.Load()
	if a = (Activity{Second: p.underWay.second.Load()}); a.Second || t == nil || p.phase() == abi.PhaseWaiting {
		return a
	}
	a.Running = true
	a.InStartUp = sinceMonotonic(atomic.LoadUint64(&p.block.Run.StartedAt)) < time.Duration(atomic.LoadUint64(&t.mailbox.History.StartUpNs))
	a.Child = t.child(int(p.underWay.pid.Load()))
	return a
}

// StateOf reads a process's or thread's letter in /proc, such as R, and its parent. They are empty if it is gone.
func StateOf(task int) (state string, parent int) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", task)) // it may have ended
	_, _ = fmt.Sscan(string(text[strings.LastIndexByte(string(text), ')')+1:]), &state, &parent)
	return state, parent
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
