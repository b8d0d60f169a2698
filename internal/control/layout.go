package control

// The address window. The image lies at the bottom and the stack ends where
// the shadow begins, at ASan's stock offset. The smallest heap completes the
// 32-bit window; the larger classes move above the shadow that they need.
const (
	ShadowOffset = 0x7fff8000
	StackTop     = 0x7fff0000
	StackSpace   = 1 << 30
	SmallHeap    = 0xc0000000
	LargeHeap    = 0x200000000
	// HighMemory is where the kernel puts libraries and mappings.
	HighMemory = 0x10007fff8000
	UserEnd    = 0x800000000000
	// OpenHeap serves the stores that have no window, and OpenHeapGiB is its size.
	OpenHeap    = 0x200000000000
	OpenHeapGiB = 1024
)

// The descriptors that a variant inherits. They follow AFL's pair, out of the
// way of the program's own.
const (
	FDFuzzerIn   = 198
	FDFuzzerOut  = 199
	FDBlock      = 200
	FDDoorbell   = 201 // parent to child: a request is waiting
	FDReply      = 202 // child to parent: the request is done
	FDStdin      = 203 // the file behind the program's stdin, writable
	FDExecutable = 204
	FDPagemap    = 205
	FDPlugin     = 205 // until the emulator has started
	FDDirectory  = 206
	FDBackups    = 207 // and up: copies of inherited descriptors
)

// The second argument of the runtime's check: two flags, and the size above them.
const (
	CheckWrite     = 1
	CheckRecover   = 2
	CheckSizeShift = 2
)

// SignalCancel asks a template to kill its worker. It is also the template's
// parent-death signal.
const SignalCancel = 62

// SignalCancelEmulated takes its place under QEMU, which renumbers the real-time signals.
const SignalCancelEmulated = 30

// ExitFailureStatus is the exit status of sanshift's own failures.
const ExitFailureStatus = 125
