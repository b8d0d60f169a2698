// Package child carries the C that runs inside a target and that variants share.
// It exports nothing. Its folders are layers, each of which includes only from
// those before it:
//
//	abi        what Go and C agree on, and the basic types
//	arch       what depends on the processor
//	host       what differs between running natively and under an emulator
//	base       the control block, reserved memory, giving up
//	replace    how to take the place of a libc function
//	identity   what the process looks like from inside
//	gate       execution patterns
//	comparisons  the log for CmpLog
//	heap       the store's interface, the allocator, checks and findings
//	libc       replacements of libc's functions
//	server     the template and its workers
//	network    the socket at which an input arrives
//	rewind     undoing an input
//	leaks      the search for leaks
//
// The rest serve only some variants:
//
//	program    coverage and harnesses, for a program with source
//	compiled   frames, globals and the system-call trap, for our runtime in such a program
//	stock      what joins a stock sanitizer's runtime to the server
//	unchecked  the store that checks nothing, and the calls for CmpLog
//	driver     the main function of a harness
//	guided     what logs the calls of a program without source for CmpLog
//	libfuzzer  what joins libFuzzer to our runtime
package child

import (
	"embed"

	"github.com/sanshift/sanshift/internal/toolchain"
)

//go:embed */*
var sources embed.FS

func init() { toolchain.Register("child", sources) }
