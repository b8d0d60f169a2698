package sampler

import (
	"slices"
	"time"

	"github.com/sanshift/sanshift/internal/run/judge"
)

const (
	// A gate is judged when it has had both so much time and so many inputs.
	gateWindow       = time.Second / 10
	gateWindowInputs = 12
	// It stays if it takes no more than this share of the time that checking everything would.
	gateTolerance = 1.03
	// A gate that does not pay is paused for so many times the length of its window, and twice as long after each further loss.
	firstRest, longestRest = 60, 480
	// handover is the part of a checked second run's time that is not due to checks: waking two processes, and cold caches.
	handover = 100 * time.Microsecond
	// learnsFrom is the time of an input from which a paused gate still learns patterns, since hashing the coverage then costs next
	// to nothing.
	learnsFrom = time.Millisecond
)

// gating measures whether the gate saves time. The inputs that it passes on run both unchecked and checked, and so show what
// the others have saved.
type gating struct {
	inputs uint64
	// first is the time of the unchecked runs, and second the cost of those that the gate has asked for.
	first, second time.Duration
	// costliest is the greatest part of second, which may be a cold start or a stall of the machine, and so does not count.
	costliest time.Duration
	slowdowns []float64
	// rest is how much longer the gate stays paused, and lastRest the multiple that this came from.
	rest     time.Duration
	lastRest int
}

func (g *gating) paused() bool { return g.rest > 0 }

// note counts first runs. The check is that of a single input which the gate has passed on.
func (g *gating) note(inputs uint64, took time.Duration, check judge.Checking) {
	if g.paused() {
		g.rest -= took
		return
	}
	g.inputs, g.first, g.second = g.inputs+inputs, g.first+took, g.second+check.Cost
	g.costliest = max(g.costliest, check.Cost)
	if check.Clean > 0 {
		g.slowdowns = append(g.slowdowns, float64(check.Clean-handover)/float64(max(took, 1)))
	}
	window := g.first + g.second - g.costliest
	if window < gateWindow || g.inputs < gateWindowInputs {
		return
	}
	rests := 0
	if float64(window) > gateTolerance*g.slowdown()*float64(g.first) {
		rests = min(max(2*g.lastRest, firstRest), longestRest)
	}
	*g = gating{slowdowns: g.slowdowns[max(0, len(g.slowdowns)-gateWindowInputs):], rest: time.Duration(rests) * window, lastRest: rests}
}

// slowdown is the median, since a check in a new child takes many times as long.
func (g *gating) slowdown() float64 {
	if len(g.slowdowns) == 0 {
		return 1
	}
	return max(1, Median(g.slowdowns))
}

// Median takes at least one value.
func Median(values []float64) float64 {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	return (sorted[n/2] + sorted[(n-1)/2]) / 2
}

// LearnsPatterns reports whether a paused gate is still to be told of new patterns.
func (s *Sampler) LearnsPatterns() bool { return s.usual >= learnsFrom }
