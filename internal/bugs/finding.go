package bugs

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
)

// SharedBug is a bug with all that another machine needs to repeat it.
type SharedBug struct {
	Bug
	Evidence
}

// Evidence is the input and the report that a bug's Description was made from.
type Evidence struct {
	// Inputs are one, unless IsSequence.
	Inputs     [][]byte `json:"inputs"`
	IsSequence bool     `json:"sequence,omitempty"`
	// IsUnrepeated is set if only the report shows the bug, and IsMinimised if the input needs no more shrinking.
	IsUnrepeated bool   `json:"unrepeated,omitempty"`
	IsMinimised  bool   `json:"minimised,omitempty"`
	Report       string `json:"report"`
}

// Decode reads one that another machine has written.
func Decode(entry []byte) (f SharedBug, err error) {
	if err = json.Unmarshal(entry, &f); err == nil && (!IsID(f.ID) || len(f.Inputs) == 0) {
		err = errors.New("it has no id, or no input")
	}
	return f, err
}

// Bytes is the size of its inputs.
func (e *Evidence) Bytes() (size int) {
	for _, input := range e.Inputs {
		size += len(input)
	}
	return size
}

// Equal reports whether both have the same inputs.
func (e *Evidence) Equal(other *Evidence) bool {
	return e.IsSequence == other.IsSequence && slices.EqualFunc(e.Inputs, other.Inputs, slices.Equal)
}

func falseFirst(a, b bool) int {
	if a == b {
		return 0
	} else if b {
		return -1
	}
	return 1
}

// compareEvidence is negative if the first bug's evidence is better.
func compareEvidence(a, b *SharedBug) int {
	return cmp.Or(falseFirst(a.IsUnrepeated, b.IsUnrepeated), b.Made.Compare(a.Made), falseFirst(a.IsSequence, b.IsSequence),
		cmp.Compare(a.Bytes(), b.Bytes()), falseFirst(b.IsMinimised, a.IsMinimised))
}

// SharedList has a shared campaign's bugs, by their ids.
type SharedList map[string]SharedBug

// With is what the list would hold once it had taken a bug in, and whether others should hear of it.
func (l SharedList) With(f SharedBug) (merged SharedBug, isNews bool) {
	merged, listed := l[f.ID]
	if !listed {
		return f, true
	}
	before := merged.History
	merged.Merge(f.History)
	if isNews = compareEvidence(&f, &merged) < 0; isNews {
		merged.Description, merged.Evidence = f.Description, f.Evidence
	}
	// Many workers may each have built the same, at their own times.
	was, wasSince := before.State(false)
	is, since := merged.State(false)
	untried := func(t BuildResult) bool {
		return !slices.ContainsFunc(before.Results, func(earlier BuildResult) bool { return earlier.ID == t.ID && earlier.Shows == t.Shows })
	}
	isNews = isNews || was != is || wasSince.ID != since.ID || slices.ContainsFunc(merged.Results, untried)
	merged.Trim()
	return merged, isNews
}

// Add takes a bug in, and reports whether it is news.
func (l SharedList) Add(f SharedBug) (isNews bool) {
	l[f.ID], isNews = l.With(f)
	return isNews
}
