package monitor

import (
	"slices"
	"testing"
	"time"

	"github.com/sanshift/sanshift/profiler"
)

func TestABurstAndAPauseShowAsTheyWere(t *testing.T) {
	h := newHistory()
	for i := range uint64(300) {
		h.take(2100*time.Millisecond+time.Duration(i)*time.Millisecond, profiler.Stats{Executions: i + 1})
	}
	h.advance(2500 * time.Millisecond)
	if h.perSecond() != 150 {
		t.Errorf("got %v a second", h.perSecond())
	}
	h.take(5100*time.Millisecond, profiler.Stats{Executions: 301})
	var got []uint64
	for _, p := range h.points {
		got = append(got, p.Executions)
	}
	if want := []uint64{0, 0, 0, 0, 0, 300, 300, 300, 300, 300, 300}; !slices.Equal(got, want) || h.perSecond() != 0 {
		t.Errorf("got %v, and %v a second", got, h.perSecond())
	}
}

func TestAWeekFitsTheHistory(t *testing.T) {
	h := newHistory()
	const week = 7 * 24 * time.Hour
	for at := time.Minute; at <= week; at += time.Minute {
		h.take(at, profiler.Stats{Executions: uint64(at / time.Second), Reason: "a switch"})
	}
	if len(h.points) > maxPoints || len(h.points) < maxPoints/2 || len(h.switches) != maxSwitches || h.switchCount != int(week/time.Minute) {
		t.Fatalf("got %d points, and %d of %d switches", len(h.points), len(h.switches), h.switchCount)
	}
	for i, p := range h.points {
		if lag := p.Seconds - float64(p.Executions); p.Seconds != float64(i)*h.step.Seconds() || lag < 0 || lag > 60 {
			t.Fatalf("point %d is %+v", i, p)
		}
	}
}
