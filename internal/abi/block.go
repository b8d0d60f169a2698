// Package abi defines the control block: the memory that a parent shares with its templates and children.
// "Child" means any of those.
//
// go generate writes the C view of everything here to child/abi/control.h, and a hash of that to Revision.
// A parent drives only variants of its own revision, so the layout is free to change. To change only what
// a field means, rename it.
package abi

//go:generate go test -run TestHeaderIsCurrent -update

// Magic begins every block.
const Magic = 0x66687373

// Capacities.
const (
	MaxMailboxes = 64
	MaxFindings  = 16
	MaxFrames    = 64
	MaxModules   = 64
	MaxLibraries = 256
	MaxExtraEnv  = 8
	SeenSlots    = 1 << 20
	SeenWays     = 4
	// AFL++'s CmpLog map has so many sites, with so many slots for numbers each.
	ComparisonSites = 1 << 16
	ComparisonSlots = 32
)

// Block is the whole shared memory. The target can scribble on it, so the
// parent takes no pid to signal and no unchecked length from it.
//
// A forked child pays a fault for each page that it touches, so what every execution needs comes first.
type Block struct {
	// The parent writes these first, and a variant checks them before it maps the rest.
	Magic, Revision uint32

	// Both sides write these. Each type says who sets which field.
	Phase     Phase
	Lease     LeaseState
	Late      LateSnapshot
	Mailboxes [MaxMailboxes]Mailbox

	// Children write this, and the parent resets what it has read.
	Run RunState

	// The parent writes these. Children only keep Socket.Network and Strays.Passed, and libFuzzer's variant sets
	// Request.Suspects and Strays.Refuted itself.
	Starting     uint32 // the mailbox of the template that is being started
	Request      Request
	Socket       Socket
	Paths        [MaxMailboxes]Paths
	Comparisons  Comparisons
	Options      Options
	Guest        Guest
	LeakRules    LeakRules
	Crashes      KnownCrashes
	Strays       StrayHistory
	SeenPatterns [SeenSlots]uint64 // those that the gate lets through, SeenWays to a bucket
	SeenHits     [1 << 23]byte     // for each edge, the classes of hit counts that the coverage gate lets through

	// Children write these, and the parent reads them. Any exception is at its field.
	Reports      Reports
	Questions    Questions
	Undefined    Undefined
	Refusal      Refusal
	LibraryEdges LibraryEdges
	CoveredFiles [MaxCoveredFiles]CoveredFile
	// WrittenReads is a Bloom filter of the reads that FillSurvey has seen to be of written bytes. The parent clears it.
	WrittenReads [WrittenReadBits / 8]byte
}

// Request is what the parent may change before each execution. It is the same for all templates.
type Request struct {
	Gate      Gate   // how RunState.Pattern is computed
	Audit     uint32 // a pattern that has been seen is checked all the same with the chance Audit/2^32
	CPU       uint32 // if not 0, one more than the core that the parent waits on
	FillStage FillStage
	// AsksOfEachInput has libFuzzer's variant hand the oracles every input, and not only those with a new pattern.
	AsksOfEachInput uint32
	// WatchesStalls has the children of a new template answer StallQuestion at a signal: see child/heap/stall.c.
	WatchesStalls uint32
	StallQuestion Question
	Suspects      Suspects // those of a sparse run
}

// LeaseState is a child's right to take inputs straight from the fuzzer, and to answer them.
type LeaseState struct {
	// Set by the parent.
	Decoy       int32  // the pid that the fuzzer is told
	Recall      uint32 // the lease is to end early
	FutexOffset uint32 // where AFL's futex lies in the coverage segment, or 0 if its pipes are used

	// Reset by the parent, and then kept by the child.
	Left     uint32 // inputs that the child may still take
	Word     uint32 // the fuzzer's open request, or NoWord
	TimedOut uint32 // the fuzzer has reported a timeout
}

// NoWord is LeaseState.Word while no request of the fuzzer is open.
const NoWord = 0xffffffff

// AFLFutexState is the value of the futex by which AFL++ 5 and its target take turns. AFL++ defines these.
type AFLFutexState uint32

// The states.
const (
	AFLFutexIdle  AFLFutexState = iota // requests come by the pipe
	AFLFutexRun                        // the fuzzer asks for a run
	AFLFutexDone                       // the run was ordinary
	AFLFutexEnded                      // the fuzzer is owed a status on the pipe
)

