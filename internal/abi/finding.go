package abi

// Reports is what children have to say of a run that did not end well. The parent resets the counts before each request.
type Reports struct {
	Recorded uint32    // findings written so far, into a ring
	Taken    uint32    // those that the parent has read; it sets this
	Bell     uint32    // a futex that changes with each complete finding
	Message  [256]byte // what goes with CauseFailure
	TextSize uint32
	Text     [1 << 16]byte // what a stock sanitizer printed
	Findings [MaxFindings]RawFinding
	// LeakLists go with the findings of leaks and profiles. They lie apart, so that no other finding has to clear or copy one.
	LeakLists [MaxFindings]LeakList
	Echo      Echo
	// Suppressed has the Key of each finding that a suppression has matched. The parent never clears it.
	Suppressed KeySet
	// Passed has the ShallowKey of each shallow finding that has been reported, and under libFuzzer the CrashSite of each known crash.
	Passed KeySet
}

// KeyProbes is how many slots may hold a key, from its remainder on.
const KeyProbes = 16

// KeySet is a hash set of keys that are not 0.
type KeySet struct {
	Slots [1 << 14]uint64
}

// Add reports whether the key is new, and there was room for it.
func (s *KeySet) Add(key uint64) bool {
	for i := range uint64(KeyProbes) {
		if slot := &s.Slots[(key+i)%uint64(len(s.Slots))]; *slot == 0 || *slot == key {
			isNew := *slot == 0
			*slot = key
			return isNew
		}
	}
	return false
}

// Echo is the last report or stack as it was written, for a finding that has Listeners. Each part ends with a 0.
type Echo struct {
	Summary [1024]byte
	Text    [1 << 20]byte
}

// Listeners are the parts that a program takes in its own reports.
type Listeners uint32

// The parts.
const (
	ListensToText    Listeners = 1 << iota // it has a callback
	ListensToSummary                       // it has a hook, which gets that line in the place of the reader
	ListensAndPrints                       // it has chosen where reports go, and writes them there itself
)

// MaxThreadOrigins is how many threads a report traces back.
const MaxThreadOrigins = 8

// ThreadOrigin is the stack that made a thread. Number is 0 in an unused one.
type ThreadOrigin struct {
	Number uint64
	Trace  Trace
}

// RawFinding is a bug as the runtime records it, for the parent to explain.
type RawFinding struct {
	Complete  uint32 // set last
	Bug       BugFamily
	Subject   BugFamily // the bug that a question is about
	Listeners Listeners
	Access    Access
	Pid       int32
	Signal    int32
	Kind      uint32 // the poison at Address
	IsShallow uint64 // the program goes on after it, and passes over it from then on
	Address   uint64
	Size      uint64
	Other     uint64 // a second address or size, where the bug has one
	Other2    uint64
	Key       uint64 // a hash of the stack, if the finding is of a kind that can be suppressed
	PC        uint64
	BP        uint64
	SP        uint64
	Function  [32]byte  // the libc function that was called
	Message   [256]byte // the first line of a panic's
	Trace     Trace
	Overrun   Overrun
	Object    NearestObject
	Second    NearestObject // of a pair of pointers, or of two definitions
	Threads   [MaxThreadOrigins]ThreadOrigin
	Shadow    [11 * 16]byte // the rows around Address
	Modules   [MaxModules]LoadedModule
}

// BugFamily is the family of a finding.
type BugFamily uint32

// The families.
const (
	BugAccess BugFamily = iota // named by RawFinding.Kind; Other is where an instruction's access begins
	BugSignal                  // Other is set if the kernel has sent it, and Other2 if that has named no address
	BugStackOverflow
	BugDoubleFree
	BugBadFree
	BugMismatch  // Other is the Origin of the release
	BugNewDelete // Size and Other are the size and alignment given to delete
	BugOverlap   // Other and Other2 are the second range
	BugNegativeSize
	BugUsableSize
	BugAlignment    // Other is the alignment
	BugAlignedAlloc // likewise
	BugPosixAlign   // likewise
	BugSizeOverflow // Size times Other
	BugTooBig
	BugOutOfMemory
	BugODR
	BugContainer
	BugPointerPair // Other is the second pointer
	BugResident    // Size has passed the limit Other
	BugPanic       // of Rust's
	BugLeak
	BugQuestion // no bug: see Questions
)

// Access is the direction of a faulting access.
type Access uint32

// The directions.
const (
	AccessUnknown Access = iota
	AccessRead
	AccessWrite
)

// Trace is a call stack, innermost frame first.
type Trace struct {
	Thread uint32
	Depth  uint32
	// Function, if set, is the one of libc or C++ that the innermost frame has called, and that the runtime replaces.
	Function [32]byte
	PCs      [MaxFrames]uint64
}

// NearestObject is the allocation or variable nearest to a finding's address.
type NearestObject struct {
	Place     Place
	Origin    Origin
	Freed     uint32
	Alignment uint32
	Begin     uint64
	Size      uint64
	FramePC   uint64
	Name      [2048]byte // a global's name, or ASan's description of a frame
	Source    [256]byte
	Allocated Trace
	Released  Trace
}

// Place is where a NearestObject lies.
type Place uint32

// The places.
const (
	PlaceUnknown Place = iota
	PlaceHeap
	PlaceStack
	PlaceGlobal
)

// Origin is the family of an allocation function.
type Origin uint32

// The families.
const (
	OriginMalloc Origin = iota
	OriginNew
	OriginNewArray
)

// LoadedModule is a loaded ELF file. The program itself has no Path.
type LoadedModule struct {
	Bias  uint64
	Begin uint64
	End   uint64
	Path  [512]byte
}
