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
}

// RawFinding is a bug as the runtime records it, for the parent to explain.
type RawFinding struct {
	Complete uint32 // set last
	Bug      BugFamily
	Access   Access
	Pid      int32
	Signal   int32
	Kind     uint32 // the poison at Address
	Address  uint64
	Size     uint64
	Other    uint64 // a second address or size, where the bug has one
	Other2   uint64
	PC       uint64
	BP       uint64
	SP       uint64
	Function [32]byte // the libc function that was called
	Trace    Trace
	Object   NearestObject
	Shadow   [11 * 16]byte // the rows around Address
	Modules  [MaxModules]LoadedModule
}

// BugFamily is the family of a finding.
type BugFamily uint32

// The families.
const (
	BugAccess BugFamily = iota // named by Finding.Kind
	BugSignal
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
	PCs    [MaxFrames]uint64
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

// Place is where an Object lies.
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
