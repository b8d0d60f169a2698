package abi

// MaxChanging is how many files may be both looked at by a start-up and changed by inputs.
const MaxChanging = 32

// MaxSlowAfterTime is more than one, since a busy machine can make any start-up slow.
const MaxSlowAfterTime = 3

// LateSnapshot is what children have learnt about taking a second snapshot, at the end of the program's start-up.
// They set every field. The parent may clear Taken and set Refused.
type LateSnapshot struct {
	// Taken is set once a child has one. With Refused, none takes or keeps one.
	Taken, Refused uint32
	// NoChannels has start-ups end before they make a pipe or a socket, or write a file, since a snapshot could not hold one of those.
	NoChannels uint32
	// SlowAfterTime counts the start-ups in a row that have gone on for long after they called time. From MaxSlowAfterTime on,
	// start-ups end at that call.
	SlowAfterTime uint32
	ChangingCount uint64
	// Changing are the hashes of the names of files that inputs change. A start-up ends before it looks at one.
	Changing [MaxChanging]uint64
}

// RewindHistory is what one template's children pass on to the next.
type RewindHistory struct {
	StartUpNs uint64
	// Failures rises with each child that cannot be rewound, and falls with any other.
	Failures uint64
	// Streak counts the children since one was last rewound.
	Streak uint64
	// InputWaits is set by a child that has taken an input, and then found its late snapshot too old. The next child runs that input.
	InputWaits uint64
}
