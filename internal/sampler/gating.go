package sampler

import "time"

const (
	// A gate is judged when it has had both so much time and so many inputs.
	gateWindow       = time.Second / 5
	gateWindowInputs = 12
	// One that has lost stays aside for so many times as long, and twice that after each further loss.
	firstRest, longestRest = 30, 240
	// handover is the part of a second run's cost that is not the checks': two wakings, and cold caches.
	handover = 100 * time.Microsecond
	// learnsFrom is the time of an input beside which it costs nothing to keep the patterns of checked runs.
	learnsFrom = time.Millisecond
)

// gating is whether the gate pays. The inputs that it passes on run both ways, and so show what the others have saved.
type gating struct {
	inputs, passed uint64
	// The unchecked runs of the inputs that were let through and of those passed on, and the checked runs of those.
	through, twice, checked time.Duration
	// rest is how much longer the gate stays aside, and lastRest the multiple that this came from.
	rest     time.Duration
	lastRest int
}

func (g *gating) aside() bool { return g.rest > 0 }

// note takes in first runs. If the one input was passed on, check is what that has cost.
func (g *gating) note(inputs uint64, took, check time.Duration) {
	if g.aside() {
		g.rest -= took
		return
	}
	if g.inputs += inputs; check == 0 {
		g.through += took
	} else {
		g.passed, g.twice, g.checked = g.passed+1, g.twice+took, g.checked+check
	}
	window := g.through + g.twice + g.checked
	if window < gateWindow || g.inputs < gateWindowInputs {
		return
	}
	rests := 0
	if !g.pays() {
		rests = min(max(2*g.lastRest, firstRest), longestRest)
	}
	*g = gating{rest: time.Duration(rests) * window, lastRest: rests}
}

func (g *gating) pays() bool {
	if g.passed == 0 {
		return true
	}
	handovers := time.Duration(g.passed) * handover
	slowdown := float64(g.checked-handovers) / float64(max(g.twice, 1))
	return float64(g.through)*(slowdown-1) > float64(g.twice+handovers)
}

// LearnsPatterns reports whether a gate that has stepped aside is still to be told of new patterns.
func (s *Sampler) LearnsPatterns() bool { return s.usual >= learnsFrom }
