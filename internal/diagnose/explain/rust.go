package explain

import (
	"regexp"
	"slices"
	"strings"
)

// isOfRust reports whether a source file belongs to Rust's standard library or the crates that it is built with. Where
// those lie depends on who has built rustc, and on whether its sources are installed.
var isOfRust = regexp.MustCompile(`^/(rustc/[0-9a-f]{40}|rust/deps|usr/src/rustc-[^/]+)/|/lib/rustlib/src/|(^|/)library/(std|core|alloc|panic_\w+)/src/.*\.rs$`).MatchString

// framesOfPanic counts the frames that come before the code that has panicked. They may hold a hook of the program's.
func framesOfPanic(stack []SourceFrame) int {
	hook := max(0, slices.IndexFunc(stack, func(f SourceFrame) bool { return isOfRust(f.File) && strings.Contains(f.Function, "panic_with_hook") }))
	if own := slices.IndexFunc(stack[hook:], func(f SourceFrame) bool { return !f.IsSystem() }); own >= 0 {
		return hook + own
	}
	return 0
}
