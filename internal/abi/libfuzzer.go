package abi

// RecentPairs is the size of libFuzzer's tables of compared numbers: one for 32 bits, and then one for 64.
const RecentPairs = 32

// MoreOptions are those that an older variant does not know. 0 is ASan's default for each.
type MoreOptions struct {
	// KeptSignals are the handled signals that the program cannot take over. Bit n-1 is signal n.
	KeptSignals  uint64
	LeastRedzone uint32
	// FakeRingLog limits the bytes of each ring of fake frames.
	FakeRingLog uint32
	// LooseMemcmp checks no further than the first difference, and LooseUsableSize takes any pointer.
	LooseMemcmp, LooseUsableSize uint32
}

// Questions are what a variant asks while libFuzzer runs in it. One goes with a finding of BugQuestion, and has its answer when that is printed.
type Questions struct {
	// Bell is a futex that changes with each complete finding.
	Bell     uint32
	Question Question
	// Consults has AskOracles follow each input with a new pattern.
	Consults uint32
	// Found is the oracles' answer.
	Found uint32
	// Text is the format of AskPlace, and then the answer.
	Text [4096]byte
}

// Question is one.
type Question uint32

// The questions.
const (
	AskStack   Question = iota // print the finding's stack
	AskPlace                   // describe the finding's PC
	AskProfile                 // print the finding's list, which is of live blocks
	AskOracles                 // run the input, whose pattern is Run.Pattern
	AskReturns                 // of a stalling worker only: give a stack now, and one whenever a call on it returns
)
