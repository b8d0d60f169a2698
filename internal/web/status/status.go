// Package status shows a campaign, on one machine or on many, as text, as JSON, as metrics and on a live page.
package status

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/share/tally"
	"github.com/sanshift/sanshift/internal/text/shell"
)

const formatVersion = 1

// The states of a worker.
const (
	running = "running"
	ended   = "ended"
	lost    = "lost"
)

// Status is a campaign at a moment.
type Status struct {
	Version    int       `json:"version"`
	Time       time.Time `json:"time"`
	Program    string    `json:"program"`
	Running    int       `json:"running"`
	Executions uint64    `json:"executions"`
	PerSecond  float64   `json:"per_second"`
	LastPath   time.Time `json:"last_path,omitzero"`
	// Builds have the most recently started first.
	Builds  []BuildCoverage `json:"builds"`
	Workers []WorkerStatus  `json:"workers"`
	// Bugs has an entry for each fault, and Stalls likewise for hangs and wants of memory. Fixed has each id.
	Bugs   []ListedBug `json:"bugs"`
	Stalls []ListedBug `json:"stalls"`
	Fixed  []ListedBug `json:"fixed"`

	points   []tally.Point
	evidence func(id string) (bugs.Evidence, error)
}

// BuildCoverage is the coverage of one build, from the workers that run it or lately have.
type BuildCoverage struct {
	ID      string `json:"build"`
	Running int    `json:"running"`
	Edges   int    `json:"edges"`
}

// WorkerStatus is the last that was heard of a worker.
type WorkerStatus struct {
	tally.LastHeard
	State string `json:"state"`
}

// ListedBug is a record with its state.
type ListedBug struct {
	bugs.Bug
	State    bugs.State  `json:"state"`
	Since    string      `json:"since,omitempty"`
	Place    string      `json:"place"`
	Variants []ListedBug `json:"variants,omitempty"`
}

func summarise(t *tally.Tally, records []bugs.Bug, isNew func(*bugs.Bug) bool, now time.Time) Status {
	present := t.At(now)
	s := Status{
		Version: formatVersion, Time: now.UTC(), Running: present.Running, Executions: t.Executions, PerSecond: present.PerSecond, LastPath: t.LastPath,
		Builds: []BuildCoverage{}, Workers: []WorkerStatus{}, Bugs: []ListedBug{}, Stalls: []ListedBug{}, Fixed: []ListedBug{}, points: t.Plot(now),
	}
	s.addWorkers(t)
	var live []ListedBug
	for _, r := range records {
		r.Seen(t.Met[r.ID])
		state, since := r.State(isNew(&r))
		if b := (ListedBug{Bug: r, State: state, Since: since.ID, Place: r.Where()}); state == bugs.Fixed {
			s.Fixed = append(s.Fixed, b)
		} else {
			live = append(live, b)
		}
	}
	slices.SortFunc(s.Fixed, func(a, b ListedBug) int { return bugs.Older(&a.Bug, &b.Bug) })
	for _, fault := range bugs.Faults(live, func(b ListedBug) *bugs.Bug { return &b.Bug }) {
		first := fault[0]
		first.Variants = fault[1:]
		if first.IsStall() {
			s.Stalls = append(s.Stalls, first)
		} else {
			s.Bugs = append(s.Bugs, first)
		}
	}
	return s
}

// addWorkers leaves out a run that has stopped, if a later one is of the same worker. Workers that share a name get their folders' hashes.
func (s *Status) addWorkers(t *tally.Tally) {
	named := map[string][]*tally.LastHeard{}
	for _, w := range slices.SortedFunc(maps.Values(t.Workers), func(a, b *tally.LastHeard) int { return b.Began().Compare(a.Began()) }) {
		at := slices.IndexFunc(s.Builds, func(b BuildCoverage) bool { return b.ID == w.Build })
		if at < 0 {
			at, s.Builds = len(s.Builds), append(s.Builds, BuildCoverage{ID: w.Build})
		}
		s.Program, s.Builds[at].Edges = cmp.Or(s.Program, w.Program), max(s.Builds[at].Edges, w.Edges)
		shown := WorkerStatus{*w, running}
		switch {
		case w.IsRunning(s.Time):
			s.Builds[at].Running++
		case slices.ContainsFunc(named[w.Worker], func(later *tally.LastHeard) bool { return later.IsSameWorker(&w.Heartbeat) }):
			continue
		case w.HasEnded:
			shown.State, shown.PerSecond = ended, 0
		default:
			shown.State, shown.PerSecond = lost, 0
		}
		s.Workers, named[w.Worker] = append(s.Workers, shown), append(named[w.Worker], w)
	}
	for i := range s.Workers {
		if w := &s.Workers[i]; slices.ContainsFunc(named[w.Worker], func(other *tally.LastHeard) bool { return !other.IsSameWorker(&w.Heartbeat) }) {
			w.Worker += "~" + w.Folder
		}
	}
	slices.SortStableFunc(s.Workers, func(a, b WorkerStatus) int { return cmp.Compare(a.Worker, b.Worker) })
}

func (s *Status) ago(at time.Time) string {
	if at.IsZero() {
		return "never"
	}
	return max(s.Time.Sub(at), 0).Round(time.Second).String() + " ago"
}

// Print writes it for people. Names come from other machines, and from the program under test.
func (s *Status) Print(to io.Writer) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	line := func(format string, values ...any) {
		for i, value := range values {
			if text, ok := value.(string); ok {
				values[i] = shell.Printable(text)
			}
		}
		_, _ = fmt.Fprintf(table, format+"\n", values...) // flushing will tell
	}
	line("%s: %d of %d workers running, %.0f execs/s, %d in all; last new path %s", cmp.Or(s.Program, "campaign"), s.Running, len(s.Workers), s.PerSecond, s.Executions, s.ago(s.LastPath))
	for _, b := range s.Builds {
		line("build %s: %d edges, %d running", b.ID, b.Edges, b.Running)
	}
	line("\nworker\tstate\tbuild\texecs/s\tedges\tcorpus\tlast new path\tlast heard")
	for _, w := range s.Workers {
		line("%s\t%s\t%s\t%.0f\t%d\t%d\t%s\t%s", w.Worker, w.State, w.Build, w.PerSecond, w.Edges, w.Corpus, s.ago(w.LastPath), s.ago(w.Time))
	}
	line("\nbugs: %d; hangs and out of memory: %d; fixed: %d", len(s.Bugs), len(s.Stalls), len(s.Fixed))
	for _, b := range slices.Concat(s.Bugs, s.Stalls, s.Fixed) {
		line("%s\n    # %s", b.String(), b.Story(b.State == bugs.New))
		for _, variant := range b.Variants {
			line("    %s  # variant; %s", variant.String(), variant.Story(variant.State == bugs.New))
		}
	}
	return table.Flush()
}
