package abi

// Unsteady is a set of things that the program has used, and that can make two runs of one input take different paths.
type Unsteady uint32

// Its members.
const (
	UnsteadyThreads Unsteady = 1 << iota
	UnsteadyRandom
	UnsteadyClock
)