// RunState is what children tell of their executions. Times are monotonic nanoseconds.
type RunState struct {
	// Of the latest execution.
	StartedAt  uint64
	LastNs     uint64 // how long it took
	Pattern    uint64
	CrashSite  uint64 // a hash of where a rewinding child or libFuzzer's variant has crashed, or 0
	ShallowKey uint64 // set if the finding that has ended a served run is one that the program could get past
	Accesses   uint64 // this and the next two come from the counting variant
	Inserts    uint64
	Deletes    uint64
	// An input's own time begins no earlier than either of these. SnapshotDoneAt lies in the future while a late snapshot is under way.
	TranslatedAt, SnapshotDoneAt uint64

	Cause             Cause
	Answer            Answer
	Duplicate         uint32 // the crash at CrashSite is a duplicate: see KnownCrashes
	Leaked            uint32 // CauseFinding is for a leak
	LeakSearchSkipped uint32 // a thread would not stop for the search
	Looped            uint32 // the program ran the input in its own persistent loop
	InputFromMemory   uint32 // the program has taken an input as a harness does, and not from a file

	// Since the parent last reset them.
	Threaded          uint32 // a rewinding child has had threads
	GiveUp            GiveUp
	GiveUpCall        uint32 // the number that goes with GiveUpSystemCall
	HeapPeak, PeakRSS uint64
	Strays            Strays

	// Nobody resets this.
	Unsteady Unsteady

	// Totals.
	Answered   uint64 // inputs that a child answered itself
	Duplicates uint64 // the duplicate crashes among those
	BusyNs     uint64 // the time that they all took
	Rewound    uint64 // executions that needed no new process
	Faults     uint64 // page faults

	// ForkNs is how long a fork of a template takes that exits at once. It is measured when a child cannot rewind.
	ForkNs uint64
	Random uint64 // state of the generator that picks audits
}

// Phase is how far the current input has got. The parent resets it, and the child advances it.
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

// GiveUp is why a child could not be rewound.
type GiveUp uint32

// The reasons.
const (
	GiveUpNone GiveUp = iota
	GiveUpUnsupported
	GiveUpThreads
	GiveUpFork
	GiveUpDlopen
	GiveUpLimits
	GiveUpMapping
	GiveUpDescriptors
	GiveUpSignals
	GiveUpFiles
	GiveUpLock
	GiveUpSystemCall
)

// Mailbox holds all that concerns one template and its children. A request is open while Request differs
// from Done; the pipes only wake the other side.
type Mailbox struct {
	// Set by the parent before the template starts.
	LeakSalt uint64 // keeps the leak rules of different variants apart
	Reuse    uint32 // a child may serve more than one input
	Explain  uint32 // record stacks, and describe findings
	HeapGiB  uint32
	IsSparse uint32 // the heap keeps Request.Suspects apart
	ExtraEnv uint32 // trailing variables that are meant for the loader only
	Fill     uint32 // the byte that uninitialised memory holds in the memory oracle, which with 0 goes by its shadow alone
	// RecoversUndefined tells a stock sanitizer's variant that a report of UBSan's is no finding, unless the process dies of it.
	RecoversUndefined uint32
	// PassesReports tells it that UBSan's and MSan's reports are shallow findings. UBSan then does not halt by itself.
	PassesReports uint32

	// Set by the parent for each request.
	Request uint32
	Waiting uint32 // the parent sleeps, and needs a byte on the reply pipe
	Cancel  uint32 // the request that SignalCancel is meant for

	// Set by the template or its child.
	Done   uint32
	Stop   Stop
	Status int32 // wait status
	Child  int32
	CPU    uint32 // the last Request.CPU that the child has moved to
	Faults uint64 // the child's page faults, as far as they have been counted

	Files PrivateFiles

	// These stay when the template is started anew.
	Loop    LoopRecord
	History RewindHistory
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

// LoopRecord holds the inputs that a harness's loop has run in one child. It lies in a System V segment, where each
// input follows its 32-bit length. The parent sets ID and Size, which is 0 if there is none. The child sets Used.
type LoopRecord struct {
	ID         int32
	Size, Used uint32
}

// LibraryEdges hands out the coverage map to shared libraries, so that each keeps
// its range in every child, whatever the order of loading.
type LibraryEdges struct {
	Next    uint32 // the parent starts it after the program's own edges
	Crowded uint32 // a library found no room, and shares edges with others
	Ranges  [MaxLibraries]LibraryRange
}

// LibraryRange is one library's part of the map.
type LibraryRange struct {
	ID     uint64
	Offset uint64
}
