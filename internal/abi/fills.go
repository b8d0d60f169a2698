package abi

// InnocentBits is the size of the filter.
const InnocentBits = 1 << 25

// Fills let an oracle tell what uninstrumented code has written: uninitialised bits
// hold those of a known byte, so a byte that differs has been written.
type Fills struct {
	// Bytes go with Mailboxes. With 0 the oracle goes by its shadow alone.
	Bytes [MaxMailboxes]uint8
	Stage Stage
	// Innocent is a Bloom filter of the reads that a survey has seen to be of written bytes.
	Innocent [InnocentBits / 8]byte
}

// Stage is what a run makes of a byte that equals the fill, which it may have been written with.
type Stage uint32

// The stages.
const (
	StageSuspect Stage = iota // it is uninitialised
	StageSurvey               // nothing: the run only notes the bytes that differ
	StageReview               // it is uninitialised, unless the survey has noted it
)
