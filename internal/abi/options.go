package abi

// Options are the settings of a run. The parent sets them before the first template starts, and changes few of them later.
// A variant that is started with no parent has 0 for most, which is then ASan's default.
type Options struct {
	// From ASAN_OPTIONS and LSAN_OPTIONS.
	MaxAllocation   uint64
	Quarantine      uint64
	RSSLimit        uint64
	HandleSignals   uint64 // bit n-1 is signal n
	KeptSignals     uint64 // those of them that the program cannot take over
	MayReturnNull   uint32
	HaltOnError     uint32
	AbortOnError    uint32
	ExitCode        uint32
	CheckMismatch   uint32
	CheckNewSize    uint32
	CheckODR        uint32
	CheckVectors    uint32
	LeastRedzone    uint32
	LooseMemcmp     uint32 // check no further than the first difference
	LooseUsableSize uint32 // malloc_usable_size takes any pointer
	AfterReturn     uint32 // functions keep their variables in fake frames
	FakeRingLog     uint32 // limits the bytes of each ring of fake frames
	Leaks           LeakOptions

	// How the program is run.
	TreeBudget   uint64 // look-ups after which the tree gives up; 0 is no limit
	Serve        uint32 // serve many inputs, and not one run by hand
	Parent       int32  // its pid
	Deferred     uint32 // the program calls __AFL_INIT
	SelfTest     uint32 // write to this byte of a 16-byte block, and exit
	WarmLocale   uint32 // the template loads the locale's files, so that no child has to
	WatchCrashes uint32 // rewinding children set RunState.CrashSite
	AskOracles   uint32 // libFuzzer's variant asks that after each input with a new pattern

	// Where coverage goes and inputs come from.
	CoverageID int32 // System V segments, or -1
	InputID    int32
	InputLimit uint32
	MapSize    uint32
	Delivery   Delivery
	InputPath  [4096]byte
}

// Delivery is how the input segment reaches the program.
type Delivery uint32

// The deliveries.
const (
	DeliveryNone Delivery = iota // the fuzzer has put it in place itself
	DeliveryFile
	DeliveryStdin
)

// Paths name descriptors that the parent holds, or are empty. A variant in a sandbox cannot reach those, and holds them itself.
type Paths struct {
	Program [32]byte // the file that the program is to take for its executable
	Bundle  [32]byte
	Block   [32]byte
}

// Comparisons is AFL++'s CmpLog map: its System V segment, and the sizes and
// offsets that differ between AFL++'s releases. There is none if HeaderSize is 0.
type Comparisons struct {
	ID                                                int32
	HeaderSize                                        uint32
	NumbersSize, SecondNumber                         uint32
	BytesSize, SecondBytes, FirstLength, SecondLength uint32
	// These are where a slot says which hit of its site it holds, or 0 if it does not.
	NumbersOccurrence, BytesOccurrence uint32
}
