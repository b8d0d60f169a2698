package runner

import (
	"fmt"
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
	if t := p.templates[s]; t != nil && t.mailbox.Worker > 0 {
		if rss := profiler.RSS(int(t.mailbox.Worker)); rss != 0 {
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
	abi.GiveUpSignals:     "the program took over SIGSYS (SIGTRAP under an emulator) or signal 61, or made too many timers",
}

func whyNotRewound(run *abi.RunState) string {
	if run.GiveUp == abi.GiveUpSystemCall {
		return fmt.Sprintf("system call %d cannot be undone", run.GiveUpCall)
	}
	return giveUpReasons[run.GiveUp]
}
