package abi

// Socket is the one at which the input arrives.
type Socket struct {
	// Separator is the eight bytes between two messages of an input.
	Separator uint64
	// Name is as the user writes it, or empty if the program reads a file.
	Name [120]byte
}
