package bundle

import (
	"slices"
	"strings"
	"testing"
)

func TestInstrumentationNamesTheLargestGapsFirst(t *testing.T) {
	c := NewInstrumentation([]Part{{"whole.c", 995, 0, OptedOut}, {"one.o", 0, 1, ForeignObject}, {"some.c", 2, 2, OptedOut}})
	if got := c.Summary(); got != "997 of 1000 functions are checked (99%)" {
		t.Error(got)
	}
	if got := c.Gaps(); len(got) != 2 || !strings.HasPrefix(got[0], "some.c, 2 of 4 functions: left out") || !strings.HasPrefix(got[1], "one.o, 1 function: assembly") {
		t.Errorf("got %q", got)
	}
}

func TestALongListOfGapsCountsWhatItDoesNotName(t *testing.T) {
	c := NewInstrumentation(slices.Repeat([]Part{{"a.o", 0, 2, ForeignObject}}, maxNamed+7))
	if gaps := c.Gaps(); c.Unchecked != 2*(maxNamed+7) || len(gaps) != maxNamed+1 || gaps[maxNamed] != "7 smaller parts" {
		t.Errorf("got %d, and %q", c.Unchecked, gaps)
	}
}

func TestOnlyACountWithoutChecksMeansNothingIsChecked(t *testing.T) {
	for counts, want := range map[*Instrumentation]bool{nil: false, {Checked: 1, Unchecked: 9}: false, {Unchecked: 9}: true, {}: true} {
		if got := (&Manifest{Instrumentation: counts}).ChecksNothing(); got != want {
			t.Errorf("%+v: got %v", counts, got)
		}
	}
}
