// Package abi defines the memory that a parent shares with its templates
// and workers. It is a stored format: a later parent must drive today's
// variants, so fields may be added at the end of Block, and any other change of
// layout or meaning needs a new Revision.
//
// The C view of everything here is generated; see child/abi/control.h.
package abi

//go:generate go test -run TestHeaderIsCurrent -update

// Magic and Revision begin every block.
const (
	Magic    = 0x66687373
	Revision = 1
)

// Capacities.
const (
	MaxMailboxes = 64
	MaxFindings  = 16
	MaxFrames    = 64
	MaxModules   = 64
	MaxPlugins   = 256
	MaxExtraEnv  = 8
	SeenSlots    = 1 << 20
	SeenWays     = 4
	// AFL++'s CmpLog map has so many places, with so many slots for numbers each.
	ComparisonPlaces = 1 << 16
	ComparisonSlots  = 32
)

// Block is the whole shared memory. The target can scribble on it, so the
// parent takes no pid to signal and no unchecked length from it.
type Block struct {
	Magic    uint32
	Revision uint32
	Starting uint32 // the mailbox of the template that is being started
	Recorded uint32 // findings written so far, into a ring

	Run       Run
	Options   Options
	Mailboxes [MaxMailboxes]Mailbox
	Plugins   Plugins
	Message   [256]byte // what goes with CauseFailure
	TextSize  uint32    // what a stock sanitizer printed
	Text      [1 << 16]byte

	Printed  uint32 // findings that the parent has taken out
	Findings [MaxFindings]Finding

	Seen   [SeenSlots]uint64 // the gate's patterns, SeenWays to a bucket
	Virgin [1 << 23]byte     // hit-count buckets that the coverage gate has seen

	// A variant that does not know a field at the end is not harmed by it.
	Comparisons Comparisons
	// Translated is when an input's own time begins, in monotonic nanoseconds: an emulator has last met new code then, or a late snapshot is done.
	Translated uint64
	// Loops go with Mailboxes.
	Loops   [MaxMailboxes]Loop
	Harness Harness
	Links   Links
	// ForkNs is how long a fork of a template takes that exits at once. It is measured when a worker cannot rewind.
	ForkNs uint64
	// PluginInterface is the version that QEMU's plugin is to declare, since no one version suits every release.
	PluginInterface uint32
	Baton           Baton
	Occurrences     Occurrences
	// AfterReturn has functions keep their variables in fake frames.
	AfterReturn uint32
	Fills       Fills
	Leaks       Leaks
	More        MoreOptions
	Questions   Questions
	Late        Late
	Socket      Socket
	// Threaded is set by a rewinding worker whose input has had threads.
	Threaded uint32
	// NoChannels has start-ups end before they make a pipe or a socket, or write a file: a late snapshot could not hold those.
	NoChannels uint32
	Crashes    Crashes
	// Stalls has the workers of a new template answer Questions at a signal: see child/heap/stall.c.
	Stalls uint32
	Guest  Guest
}

// Baton is the futex by which AFL++ 5 and a child with a lease take turns.
type Baton struct {
	Known  uint32 // the variant is new enough to use it
	Offset uint32 // where it lies in the coverage segment, or 0 if the pipes are used
}

// BatonState is its value, which is AFL++'s to define.
type BatonState uint32

// The states.
const (
	BatonIdle  BatonState = iota // requests come by the pipe
	BatonRun                     // the fuzzer asks for a run
	BatonDone                    // the run was ordinary
	BatonEnded                   // the fuzzer is owed a status on the pipe
)

// Occurrences are where a CmpLog slot says which hit of its place it holds, or 0 if it does not.
type Occurrences struct {
	InNumbers, InBytes uint32
}

// Links are the paths of descriptors that the parent holds, or empty.
type Links struct {
	Program [32]byte // the file that the program is to take for its executable
	Bundle  [32]byte
	Block   [32]byte
}

// Loop is the record of the inputs that a harness's loop has run in one worker. It
// lies in a System V segment, where each input follows its 32-bit length. There is
// none if Size is 0.
type Loop struct {
	ID         int32
	Size, Used uint32
}

// Harness is whether the program has taken an input from memory, and not from a file.
type Harness uint32

// The states.
const (
	HarnessUntold Harness = iota // the variant is too old to say
	HarnessUnused
	HarnessUsed
)

// Comparisons is AFL++'s CmpLog map: its System V segment, and the sizes and
// offsets that differ between AFL++'s releases. There is none if HeaderSize is 0.
type Comparisons struct {
	ID                                                int32
	HeaderSize                                        uint32
	NumbersSize, SecondNumber                         uint32
	BytesSize, SecondBytes, FirstLength, SecondLength uint32
}

