package explain

import (
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/diagnose/symbols"
)

// framesOfPanic counts the frames that come before the code that has panicked. They may hold a hook of the program's.
func framesOfPanic(stack []SourceFrame) int {
	hook := max(0, slices.IndexFunc(stack, func(f SourceFrame) bool {
		return symbols.IsOfRust(f.File) && strings.Contains(f.Function, "panic_with_hook")
	}))
	if own := slices.IndexFunc(stack[hook:], func(f SourceFrame) bool { return !f.IsSystem() }); own >= 0 {
		return hook + own
	}
	return 0
}
