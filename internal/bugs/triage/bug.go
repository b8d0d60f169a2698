package triage

import (
	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/workdir"
)

// Listed is a group of crashes, as bugs.json has it.
type Listed struct {
	bugs.Bug
	State bugs.State `json:"state"`
	// Since is the build that has brought the state about.
	Since string `json:"since,omitempty"`
	// VariantOf is the first bug of the same fault, if this is not it.
	VariantOf string `json:"variant_of,omitempty"`
	Known     bool   `json:"known"`
	// Input is the smallest one found, and Report what it prints. Both are paths.
	Input      string   `json:"input"`
	InputBytes int      `json:"input_bytes"`
	Report     string   `json:"report"`
	Command    string   `json:"command"`
	Crashes    []string `json:"crashes"`
	// Hashes are of the crashes that it has ever had, by which they are known once it is fixed.
	Hashes []string `json:"crash_hashes,omitempty"`
	// IsUnrepeated is set if the bug is known only by the report of a run with many inputs, of which Input was the last.
	IsUnrepeated bool `json:"unrepeated,omitempty"`
	IsMinimised  bool `json:"minimised,omitempty"`
	// Doubt says why a bug that this run has not shown does not count as fixed.
	Doubt string `json:"not_fixed_because,omitempty"`

	folder *workdir.BugFolder
	// isLive is set once this build has shown it, and isEarlier if it has come from an earlier list, or from another machine.
	isLive, isEarlier bool
	// isRechecked is set once its saved input has been run in this build.
	isRechecked bool
	// isUnshared is set while TakeChanges has yet to give it.
	isUnshared bool
	// minimising is set while its input has yet to be shrunk.
	minimising *minimising
}

// IsLeak reports whether the bug is one.
func (b *Listed) IsLeak() bool { return b.Type == bugs.Leak }

func recordOf(b *Listed) *bugs.Bug { return &b.Bug }