// Options are fixed before the first template starts.
type Options struct {
	MaxAllocation uint64
	Quarantine    uint64
	RSSLimit      uint64
	TreeBudget    uint64 // look-ups after which the tree gives up; 0 is no limit
	HandleSignals uint64 // bit n-1 is signal n

	Serve         uint32 // serve many inputs, and not one run by hand
	Parent        int32  // its pid
	CoverageID    int32  // System V segments, or -1
	InputID       int32
	InputLimit    uint32
	MapSize       uint32
	Delivery      Delivery
	Deferred      uint32 // the program calls __AFL_INIT
	SelfTest      uint32 // write to this byte of a 16-byte block, and exit
	WarmLocale    uint32
	MayReturnNull uint32
	HaltOnError   uint32
	AbortOnError  uint32
	ExitCode      uint32
	CheckMismatch uint32
	CheckNewSize  uint32
	CheckODR      uint32
	CheckVectors  uint32
	InputPath     [4096]byte
}

// Delivery is how the input segment reaches the program.
type Delivery uint32

// The deliveries.
const (
	DeliveryNone Delivery = iota // the fuzzer has put it in place itself
	DeliveryFile
	DeliveryStdin
)

// Run is the state of the current request.
type Run struct {
	StartedAt uint64 // monotonic nanoseconds
	LastNs    uint64 // how long the last execution took
	Answered  uint64 // inputs that a child answered itself, in total
	BusyNs    uint64 // and the time that those took
	Rewound   uint64 // executions that needed no new process, in total
	Faults    uint64 // page faults, in total
	Pattern   uint64
	HeapPeak  uint64
	PeakRSS   uint64
	Accesses  uint64
	Inserts   uint64
	Deletes   uint64
	Random    uint64 // state of the generator that picks audits

	Lease    uint32 // inputs that the child may take straight from the fuzzer
	CPU      uint32 // if not 0, one more than the core that the parent waits on
	Recall   uint32 // the lease is to end early
	Phase    Phase
	Word     uint32 // the fuzzer's request, or NoWord
	Killed   uint32 // the fuzzer has reported a timeout
	Sentinel int32  // the pid that the fuzzer is told
	Cause    Cause
	Gate     Gate   // how Pattern is computed
	Audit    uint32 // seen patterns are passed on with the chance Audit/2^32
	Answer   Answer
	Spent    Spent
	SpentBy  uint32 // the system call that goes with Spent
	Looped   uint32 // the program ran the input in its own persistent loop
}

// NoWord is Run.Word while no request of the fuzzer is open.
const NoWord = 0xffffffff

// Phase is how far a lease has got with the fuzzer's request.
type Phase uint32

// The phases. Parent and child race to leave PhaseRunning: the winner is the
// one who writes to the fuzzer.
const (
	PhaseWaiting Phase = iota
	PhaseRunning
	PhaseAnnounced
	PhaseReplying
)

// Cause is why the runtime ended an execution.
type Cause uint32

// The causes.
const (
	CauseNone Cause = iota
	CauseFinding
	CauseHeapFull
	CauseOverBudget
	CauseOutOfMemory
	CauseFailure
)

// Gate is the kind of execution pattern.
type Gate uint32

// The gates.
const (
	GateOff Gate = iota
	GatePattern
	GateCounts
	GateCoverage
)

// Answer is what the gate says of an input.
type Answer uint32

// The gate's answers.
const (
	AnswerSeen Answer = iota // it needs no check
	AnswerNew
	AnswerAudit // it has been seen, and is to be checked all the same
)

// Spent is why a worker could not be rewound.
type Spent uint32

// The reasons.
const (
	SpentNot Spent = iota
	SpentUnsupported
	SpentThreads
	SpentFork
	SpentDlopen
	SpentLimits
	SpentMapping
	SpentDescriptors
	SpentSignals
	SpentSystemCall
)

// Mailbox is how the parent talks to one template. A request is open while Request differs
// from Done; the pipes only wake the other side.
type Mailbox struct {
	Faults   uint64 // the worker's page faults, as far as they have been counted
	Request  uint32
	Done     uint32
	Waiting  uint32 // the parent sleeps, and needs a byte on the reply pipe
	Cancel   uint32 // the request that SignalCancel is meant for
	Stop     Stop
	Status   int32 // wait status
	Worker   int32
	Reuse    uint32 // a worker may serve more than one input
	Explain  uint32 // record stacks, and describe findings
	CPU      uint32 // what the child has made of Run.CPU
	HeapGiB  uint32
	ExtraEnv uint32 // trailing variables that are meant for the loader only
}

// Stop is why a request is done.
type Stop uint32

// The reasons.
const (
	StopReady     Stop = iota // the template has started
	StopRan                   // an input ran, and the parent is to answer for it
	StopLeaseOver             // every input of the lease was answered
	StopFuzzerGone
)

// Plugins hands out the coverage map to shared libraries, so that each keeps
// its range in every worker, whatever the order of loading.
type Plugins struct {
	Next    uint32
	Crowded uint32 // a library found no room, and shares edges with others
	Ranges  [MaxPlugins]Plugin
}

// Plugin is one library's range of the map.
type Plugin struct {
	ID     uint64
	Offset uint64
}
