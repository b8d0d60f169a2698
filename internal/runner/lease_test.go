package runner

import (
	"testing"

	"github.com/sanshift/sanshift/internal/control"
)

func TestHowALeaseStands(t *testing.T) {
	for name, c := range map[string]struct {
		leaseSigns
		want LeaseState
	}{
		"idle for long":          {leaseSigns{slow: true}, Held},
		"running":                {leaseSigns{phase: control.PhaseRunning}, Held},
		"replying after long":    {leaseSigns{slow: true, phase: control.PhaseReplying}, Held},
		"running for long":       {leaseSigns{slow: true, phase: control.PhaseRunning}, overdue},
		"used up":                {leaseSigns{done: true, stop: control.StopLeaseOver}, Over},
		"hung up":                {leaseSigns{done: true, stop: control.StopFuzzerGone}, FuzzerGone},
		"no ordinary answer":     {leaseSigns{done: true, stop: control.StopRan, phase: control.PhaseRunning, cause: control.CauseFailure}, HandedBack},
		"failed between inputs":  {leaseSigns{done: true, stop: control.StopRan, cause: control.CauseFailure}, failed},
		"worker killed at reply": {leaseSigns{done: true, stop: control.StopRan, phase: control.PhaseReplying}, broken},
		"template killed idle":   {leaseSigns{dead: true}, broken},
		"template killed in run": {leaseSigns{dead: true, phase: control.PhaseRunning, cause: control.CauseFinding}, overdue},
		"stopped":                {leaseSigns{stalled: true, stop: control.StopLeaseOver}, broken},
	} {
		if got := c.state(); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
