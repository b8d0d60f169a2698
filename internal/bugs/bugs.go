// Package bugs is what a campaign remembers of its bugs, and what follows from that: their states, and which are one fault. It is pure.
package bugs

import (
	"fmt"
	"path/filepath"
	"regexp"
	"time"

	"github.com/sanshift/sanshift/internal/text/shell"
	"github.com/sanshift/sanshift/report"
)

// The types that are no sanitizer's name for an access.
const (
	Leak          = "memory-leak"
	Hang          = "timeout"
	OutOfMemory   = "out-of-memory"
	StackOverflow = "stack-overflow"
	Uninitialised = "use-of-uninitialized-value"
)

// IsID reports whether a text has the form of a bug's id.
var IsID = regexp.MustCompile(`^[0-9a-f]{8}$`).MatchString

// Bug holds nothing that depends on the machine which has made it.
type Bug struct {
	// ID is a hash of the type and the top frames. Users keep it in files, so its recipe is a stored format.
	ID   string `json:"id"`
	Type string `json:"type"`
	Description
	History
}

// Description is that of one report.
type Description struct {
	Frames []report.Frame `json:"frames"`
	// Message is the first line of a panic's. It often holds numbers of the input, and so is no part of the id.
	Message string `json:"message,omitempty"`
	// Access is "READ", "WRITE" or empty, and Size its width in bytes if known.
	Access string `json:"access,omitempty"`
	Size   uint64 `json:"size,omitempty"`
	// Allocation names the places that have allocated the object, if it lies on the heap.
	Allocation string `json:"allocation,omitempty"`
	// Causes are the keys that it may share with other bugs of the same fault. They follow from its Circumstances, which are not stored.
	Causes        []string      `json:"lines,omitempty"`
	Circumstances Circumstances `json:"-"`
	// IsBehindShallow is set if its input first meets a finding that the program can get past.
	IsBehindShallow bool `json:"behind_shallow,omitempty"`
	Conditions
	// Made is the time of the build that has given the report.
	Made time.Time `json:"build_made,omitzero"`
}

// IsStall reports whether it is a hang, or a want of memory.
func (r *Bug) IsStall() bool { return r.Type == Hang || r.Type == OutOfMemory }

// NameOf is a frame's function, or else its place in its module.
func NameOf(f report.Frame) string {
	if f.Function != "" {
		return f.Function
	}
	return fmt.Sprintf("%s+%#x", filepath.Base(f.Module), f.Offset)
}

// Where is the top frame, and then a panic's message.
func (r *Bug) Where() string {
	if len(r.Frames) == 0 {
		return "an unknown place"
	}
	top := r.Frames[0]
	place := NameOf(top)
	if top.Line != 0 {
		place = fmt.Sprintf("%s %s:%d", top.Function, top.File, top.Line)
	}
	if r.Message != "" {
		place += ": " + r.Message
	}
	return place
}

// String is a line that a file of known bugs may hold.
func (r *Bug) String() string {
	return shell.Printable(fmt.Sprintf("%s %s in %s", r.ID, r.Type, r.Where()))
}

// Accessed is, for example, "READ of size 4". It may be empty.
func (d *Description) Accessed() string {
	if d.Size == 0 {
		return d.Access
	}
	return fmt.Sprintf("%s of size %d", d.Access, d.Size)
}
