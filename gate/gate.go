// Package gate names the kinds of gate, which picks the inputs that are checked. Under a gate an
// unchecked variant runs every input, and only those with an unseen execution
// pattern are passed on. That misses bugs which depend on a value and not on a
// path, so no gate is the default.
package gate

// Mode is what counts as an execution's pattern.
type Mode string

// The modes.
const (
	Off      Mode = "off"      // every input is checked
	Pattern  Mode = "pattern"  // which edges were hit
	Counts   Mode = "counts"   // and the bucket of each one's hit count
	Coverage Mode = "coverage" // only an edge or bucket that no input has had before
)
