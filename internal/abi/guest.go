package abi

// Capacities for a program without source.
const (
	MaxOwnFunctions = 64
	MaxLibcSpans    = 1024
	MaxCoveredFiles = 256
)

// StaticBias is where a static program is loaded that could lie anywhere.
const StaticBias = 0x8000000

// The inspecting variant of a program without source makes its map a set of the blocks that have run. Each is a word
// with the block's offset in its file, and above that its size, and one more than the file's place among Block.CoveredFiles.
const (
	BlockMapSize   = 1 << 22
	BlockSizeShift = 36
	BlockFileShift = 52
)

// Guest is what the plugin and the preloaded library are told of a program without source. Addresses are as in its file.
type Guest struct {
	// PluginInterface is the version that QEMU's plugin is to declare, since no one version suits every release.
	PluginInterface uint32
	// Inspected has the plugin log comparisons if there is a map for those, and otherwise blocks.
	Inspected uint32
	// Debugged has a finding stop gdb, which is attached to QEMU.
	Debugged uint32
	// OwnFunctions end with one that has no address.
	OwnFunctions [MaxOwnFunctions]OwnFunction
	// The next three are for a static program. Libc is its code that reads ahead, where that is loaded, in order, up to an empty span.
	Path [4096]byte
	Main uint64
	Libc [MaxLibcSpans]Span
}

// OwnFunction is a function of the program's whose place the runtime's own of that name takes.
type OwnFunction struct {
	Address uint64
	Room    uint32 // how many of its bytes may be written over
	Chooses uint32 // it is an ifunc's resolver
	Name    [32]byte
}

// Span is a range of addresses.
type Span struct{ Begin, End uint64 }

// CoveredFile is a file whose code has been translated, as the plugin notes it. The slot is free while its Key is 0.
type CoveredFile struct {
	Key  uint64
	Path [1024]byte
}
