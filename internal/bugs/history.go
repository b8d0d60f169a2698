package bugs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Build identifies one build of a program. A build that comes back after another has a later time.
type Build struct {
	ID   string    `json:"build"`
	Made time.Time `json:"made"`
}

// BuildResult says whether a build has a bug.
type BuildResult struct {
	Build
	Shows bool `json:"shows"`
	// Became is a leak that its input shows instead, if any.
	Became string `json:"became,omitempty"`
}

// History is merged in any order to the same end.
type History struct {
	// FirstSeen and LastSeen are when a fuzzer has met the bug. A replay does not count.
	FirstSeen time.Time `json:"first_seen,omitzero"`
	LastSeen  time.Time `json:"last_seen,omitzero"`
	// Results are in the order of their builds.
	Results []BuildResult `json:"builds,omitempty"`
}

// State is where a bug stands in the newest build that has tried it.
type State string

// The states.
const (
	New       State = "new"
	Open      State = "open"
	Fixed     State = "fixed"
	Regressed State = "regressed"
)

// Seen takes in a time at which the bug was met.
func (h *History) Seen(at time.Time) {
	if at = at.UTC().Truncate(time.Second); at.IsZero() {
		return
	}
	if h.FirstSeen.IsZero() || at.Before(h.FirstSeen) {
		h.FirstSeen = at
	}
	if at.After(h.LastSeen) {
		h.LastSeen = at
	}
}

// Merge takes in another's.
func (h *History) Merge(other History) {
	h.Seen(other.FirstSeen)
	h.Seen(other.LastSeen)
	h.AddResults(other.Results...)
}

// AddResults keeps one result for each build. A build that has ever shown the bug has it, however often it does not repeat.
func (h *History) AddResults(results ...BuildResult) {
	all, shown := slices.Concat(h.Results, results), map[string]bool{}
	for _, t := range all {
		shown[t.ID] = shown[t.ID] || t.Shows
	}
	all = slices.DeleteFunc(all, func(t BuildResult) bool { return shown[t.ID] && !t.Shows })
	slices.SortFunc(all, func(a, b BuildResult) int {
		return cmp.Or(a.Made.Compare(b.Made), cmp.Compare(a.ID, b.ID), cmp.Compare(b.Became, a.Became))
	})
	h.Results = slices.CompactFunc(all, func(a, b BuildResult) bool { return a.ID == b.ID && a.Made.Equal(b.Made) })
}

// maxResults bounds the history of a bug that outlasts many builds.
const maxResults = 32

// Trim forgets old builds that have changed nothing.
func (h *History) Trim() {
	for i := 1; i < len(h.Results)-maxResults; i++ {
		if t := h.Results; t[i-1].Shows == t[i].Shows && t[i].Shows == t[i+1].Shows {
			h.Results = slices.Delete(slices.Clone(t), i, i+1)
			i--
		}
	}
}

// State also gives the result that has brought it about. Builds from before the bug began fix nothing.
func (h *History) State(isRecent bool) (state State, since BuildResult) {
	state = Open
	if isRecent {
		state = New
	}
	first := slices.IndexFunc(h.Results, func(t BuildResult) bool { return t.Shows })
	if first < 0 {
		return state, since
	}
	since = h.Results[first]
	for _, t := range h.Results[first:] {
		if t.Shows && !since.Shows {
			state, since = Regressed, t
		} else if !t.Shows && since.Shows {
			state, since = Fixed, t
		}
	}
	return state, since
}

// IsFixed reports whether that is its state.
func (h *History) IsFixed() bool {
	state, _ := h.State(false)
	return state == Fixed
}

// Story is a bug's state, access and times, for people.
func (r *Bug) Story(isRecent bool) string {
	state, since := r.State(isRecent)
	parts := []string{string(state)}
	switch {
	case since.ID == "":
	case state == Open:
		parts[0] += " since build " + since.ID
	case since.Became != "":
		parts[0] += fmt.Sprintf(" in build %s, where its input shows %s", since.ID, since.Became)
	default:
		parts[0] += " in build " + since.ID
	}
	if r.Access != "" {
		parts = append(parts, r.Accessed())
	}
	if !r.FirstSeen.IsZero() {
		const layout = "2006-01-02 15:04Z"
		parts = append(parts, fmt.Sprintf("first seen %s, last %s", r.FirstSeen.Format(layout), r.LastSeen.Format(layout)))
	}
	return strings.Join(parts, "; ")
}

// NewFor is how long a bug of a shared campaign counts as new.
const NewFor = 24 * time.Hour
