package abi

// MaxChanging is how many files may be both looked at by a start-up and changed by inputs.
const MaxChanging = 32

// Late is what workers have learnt about taking a second snapshot, at the end of the program's start-up.
type Late struct {
	// Taken is set once a worker has one. With Refused, none takes or keeps one.
	Taken, Refused uint32
	ChangingCount  uint64
	// Changing are the hashes of the names of files that inputs change. A start-up ends before it looks at one.
	Changing [MaxChanging]uint64
	// Histories go with Mailboxes.
	Histories [MaxMailboxes]History
}

// History is of one template's workers.
type History struct {
	StartUpNs uint64
	// Failures rises with each worker that cannot be rewound, and falls with any other.
	Failures uint64
	// Streak counts the workers since one was last rewound.
	Streak uint64
}
