package abi

// WrittenReadBits is the size of Block.WrittenReads.
const WrittenReadBits = 1 << 25

// FillStage is what the memory oracle makes of a poisoned byte that equals Mailbox.Fill. One that differs has been
// written by uninstrumented code. One that is equal is uninitialised, or was written with that very value.
type FillStage uint32

// The stages.
const (
	FillSuspect FillStage = iota // it is uninitialised
	FillSurvey                   // nothing: the run only notes the bytes that differ
	FillReview                   // it is uninitialised, unless the survey has noted it
)
