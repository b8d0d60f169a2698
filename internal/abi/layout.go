package abi

// The address window. The image lies at the bottom, below the shadow at ASan's stock
// offset. The main stack and the heap lie just above the largest shadow that they need.
//
// Their places make a pointer that is cut to 32 bits fault, as it does with ASan. One into
// the stack then points at the shadow's own shadow, which is inaccessible, and one
// into a heap just past the smallest window's shadow.
const (
	ShadowOffset = 0x7fff8000
	StackTop     = 0x197ff0000
	StackSpace   = 1<<30 - 1<<20
	SmallHeap    = 0x1c0000000
	LargeHeap    = 0x2c0000000
	// HighMemory is where the kernel puts libraries and mappings.
	HighMemory = 0x10007fff8000
	UserEnd    = 0x800000000000
	// OpenHeap serves the stores that have no window, and OpenHeapGiB is its size.
	OpenHeap    = 0x2000c0000000
	OpenHeapGiB = 1024
)

// The window of a 32-bit guest, whose one heap has 1 GiB. QEMU puts the program and its libraries below all of it.
const (
	NarrowBase         = 0x100000000 // where the host has the guest's address 0
	NarrowHeap         = 0x80000000
	NarrowShadowOffset = 0xb0000000
	NarrowMappings     = 0xd0000000
	NarrowStackTop     = 0xf0000000
	NarrowStackSpace   = 1 << 27
	NarrowEnd          = 0xffff0000
)

// LargestRequestMib is the most that malloc can be asked for.
const LargestRequestMib = 16 << 10

// The descriptors that a variant inherits. They follow AFL's pair, out of the
// way of the program's own.
const (
	FDFuzzerIn   = 198
	FDFuzzerOut  = 199
	FDBlock      = 200
	FDDoorbell   = 201 // parent to child: a request is waiting
	FDReply      = 202 // child to parent: the request is done
	FDLinks      = 203 // and the next two: what Paths names, in a sandbox
	FDStdin      = 206 // writable: the file behind the program's stdin, or an input file that it opened early
	FDExecutable = 207
	FDPagemap    = 208
	FDPlugin     = 208 // until the emulator has started
	FDDirectory  = 209
	FDSandbox    = 209 // until the sandbox is made: its socket to the parent
	FDBackups    = 210 // and up: copies of inherited descriptors
)

// The second argument of the runtime's check: two flags, and the size above them.
const (
	CheckWrite     = 1
	CheckRecover   = 2
	CheckSizeShift = 2
)

// SignalCancel asks a template to kill its child. It is also the template's
// parent-death signal.
const SignalCancel = 62

// SignalCancelEmulated takes its place under QEMU, which renumbers the real-time signals.
const SignalCancelEmulated = 30

// ExitFailureStatus is the exit status of sanshift's own failures.
const ExitFailureStatus = 125

// AnchorReach is how far on either side of a pointer the fields may lie that are tested by its anchor.
const AnchorReach = 1 << 14
