package abi

// Socket is the one at which the input arrives.
type Socket struct {
	// Separator is the eight bytes between two messages of an input.
	Separator uint64
	// Name is as the user writes it, or empty if the program reads a file.
	Name [120]byte
	// Network is where the processes of one input share their fake network. Only child/network knows its layout.
	Network [8192]uint64
}
