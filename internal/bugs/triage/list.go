package triage

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/text/shell"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// formatVersion is that of bugs.json, of bugs.txt, and of the ids in them.
const (
	formatVersion = 1
	versionLine   = "# sanshift bugs, version "
	listName      = "bugs.json"
)

// Fault is an entry of the list: a bug, and then its variants.
type Fault []*Bug

func (f Fault) isKnown() bool { return !slices.ContainsFunc(f, func(b *Bug) bool { return !b.Known }) }

// List is what bugs.json holds.
type List struct {
	Version int `json:"version"`
	bugs.Build
	// Bugs are the crashes of this build, and Stalls its hangs and its wants of memory. Variants follow their first.
	Bugs   []*Bug `json:"bugs"`
	Stalls []*Bug `json:"stalls"`
	Fixed  []*Bug `json:"fixed"`
	// Earlier are the bugs that have neither been shown now, nor been shown to be fixed.
	Earlier    []*Bug   `json:"earlier"`
	Unrepeated []string `json:"unrepeated"`

	// Faults are those of Bugs, and StallFaults those of Stalls.
	Faults, StallFaults []Fault `json:"-"`
	// Unknown counts the faults that are to fail a job.
	Unknown int `json:"-"`
}

// All gives the bugs of every state.
func (l *List) All() []*Bug { return slices.Concat(l.Bugs, l.Stalls, l.Fixed, l.Earlier) }

var errDamaged = errors.New("is damaged")

// ReadList reads that of a folder of results. It is empty if there is none.
func ReadList(folder string) (list List, err error) {
	path := filepath.Join(folder, listName)
	text, err := os.ReadFile(path)
	if err != nil {
		return list, nil //nolint:nilerr // writing it will tell
	}
	err = json.Unmarshal(text, &list)
	switch {
	case list.Version > formatVersion:
		return list, fmt.Errorf("%s has format version %d, and this sanshift reads version %d: update sanshift", path, list.Version, formatVersion)
	case err != nil || slices.ContainsFunc(list.All(), func(b *Bug) bool { return b == nil || !bugs.IsID(b.ID) }):
		return list, fmt.Errorf("%s %w", path, errDamaged)
	}
	return list, nil
}

// List gives the bugs so far.
func (t *Triage) List() List {
	l := List{Version: formatVersion, Build: t.Build, Bugs: []*Bug{}, Stalls: []*Bug{}, Fixed: []*Bug{}, Earlier: []*Bug{}, Unrepeated: []string{}}
	var live []*Bug
	for _, b := range t.all {
		b.Trim()
		state, since := b.History.State(!b.isEarlier)
		b.State, b.Since, b.VariantOf, b.Known = state, since.ID, "", t.known[b.ID]
		switch {
		case b.isLive:
			live = append(live, b)
		case state == bugs.Fixed:
			l.Fixed = append(l.Fixed, b)
		default:
			l.Earlier = append(l.Earlier, b)
		}
	}
	for _, together := range bugs.OnOneLine(live, recordOf) {
		isKnown := slices.ContainsFunc(together, func(b *Bug) bool { return b.Known })
		for _, b := range together {
			b.Known = isKnown
		}
	}
	for _, fault := range bugs.Faults(live, recordOf) {
		l.add(fault, t.FailOn)
	}
	t.unrepeated = slices.DeleteFunc(t.unrepeated, func(c crashFile) bool {
		at := slices.IndexFunc(l.Fixed, func(b *Bug) bool { return slices.Contains(b.Hashes, c.hash) })
		if at < 0 {
			l.Unrepeated = append(l.Unrepeated, c.path)
		} else {
			l.Fixed[at].Crashes = append(l.Fixed[at].Crashes, c.path)
		}
		return at >= 0
	})
	return l
}

func (l *List) add(fault Fault, failOn []string) {
	first := fault[0]
	for _, b := range fault[1:] {
		b.VariantOf = first.ID
	}
	if first.IsStall() {
		l.Stalls, l.StallFaults = append(l.Stalls, fault...), append(l.StallFaults, fault)
	} else {
		l.Bugs, l.Faults = append(l.Bugs, fault...), append(l.Faults, fault)
	}
	if !fault.isKnown() && (!first.IsStall() || slices.Contains(failOn, first.Type)) {
		l.Unknown++
	}
}

func (b *Bug) story() string {
	story := b.Story(b.State == bugs.New)
	if b.IsUnrepeated {
		story = "does not repeat alone; " + story
	}
	if b.Known {
		story = "known; " + story
	}
	return story
}

// Print lists the bugs, in a form that is also that of a file of known bugs. Such a file hides no regression, since fixed bugs are comments.
func (l *List) Print(to io.Writer) {
	line := func(format string, values ...any) {
		_, _ = fmt.Fprintln(to, shell.Printable(fmt.Sprintf(format, values...)))
	}
	for _, fault := range slices.Concat(l.Faults, l.StallFaults) {
		b := fault[0]
		line("%s", b)
		line("    # %s", b.story())
		line("    # crashes: %d; smallest input: %d bytes; report: %s", len(b.Crashes), b.InputBytes, b.Report)
		line("    # %s", b.Command)
		for _, variant := range fault[1:] {
			line("    %s  # variant; %s", variant, variant.story())
		}
	}
	for _, b := range l.Fixed {
		line("# fixed: %s; %s", b, b.Story(false))
	}
	for _, b := range l.Earlier {
		line("# not shown this time: %s; %s", b, b.Story(false))
	}
	line("# bugs: %d; not known: %d; saved inputs that do not crash: %d; hangs and out of memory: %d; fixed: %d",
		len(l.Faults), l.Unknown, len(l.Unrepeated), len(l.StallFaults), len(l.Fixed))
}

// WriteLists writes the bugs so far as text, JSON and SARIF.
func (t *Triage) WriteLists() error {
	l := t.List()
	var text strings.Builder
	fmt.Fprintf(&text, "%s%d\n", versionLine, formatVersion)
	l.Print(&text)
	err := saved.Whole(filepath.Join(t.Output, "bugs.txt"), []byte(text.String()))
	for name, value := range map[string]any{listName: l, "bugs.sarif": workingFolder().sarif(slices.Concat(l.Faults, l.StallFaults))} {
		content, marshalErr := json.MarshalIndent(value, "", "  ")
		err = errors.Join(err, marshalErr, saved.Whole(filepath.Join(t.Output, name), append(content, '\n')))
	}
	return cannotWrite(err)
}
