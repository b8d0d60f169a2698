package runner

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/profiler"
)

// Usage adds up first runs.
type Usage struct {
	// Answered counts those that a child answered under a lease. Busy is their time, and Crashes are among them.
	Answered, Crashes uint64
	Busy              time.Duration
	Rewound, Faults   uint64
}

func (p *Pool) totals() Usage {
	run := &p.block.Run
	return Usage{run.Answered, run.Duplicates, time.Duration(run.BusyNs), run.Rewound, run.Faults}
}

func (u *Usage) add(now, before Usage) {
	u.Answered, u.Crashes, u.Busy = u.Answered+now.Answered-before.Answered, u.Crashes+now.Crashes-before.Crashes, u.Busy+now.Busy-before.Busy
	u.Rewound, u.Faults = u.Rewound+now.Rewound-before.Rewound, u.Faults+now.Faults-before.Faults
}

// TakeUsage gives that since the last call.
func (p *Pool) TakeUsage() (u Usage) {
	u, p.usage = p.usage, Usage{}
	return u
}

// Peaks are the most that an input has needed.
type Peaks struct {
	HeapBytes, RSSBytes uint64
	// NotRewound says why a child had to end.
	NotRewound string
	// ForkCost is the least time that a new child takes. It is known once one has failed to rewind.
	ForkCost time.Duration
}

// Peaks are those since TakePeaks was last called.
func (p *Pool) Peaks() Peaks {
	run := &p.block.Run
	return Peaks{run.HeapPeak, run.PeakRSS, whyNotRewound(run), time.Duration(run.ForkNs)}
}

// TakePeaks has the RSS of the setup's child, if that still lives, and starts afresh.
func (p *Pool) TakePeaks(s judge.Setup) Peaks {
	peaks, run := p.Peaks(), &p.block.Run
	if t := p.templates[s]; t != nil && t.mailbox.Child > 0 {
		if rss := profiler.RSS(int(t.mailbox.Child)); rss != 0 {
			peaks.RSSBytes = rss
		}
	}
	run.HeapPeak, run.PeakRSS, run.GiveUp = 0, 0, abi.GiveUpNone
	return peaks
}

var giveUpReasons = map[abi.GiveUp]string{
	abi.GiveUpUnsupported: "the kernel offers no Syscall User Dispatch or no pagemap",
	abi.GiveUpThreads:     "the program used threads in a way that cannot be undone",
	abi.GiveUpFork:        "the program called exec or vfork, forked under an emulator, or left a child running",
	abi.GiveUpDlopen:      "the program called dlopen under an emulator",
	abi.GiveUpLimits:      "the program raised a hard limit that it had lowered",
	abi.GiveUpMapping:     "the program moved or replaced a mapping from before the input",
	abi.GiveUpDescriptors: "the program used descriptors in a way that cannot be undone",
	abi.GiveUpFiles:       "the program removed a file or folder that was open before the input, or changed too many",
	abi.GiveUpLock:        "the program ended while it held a robust mutex in shared memory",
	abi.GiveUpSignals:     "the program took over SIGSYS (SIGTRAP under an emulator) or signal 61, or made too many timers",
}

func whyNotRewound(run *abi.RunState) string {
	if run.GiveUp == abi.GiveUpSystemCall {
		return fmt.Sprintf("system call %d cannot be undone", run.GiveUpCall)
	}
	return giveUpReasons[run.GiveUp]
}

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
