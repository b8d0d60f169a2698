package shared

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/share/ledger"
	"github.com/sanshift/sanshift/internal/share/tally"
)

// place is a shared folder, and what its workers have warned of.
type place struct {
	*testing.T
	root     string
	warnings *[]string
}

func newPlace(t *testing.T) place {
	return place{t, filepath.Join(t.TempDir(), "shared"), new([]string)}
}

func (p place) must(errs ...error) {
	p.Helper()
	if err := errors.Join(errs...); err != nil {
		p.Fatal(err)
	}
}

func termsOf(program string, args ...string) Membership {
	return Membership{Command: target.Command{Target: target.New(target.Program{Name: program}, args, ""), Bundle: "/home/someone/p.fuzz", Folder: "/home/someone"}}
}

func (p place) worker(terms Membership) *Worker {
	b, err := bucket.Open(p.root)
	p.must(err)
	return In(b, func(message string) { *p.warnings = append(*p.warnings, message) }).NewWorker(terms)
}

func (p place) join(terms Membership) (*Worker, error) {
	w := p.worker(terms)
	if err := w.Join(p.Context()); err != nil {
		return w, err
	}
	return w, w.Register(p.Context())
}

func finding(id string, input []byte) bugs.SharedBug {
	return bugs.SharedBug{Bug: bugs.Bug{ID: id}, Evidence: bugs.Evidence{Inputs: [][]byte{input}}}
}

func TestAWorkerWithAnotherCommandIsRefusedUnlessItIsMeant(t *testing.T) {
	p := newPlace(t)
	late := p.worker(termsOf("other", "@@"))
	p.must(late.Join(t.Context()))
	first, err := p.join(termsOf("prog", "@@"))
	first.OfferBugs(finding("0000000a", nil))
	p.must(err, first.ExchangeBugs(t.Context()))
	_, otherArgs := p.join(termsOf("prog"))
	for _, err := range []error{otherArgs, late.Register(t.Context())} {
		if _, isMismatch := errors.AsType[*target.Mismatch](err); !isMismatch {
			t.Errorf("got %v", err)
		}
	}

	meant := termsOf("other", "@@")
	meant.AcceptsChange = true
	_, err = p.join(meant)
	next, nextErr := p.join(termsOf("other", "@@"))
	p.must(err, nextErr, next.ExchangeBugs(t.Context()))
	record, _ := os.ReadFile(filepath.Join(p.root, recordKey))
	if found := next.TakeBugs(); len(found) != 1 || found[0].Target.Program.Name != "prog" || strings.Contains(string(record), "someone") {
		t.Errorf("got %+v, and %s", found, record)
	}
}

func TestACampaignWithoutARecordGoesByItsStatistics(t *testing.T) {
	p := newPlace(t)
	old := p.worker(Membership{})
	old.OfferHeartbeat(tally.Heartbeat{Run: "1", Program: "prog", Time: time.Now()})
	p.must(old.Join(t.Context()), old.SendHeartbeat(t.Context()))
	if _, err := p.join(termsOf("other")); err == nil || !strings.Contains(err.Error(), "its program is prog") {
		t.Error(err)
	}
	mark, _ := os.Stat(filepath.Join(p.root, bucket.Mark))
	_, err := p.join(termsOf("prog", "-q"))
	if again, _ := os.Stat(filepath.Join(p.root, bucket.Mark)); err != nil || !os.SameFile(mark, again) {
		t.Errorf("the mark was written again, or %v", err)
	}
	if _, err := p.join(termsOf("prog")); err == nil {
		t.Error("the arguments were not recorded")
	}
}

func TestAnEmptyPlaceIsAnOutageForAWorkerThatWasThere(t *testing.T) {
	p, terms := newPlace(t), termsOf("prog")
	terms.WasThere = true
	_, err := p.join(terms)
	if _, statErr := os.Stat(p.root); err == nil || errors.Is(err, bucket.ErrRefused) || statErr == nil {
		t.Errorf("got %v, and %v", err, statErr)
	}
}

func TestWhatIsTooLargeOrBadStopsNothingElse(t *testing.T) {
	p := newPlace(t)
	w, err := p.join(termsOf("prog"))
	p.must(err)
	huge := make([]byte, ledger.MaxEntry+1)
	w.OfferBugs(finding("0000000a", huge), finding("0000000b", []byte("small")))
	bomb := []byte(`{"id": "0000000c", "inputs": [""], "frames": [` + strings.Repeat("{},", maxValues) + `{}]}`)
	_, err = w.Bugs.Append(t.Context(), append(make([][]byte, 1000), bomb))
	p.must(err, w.ExchangeBugs(t.Context()), w.SendInputs(t.Context(), [][]byte{huge, []byte("small")}))

	folder := t.TempDir()
	found, err := w.Findings(t.Context())
	p.must(err, w.Download(t.Context(), w.Inputs, folder, 0))
	inputs, _ := os.ReadDir(folder)
	if len(found) != 2 || !found[0].IsUnrepeated || string(found[1].Inputs[0]) != "small" || len(inputs) != 1 || len(*p.warnings) != 4 {
		t.Errorf("got %d bugs, %v, and %q", len(found), inputs, *p.warnings)
	}
}
