package bundle

import (
	"cmp"
	"fmt"
	"slices"
)

// maxNamed keeps a manifest small, and a list short enough to be read.
const maxNamed = 50

// WhyUnchecked is why some functions have no checks.
type WhyUnchecked string

// The causes.
const (
	OptedOut       WhyUnchecked = "opted-out"
	ForeignObject  WhyUnchecked = "object"
	ChangedObject  WhyUnchecked = "changed"
	ForeignLibrary WhyUnchecked = "library"
)

var causeTexts = map[WhyUnchecked]string{
	OptedOut:       "left out by -fno-sanitize, an ignorelist or no_sanitize",
	ForeignObject:  "assembly, or not compiled by sanshift-cc",
	ChangedObject:  "changed since it was compiled, as by objcopy or ld -r",
	ForeignLibrary: "not compiled and linked by sanshift-cc",
}

// Part is a source file, an object or a shared library, with the number of its functions.
type Part struct {
	Name      string       `json:"name"`
	Checked   int          `json:"checked,omitempty"`
	Unchecked int          `json:"unchecked,omitempty"`
	Cause     WhyUnchecked `json:"cause,omitempty"`
}

// Instrumentation tells how much of a program is checked. The system's libraries do not count.
type Instrumentation struct {
	Checked   int `json:"checked"`
	Unchecked int `json:"unchecked"`
	// Parts are those with the most unchecked functions, and MoreParts counts the others that have some.
	Parts     []Part `json:"parts,omitempty"`
	MoreParts int    `json:"more_parts,omitempty"`
	// HasRustLibrary is set if the program is linked with Rust's standard library, which does not count either.
	HasRustLibrary bool `json:"rust_library,omitempty"`
}

// NewInstrumentation adds up all the parts of a program.
func NewInstrumentation(parts []Part) *Instrumentation {
	c := &Instrumentation{}
	for _, part := range parts {
		c.Checked += part.Checked
		c.Unchecked += part.Unchecked
		if part.Unchecked > 0 {
			c.Parts = append(c.Parts, part)
		}
	}
	slices.SortStableFunc(c.Parts, func(a, b Part) int { return cmp.Compare(b.Unchecked, a.Unchecked) })
	if len(c.Parts) > maxNamed {
		c.Parts, c.MoreParts = c.Parts[:maxNamed], len(c.Parts)-maxNamed
	}
	return c
}

// ChecksNothing reports whether the program is known to have no checked function. It is false if the functions were not
// counted.
func (m *Manifest) ChecksNothing() bool {
	return m.Instrumentation != nil && m.Instrumentation.Checked == 0
}

// Summary gives the share that is checked, and the cure if that is nothing.
func (c *Instrumentation) Summary() string {
	if c.Checked == 0 {
		return "no function of the program is checked, only its calls of libc: compile it with sanshift-cc, and without -fno-sanitize=address or an ignorelist of everything"
	}
	// Rounding down keeps 100% for a program without gaps.
	all := c.Checked + c.Unchecked
	share := fmt.Sprintf("%d of %d functions are checked (%d%%)", c.Checked, all, 100*c.Checked/all)
	if c.HasRustLibrary {
		share += "; Rust's prebuilt standard library is not among them, and has no checks"
	}
	return share
}

// Gaps has a line for each part that is not wholly checked.
func (c *Instrumentation) Gaps() (lines []string) {
	for _, part := range c.Parts {
		count := fmt.Sprint(part.Unchecked, " functions")
		if part.Checked > 0 {
			count = fmt.Sprint(part.Unchecked, " of ", part.Checked+part.Unchecked, " functions")
		} else if part.Unchecked == 1 {
			count = "1 function"
		}
		lines = append(lines, fmt.Sprintf("%s, %s: %s", part.Name, count, cmp.Or(causeTexts[part.Cause], string(part.Cause))))
	}
	if c.MoreParts > 0 {
		lines = append(lines, fmt.Sprint(c.MoreParts, " smaller parts"))
	}
	return lines
}
