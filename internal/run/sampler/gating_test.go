package sampler

import (
	"testing"
	"time"

	"github.com/sanshift/sanshift/internal/run/judge"
)

// sharePaused is how much of a minute a gate spends paused, if it passes on one input in so many.
func sharePaused(unchecked, checked time.Duration, oneIn int) float64 {
	var g gating
	var paused, total time.Duration
	for n := 0; total < time.Minute; n++ {
		switch {
		case g.paused():
			g.note(1, checked, judge.Checking{})
			paused, total = paused+checked, total+checked
		case n%oneIn == 0:
			g.note(1, unchecked, judge.Checking{Cost: checked + handover, Clean: checked + handover})
			total += unchecked + checked + handover
		default:
			g.note(1, unchecked, judge.Checking{})
			total += unchecked
		}
	}
	return float64(paused) / float64(total)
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
		if paused := sharePaused(c.unchecked, c.checked, c.oneIn); (c.pays && paused > 0) || (!c.pays && (paused < 0.95 || paused == 1)) {
			t.Errorf("%s: paused for %.3f of the time", name, paused)
		}
	}
}

func TestOneStallDoesNotSetAGateAside(t *testing.T) {
	var g gating
	g.note(1, time.Millisecond, judge.Checking{Cost: time.Second})
	g.note(1000, gateWindow, judge.Checking{})
	if g.paused() {
		t.Error("it has been paused")
	}
}

func TestAGateComesBack(t *testing.T) {
	var g gating
	for !g.paused() {
		g.note(1, time.Millisecond, judge.Checking{Cost: time.Millisecond})
	}
	g.note(1000, longestRest*gateWindow, judge.Checking{})
	if g.paused() {
		t.Error("it is still paused")
	}
}
