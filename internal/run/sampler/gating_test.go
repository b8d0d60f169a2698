package sampler

import (
	"testing"
	"time"

	"github.com/sanshift/sanshift/internal/run/judge"
)

// shareAside is how much of a minute a gate spends aside, if it passes on one input in so many.
func shareAside(unchecked, checked time.Duration, oneIn int) float64 {
	var g gating
	var aside, total time.Duration
	for n := 0; total < time.Minute; n++ {
		switch {
		case g.paused():
			g.note(1, checked, judge.Checking{})
			aside, total = aside+checked, total+checked
		case n%oneIn == 0:
			g.note(1, unchecked, judge.Checking{Cost: checked + handover, Clean: checked + handover})
			total += unchecked + checked + handover
		default:
			g.note(1, unchecked, judge.Checking{})
			total += unchecked
		}
	}
	return float64(aside) / float64(total)
}

func TestAGateStepsAsideWhereItDoesNotPay(t *testing.T) {
	const us, ms = time.Microsecond, time.Millisecond
	for name, c := range map[string]struct {
		unchecked, checked time.Duration
		oneIn              int
		pays               bool
	}{
		"short inputs":              {100 * us, 120 * us, 8, false},
		"short, and hardly any new": {100 * us, 120 * us, 1000, true},
		"long inputs":               {10 * ms, 14 * ms, 10, true},
		"long, and half are new":    {10 * ms, 14 * ms, 2, false},
		"dear checks":               {10 * ms, 50 * ms, 2, true},
		"all are new":               {10 * ms, 50 * ms, 1, false},
	} {
		if aside := shareAside(c.unchecked, c.checked, c.oneIn); (c.pays && aside > 0) || (!c.pays && (aside < 0.95 || aside == 1)) {
			t.Errorf("%s: aside for %.3f of the time", name, aside)
		}
	}
}

func TestOneStallDoesNotSetAGateAside(t *testing.T) {
	var g gating
	g.note(1, time.Millisecond, judge.Checking{Cost: time.Second})
	if g.note(1000, gateWindow, judge.Checking{}); g.paused() {
		t.Error("it has stepped aside")
	}
}

func TestAGateComesBack(t *testing.T) {
	var g gating
	for !g.paused() {
		g.note(1, time.Millisecond, judge.Checking{Cost: time.Millisecond})
	}
	if g.note(1000, longestRest*gateWindow, judge.Checking{}); g.paused() {
		t.Error("it is still aside")
	}
}
