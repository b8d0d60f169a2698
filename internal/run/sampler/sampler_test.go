package sampler

import (
	"slices"
	"testing"
	"time"

	"github.com/sanshift/sanshift/gate"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/profiler"
)

func terms() Options {
	return Options{
		Settings: config.Settings{Store: config.Auto, Reset: config.Auto, Gate: gate.Off, SampleEvery: 100},
		Has:      func(*traits.Variant) bool { return true },
		Policy: func(samples []profiler.Sample, _ profiler.Options) profiler.Decision {
			return profiler.Decision{Choice: samples[len(samples)-1].Choice}
		},
	}
}

// campaign leases all that it may, and gives the executions at which it sampled and proved.
func campaign(t *testing.T, s *Sampler, until uint64, verdict func(n uint64) judge.Verdict) (sampled, proved []uint64) {
	remembered := 0
	for s.Executions() < until {
		if leased := s.UntilDue(); leased > 0 {
			s.CountAnswered(uint64(leased), 0, time.Millisecond)
			remembered = 0
		}
		var c judge.Case
		s.Schedule(&c)
		n := s.Executions() + 1
		v := verdict(n)
		s.Count(&v, time.Millisecond)
		if c.Prove && v.Outcome == judge.OK {
			proved = append(proved, n)
			if remembered < min(Recent, int(n)-1) {
				t.Fatalf("the proof at %d has only %d inputs before it", n, remembered)
			}
			s.Proved(v.Proof, func() bool { return false })
		}
		remembered++
		if !s.NearProof() {
			remembered = 0
		}
		if s.SampleDue(&v) {
			sampled = append(sampled, n)
			if _, err := s.Sample(&v, 0, 0); err != nil || !c.Count {
				t.Fatalf("the sample at %d: %v, %+v", n, err, c)
			}
		}
	}
	return sampled, proved
}

func TestASampleWaitsALittleForAnInputThatEndsWell(t *testing.T) {
	sampled, _ := campaign(t, New(terms()), 400, func(n uint64) judge.Verdict {
		if (n >= 200 && n < 203) || (n >= 300 && n < 350) {
			return judge.Verdict{Outcome: judge.Crash}
		}
		return judge.Verdict{}
	})
	if !slices.Equal(sampled, []uint64{100, 203, 300 + maxSampleDelay, 400}) {
		t.Errorf("got %v", sampled)
	}
}

func TestProofsReachEveryPlaceInACycle(t *testing.T) {
	_, proved := campaign(t, New(terms()), 100_000, func(uint64) judge.Verdict { return judge.Verdict{Proof: judge.Agreed} })
	for period := uint64(2); period <= 8; period++ {
		for place := range period {
			if !slices.ContainsFunc(proved, func(n uint64) bool { return n%period == place }) {
				t.Errorf("no proof at %d of %d: %v", place, period, proved)
			}
		}
	}
	if len(proved) > 40 {
		t.Errorf("%d proofs", len(proved))
	}
}

func TestWhenRewindingIsTurnedOff(t *testing.T) {
	for name, c := range map[string]struct {
		proof func(n uint64) judge.Proof
		reset profiler.Reset
	}{
		"a difference":                   {func(uint64) judge.Proof { return judge.Differed }, profiler.Fork},
		"edges that stray, with threads": {func(uint64) judge.Proof { return judge.Strayed }, profiler.Rewind},
		"close doubts": {func(n uint64) judge.Proof {
			return map[bool]judge.Proof{true: judge.Doubtful, false: judge.Agreed}[n%10 == 2]
		}, profiler.Fork},
		"rare doubts": {func(n uint64) judge.Proof {
			return map[bool]judge.Proof{true: judge.Doubtful, false: judge.Agreed}[n%100 == 2]
		}, profiler.Rewind},
		"doubts about a random program": {func(n uint64) judge.Proof {
			return map[bool]judge.Proof{true: judge.Random, false: judge.Doubtful}[n == 2]
		}, profiler.Rewind},
	} {
		s := New(terms())
		campaign(t, s, 50_000, func(n uint64) judge.Verdict { return judge.Verdict{Proof: c.proof(n)} })
		s.Pin(profiler.RBTree)
		if s.Stats(0).Reset != c.reset {
			t.Errorf("%s: got %+v", name, s.Stats(0))
		}
	}
}

func TestWhatIsOffered(t *testing.T) {
	automatic, stock := terms(), terms()
	if got := automatic.offer(); !slices.Equal(got.Stores, []profiler.Store{profiler.MinShadow, profiler.RBTree}) || len(got.Resets) != 2 || New(automatic).Lookups() == 0 {
		t.Errorf("got %v", got)
	}
	stock.Settings.Store = profiler.ASan
	for _, c := range []struct{ loops, leaks, reuses bool }{{false, false, false}, {true, false, true}, {true, true, false}} {
		stock.Loops, stock.FindsLeaks = c.loops, c.leaks
		if got := stock.offer(); slices.Contains(got.Resets, profiler.Rewind) != c.reuses {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAPolicyMustChooseFromTheOffer(t *testing.T) {
	wayward := terms()
	wayward.Policy = func([]profiler.Sample, profiler.Options) profiler.Decision {
		return profiler.Decision{Choice: profiler.Choice{Store: profiler.Token, Reset: profiler.Fork}}
	}
	if _, err := New(wayward).Sample(&judge.Verdict{}, 0, 0); err == nil {
		t.Error("a token store was taken")
	}
}
