package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/sanshift/sanshift/profiler"
)

const (
	maxPoints   = 1000 // even, so that thinning keeps the newest
	maxSwitches = 100
	firstStep   = 500 * time.Millisecond
	// The present speed is that of so many of the first steps.
	recentSteps = 4
)

// point is the totals at a moment.
type point struct {
	Seconds float64 `json:"seconds"`
	profiler.Stats
}

// timeSeries has a point for each step of the clock, whether or not anything has run. The step doubles whenever it is full.
type timeSeries struct {
	latest      profiler.Stats
	points      []point
	step        time.Duration
	switches    []point
	switchCount int
	// reason is for the next point.
	reason string
	// recent has the executions at the last few multiples of the first step, of which there have been so many.
	recent [recentSteps + 1]uint64
	ticks  int
}

func newHistory() timeSeries { return timeSeries{points: []point{{}}, step: firstStep} }

// advance adds the points that are due. The totals have stood still since they last came.
func (h *timeSeries) advance(now time.Duration) {
	for due := time.Duration(len(h.points)) * h.step; due <= now; due = time.Duration(len(h.points)) * h.step {
		p := point{due.Seconds(), h.latest}
		p.Reason, h.reason = h.reason, ""
		if h.points = append(h.points, p); len(h.points) > maxPoints {
			for i := 2; i < len(h.points); i += 2 {
				h.points[i].Reason = cmp.Or(h.points[i].Reason, h.points[i-1].Reason)
				h.points[i/2] = h.points[i]
			}
			h.points, h.step = h.points[:maxPoints/2+1], 2*h.step
		}
	}
	ticks := int(now / firstStep)
	for range min(ticks-h.ticks, len(h.recent)) {
		copy(h.recent[:], h.recent[1:])
		h.recent[recentSteps] = h.latest.Executions
	}
	h.ticks = ticks
}

func (h *timeSeries) take(now time.Duration, stats profiler.Stats) {
	h.advance(now)
	h.latest = stats
	if stats.Reason != "" {
		h.reason, h.switchCount = stats.Reason, h.switchCount+1
		h.switches = append(slices.Delete(h.switches, 0, max(0, len(h.switches)+1-maxSwitches)), point{now.Seconds(), stats})
	}
}

func (h *timeSeries) perSecond() float64 {
	return float64(h.recent[recentSteps]-min(h.recent[0], h.recent[recentSteps])) / (time.Duration(max(1, min(h.ticks, recentSteps))) * firstStep).Seconds()
}
