package abi

// RecentPairs is the size of libFuzzer's tables of compared numbers: one for 32 bits, and then one for 64.
const RecentPairs = 32

// Questions is how a program that runs standalone has the parent do something for it. It sets Question and records
// a finding of BugQuestion. The answer is there once the parent has taken that finding.
type Questions struct {
	Question Question
	// These are the parent's answers to AskOracles, AskSuppressed and AskRefusal.
	OraclesFound, IsSuppressed, Refuses uint32
	// Text is a format or a name, which the parent replaces by its answer: texts that each end with a 0, and then an empty one.
	Text [4096]byte
}

// Question is what such a program asks of the parent, or the parent of a child that hangs or runs out of memory.
type Question uint32

// The questions.
const (
	AskStack      Question = iota // the call stack, which is in the finding
	AskSymbol                     // the function and line of the finding's PC
	AskProfile                    // the live blocks, which are in the finding's list
	AskOracles                    // whether they find a bug in the input, whose pattern is RunState.Pattern
	AskReturns                    // of a child only: a stack now, and one whenever a call on it returns
	AskGlobal                     // the variable at the finding's PC
	AskAddress                    // a description of the finding's Address, to be printed
	AskBugName                    // that of the finding's Subject
	AskStatistics                 // the heap's, to be printed: Size bytes in Other blocks are live, and Other2 mapped
	AskOption                     // the value of one in ASAN_OPTIONS
	AskSuppressed                 // whether the finding's Subject is
	AskRefusal                    // of a reporter only: whether the options or suppressions are wrong
)
