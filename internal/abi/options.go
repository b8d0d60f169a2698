package abi

// AddressOptions are the numbers of ASAN_OPTIONS that the runtime reads. A field's name in C is the option's, and its tag is the
// default. The parent sets them for a variant, and child/alone for a program that has no parent.
type AddressOptions struct {
	AbortOnError                              int32
	AllocDeallocMismatch                      int32 `default:"1"`
	AllocatorFreesAndReturnsNullOnReallocZero int32 `default:"1"`
	AllocatorMayReturnNull                    int32
	AllowUserPoisoning                        int32 `default:"1"`
	AllowUserSegvHandler                      int32 `default:"1"`
	CheckInitializationOrder                  int32
	CheckMallocUsableSize                     int32 `default:"1"`
	CheckPrintf                               int32 `default:"1"`
	Coverage                                  int32
	DetectContainerOverflow                   int32 `default:"1"`
	DetectInvalidPointerPairs                 int32
	DetectLeaks                               int32
	DetectODRViolation                        int32 `default:"2"`
	DetectStackUseAfterReturn                 int32
	Exitcode                                  int32 `default:"1"`
	FastUnwindOnMalloc                        int32 `default:"1"`
	FreeFillByte                              int32 `default:"85"`
	HaltOnError                               int32 `default:"1"`
	HandleAbort                               int32
	HandleIoctl                               int32
	HandleSegv                                int32 `default:"1"`
	HandleSigbus                              int32 `default:"1"`
	HandleSigfpe                              int32 `default:"1"`
	HandleSigill                              int32
	HandleSigtrap                             int32
	HardRSSLimitMB                            int32
	InterceptMemcmp                           int32 `default:"1"`
	InterceptMemmem                           int32 `default:"1"`
	InterceptSend                             int32 `default:"1"`
	InterceptStrchr                           int32 `default:"1"`
	InterceptStrcmp                           int32 `default:"1"`
	InterceptStrlen                           int32 `default:"1"`
	InterceptStrndup                          int32 `default:"1"`
	InterceptStrpbrk                          int32 `default:"1"`
	InterceptStrspn                           int32 `default:"1"`
	InterceptStrstr                           int32 `default:"1"`
	InterceptStrtok                           int32 `default:"1"`
	LeakCheckAtExit                           int32 `default:"1"`
	MallocContextSize                         int32 `default:"30"`
	MallocFillByte                            int32 `default:"190"`
	MaxAllocationSizeMB                       int32 `default:"16384"`
	MaxFreeFillSize                           int32
	MaxMallocFillSize                         int32 `default:"4096"`
	MaxRedzone                                int32 `default:"2048"`
	MaxUARStackSizeLog                        int32 `default:"20"`
	NewDeleteTypeMismatch                     int32 `default:"1"`
	PoisonArrayCookie                         int32 `default:"1"`
	QuarantineSizeMB                          int32 `default:"256"`
	Redzone                                   int32 `default:"16"`
	ReplaceIntrin                             int32 `default:"1"`
	ReplaceStr                                int32 `default:"1"`
	ReportGlobals                             int32 `default:"1"`
	StrictInitOrder                           int32
	StrictMemcmp                              int32 `default:"1"`
	StrictStringChecks                        int32
	SuppressEqualPcs                          int32 `default:"1"`
}

// Options are the settings of a run. The parent sets them before the first template starts, and changes few of them later.
type Options struct {
	Asan  AddressOptions
	Leaks LeakOptions
	// The limits, in bytes.
	MaxAllocation, RSSLimit uint64
	// HasSuppressions is set if there are any besides those of leaks.
	HasSuppressions uint32
	// SkipsBounds turns off the checks that stock ASan lacks.
	SkipsBounds uint32
	// PassesShallow has a finding that the program can get past count only if its key is not in Reports.Passed. PassesUndefined
	// says the same of UBSan's checks in the program's own code, whose reports the user may not want at all.
	PassesShallow, PassesUndefined uint32
	Abandoning                     Abandoning

	// How the program is run.
	TreeBudget   uint64 // look-ups after which the tree gives up; 0 is no limit
	Serve        uint32 // serve many inputs, and not one run by hand
	Parent       int32  // its pid
	Deferred     uint32 // the program calls __AFL_INIT
	SelfTest     uint32 // write to this byte of a 16-byte block, and exit
	WarmLocale   uint32 // the template loads the locale's files, so that no child has to
	WatchCrashes uint32 // rewinding children set RunState.CrashSite
	AskOracles   uint32 // libFuzzer's variant asks for the oracles after each input with a new pattern

	// Where coverage goes and inputs come from.
	CoverageID   int32 // System V segments, or -1
	InputID      int32
	NearestID    int32 // that of a NearestTable, if KeepsNearest is set
	KeepsNearest uint32
	InputLimit   uint32
	MapSize      uint32
	Delivery     Delivery
	InputPath    [4096]byte
}

// Abandoning says what libFuzzer's variant does at a crash.
type Abandoning uint32

// The ways.
const (
	AbandonNever Abandoning = iota
	AbandonLater            // no crash is known yet, so it only sets RunState.CrashSite
	AbandonKnown            // it drops the input and goes on, if the site is in Reports.Passed
)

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
