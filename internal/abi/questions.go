package abi

// RecentPairs is the size of libFuzzer's tables of compared numbers: one for 32 bits, and then one for 64.
const RecentPairs = 32

// Questions is how libFuzzer's variant has the parent do something for it. It sets Question and records
// a finding of BugQuestion. The answer is there once the parent has taken that finding.
type Questions struct {
	Question Question
	// OraclesFound is the parent's answer to AskOracles.
	OraclesFound uint32
	// Text is the format for AskSymbol, which the parent replaces by its answer.
	Text [4096]byte
}

// Question is what libFuzzer's variant asks of the parent, or the parent of a child that hangs or runs out of memory.
type Question uint32

// The questions.
const (
	AskStack   Question = iota // the call stack, which is in the finding
	AskSymbol                  // the function and line of the finding's PC
	AskProfile                 // the live blocks, which are in the finding's list
	AskOracles                 // whether they find a bug in the input, whose pattern is RunState.Pattern
	AskReturns                 // of a child only: a stack now, and one whenever a call on it returns
)
