package runner

import (
	"testing"

	"github.com/sanshift/sanshift/internal/abi"
)

func TestHowALeaseStands(t *testing.T) {
	for name, c := range map[string]struct {
		leaseSigns
		want LeaseStatus
	}{
		"idle for long":          {leaseSigns{slow: true}, Held},
		"running":                {leaseSigns{phase: abi.PhaseRunning}, Held},
		"replying after long":    {leaseSigns{slow: true, phase: abi.PhaseReplying}, Held},
		"running for long":       {leaseSigns{slow: true, phase: abi.PhaseRunning}, overdue},
		"used up":                {leaseSigns{done: true, stop: abi.StopLeaseOver}, Over},
		"hung up":                {leaseSigns{done: true, stop: abi.StopFuzzerGone}, FuzzerGone},
		"no ordinary answer":     {leaseSigns{done: true, stop: abi.StopRan, phase: abi.PhaseRunning, cause: abi.CauseFailure}, HandedBack},
		"failed between inputs":  {leaseSigns{done: true, stop: abi.StopRan, cause: abi.CauseFailure}, failed},
		"child killed at reply":  {leaseSigns{done: true, stop: abi.StopRan, phase: abi.PhaseReplying}, broken},
		"template killed idle":   {leaseSigns{dead: true}, broken},
		"template killed in run": {leaseSigns{dead: true, phase: abi.PhaseRunning, cause: abi.CauseFinding}, overdue},
		"stopped":                {leaseSigns{stuck: true, stop: abi.StopLeaseOver}, broken},
	} {
		if got := c.state(); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
