package sampler

import (
	"testing"
	"time"

	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/profiler"
)

func TestWhatIsToldOfRewinding(t *testing.T) {
	for want, c := range map[string]struct {
		reset   profiler.Reset
		rewound uint64
		spent   string
		unasked bool
	}{
		"100% rewound": {profiler.Rewind, 10, "", false},
		"90% rewound":  {profiler.Rewind, 9, "a thread", false},
		"0% rewound, because the reset is set to fork: a new process costs at least 300 µs, and a whole input takes 1000 µs": {profiler.Fork, 0, "", false},
		"80% rewound, because a thread: a new process costs at least 300 µs, and a whole input takes 1000 µs":                {profiler.Rewind, 8, "a thread", true},
	} {
		given := terms()
		given.Settings.Reset = c.reset
		s := New(given)
		for range 10 {
			s.Count(&judge.Verdict{}, time.Millisecond)
		}
		// A crash ends its child in any case.
		s.Count(&judge.Verdict{Outcome: judge.Crash}, time.Second)
		s.CountWork(c.rewound, 0)
		if r := s.Rewinding(c.spent, 300*time.Microsecond); r.String() != want || (r.IsPoor() && r.IsUnexpected) != c.unasked {
			t.Errorf("want %q, got %q of %#v", want, r, r)
		}
	}
}
