package campaign

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sanshift/sanshift/internal/campaign/fuzzers"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

func filterOf(t *testing.T, seesMoreThanEdges bool) (*filter, *fakeFuzzer) {
	fuzzer := &fakeFuzzer{terms: fuzzers.Terms{MaxSeed: 5, SeesMoreThanEdges: seesMoreThanEdges}, home: workdir.Campaign(t.TempDir()).Home(workdir.MainInstance)}
	return newFilter(fakeRunner{}, fuzzer, true), fuzzer
}

// feed takes the fuzzer's own inputs, and then those of other workers.
func feed(t *testing.T, f *filter, own, theirs []string) {
	for i, input := range slices.Concat(own, theirs) {
		var err error
		if i < len(own) {
			err = f.takeOwn(t.Context(), []byte(input), false)
		} else {
			err = f.takeTheirs(t.Context(), []byte(input))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestOnlyNewCoveragePassesEitherWay(t *testing.T) {
	for seesMore, want := range map[bool]string{false: `["cd"] in, ["ab"] out`, true: `["b" "cd" "dc"] in, ["ab" "ba" "c"] out`} {
		f, fuzzer := filterOf(t, seesMore)
		feed(t, f, []string{"ab", "ba", "c"}, []string{"b", "cd", "dc", "", "too long"})
		_, found := f.outgoing(true)
		if got := fmt.Sprintf("%q in, %q out", fuzzer.added, found); got != want || f.coverage().edges != 4 {
			t.Errorf("got %s and %d edges, want %s", got, f.coverage().edges, want)
		}
	}
}

func TestAFailingInputGoesToTriageOnceForEachPath(t *testing.T) {
	f, fuzzer := filterOf(t, false)
	feed(t, f, []string{"!a"}, []string{"!aa", "!b"})
	crashes, _ := corpus.List(fuzzer.home.Folder(workdir.Crash) + "-replayed")
	if _, found := f.outgoing(true); len(crashes) != 2 || fuzzer.added != nil || found != nil {
		t.Errorf("got %v, with %q in and %q out", crashes, fuzzer.added, found)
	}
}

func TestSeedsAndOldInputsWaitUntilTheWorkerHasCaughtUp(t *testing.T) {
	f, _ := filterOf(t, false)
	f.takeSeed([]byte("s"))
	f.takeSeed([]byte("t"))
	if err := f.takeOwn(t.Context(), []byte("old"), true); err != nil {
		t.Fatal(err)
	}
	feed(t, f, []string{"new"}, []string{"t"})
	for _, c := range []struct {
		hasCaughtUp bool
		want        string
	}{{false, `[] ["new"]`}, {true, `["s"] ["old"]`}, {true, `[] []`}} {
		seeds, found := f.outgoing(c.hasCaughtUp)
		if got := fmt.Sprintf("%q %q", seeds, found); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
