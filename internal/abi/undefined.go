package abi

// The questions of child/undefined.
const (
	// AskUndefined has UBSan's report written. It is in Questions.Text, which the answer empties. The finding has the stack, in Size
	// the place in the text where that goes, and in Object.Name UBSan's options. While inputs are served, it is the input's finding.
	AskUndefined Question = 100 + iota
	// AskSource is answered in Questions.Text, with the function and line of the finding's PC as llvm-symbolizer gives them.
	AskSource
)

// Under a fuzzer, these come before and after the user's UBSAN_OPTIONS. A bug's id is made of its type and its stack.
const (
	UndefinedDefaults  = "halt_on_error=1"
	UndefinedOverrides = "print_stacktrace=1:report_error_type=1:print_summary=1"
)

// UndefinedDecisions is the size of Undefined.Decisions.
const UndefinedDecisions = 1 << 12

// Undefined serves UBSan's suppressions.
type Undefined struct {
	// While inputs are served, these take the place of AskSource. The child sets Module and Offset, and advances Asked. The parent
	// sets Source, and makes Answered equal.
	Asked, Answered uint32
	Offset          uint64
	Module          [512]byte // empty for the program itself
	Source          [4096]byte
	// Decisions are hashes of checks that have failed. The lowest bit is set if the check is suppressed.
	Decisions [UndefinedDecisions]uint64
}
