package judge

import (
	"bytes"
	"flag"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sanshift/sanshift/internal/bundle/variants"
)

// crashes are those of the runs in seen that show one. The list does not rest on the judge's own reading.
var crashes = []string{"bug", "overrun", "bug+stray", "bug+timeout", "bug+big", "bug+cancel", "warning+bug", "undefined", "uninit", "leak", "half suppressed", "malformed", "signal", "signal+big", "duplicate", "shallow"}

func anyCase(t *rapid.T) *Case {
	setup := rapid.Custom(func(t *rapid.T) Setup {
		return SetupOf(rapid.SampledFrom(variants.Stores()).Draw(t, "store"), rapid.SampledFrom([]int{1, 16}).Draw(t, "heap"), Reuse(rapid.IntRange(0, 1).Draw(t, "reuse")))
	})
	is := func(name string) bool { return rapid.Bool().Draw(t, name) }
	suspicion := rapid.Custom(func(t *rapid.T) Suspicion {
		return Suspicion{setup.Draw(t, "watched").with(Fresh), rapid.SampledFrom([]uint64{0, 1 << 40}).Draw(t, "request")}
	})
	c := &Case{
		Store: setup.Draw(t, "setup"), Gated: is("gated"), HasReference: is("reference"), Prove: is("prove"), Count: is("count"),
		Oracles: variants.Oracles()[:rapid.IntRange(0, 2).Draw(t, "oracles")], Challenger: rapid.Ptr(setup, true).Draw(t, "challenger"),
		Recent: [][]byte{[]byte("a"), []byte("b")}[:rapid.IntRange(0, 2).Draw(t, "recent")],
	}
	if is("suspected") {
		c.Suspicion = new(suspicion.Draw(t, "suspicion"))
	}
	return c
}

// TestNoCrashIsLost has every run show anything at all.
func TestNoCrashIsLost(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "30000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	// Clean runs are what leads to the later steps.
	kinds := append(slices.Repeat([]string{"clean", "other", "new"}, 12), slices.Sorted(maps.Keys(seen))...)
	input, crashedIn := []byte("input"), map[Purpose]bool{}
	rapid.Check(t, func(t *rapid.T) {
		// A crash needs no keeping once a later run has refuted it.
		type crash struct {
			culprit                           []byte
			isLeak, isSuspicion, awaitsRepeat bool
		}
		var crashing []crash
		signs, newLeak, given := 0, false, anyCase(t)
		v, runs := evaluate(given, func(s Step) Run {
			kind := rapid.SampledFrom(kinds).Draw(t, s.String())
			r := seen[kind]
			r.Step, r.Survived = s, len(s.After)
			if !r.Clean() {
				r.Survived = rapid.IntRange(0, len(s.After)).Draw(t, "survived")
				if s.Reuse == Reused && rapid.Bool().Draw(t, "loops") {
					r.Earlier = [][]byte{[]byte("c"), []byte("d"), []byte("e")}
				}
			}
			newLeak = newLeak || kind == "new leak"
			isStock := s.Variant.Stock != nil
			isIgnored := kind == "suppressed" || kind == "new leak" || (kind == "leak despite rule" && isStock)
			isCrash := slices.Contains(crashes, kind) || ((kind == "refused" || kind == "leak despite rule") && !isStock)
			if kind == "malformed" && s.Purpose == Watch && !s.AnyRequest && given.Suspicion.LargestRequest != 0 {
				isCrash = false // our own limit has caused it
			}
			crashing = slices.DeleteFunc(crashing, func(c crash) bool {
				return (c.isLeak && (isIgnored || s.WithNewRules)) || (c.isSuspicion && s.Fill == Review && r.Clean()) || (c.awaitsRepeat && (isCrash || isIgnored))
			})
			for i := range crashing {
				crashing[i].awaitsRepeat = false
			}
			if isCrash {
				signs++
				// The replays that a shorter one supersedes are covered by the input's own crash.
				crashedIn[s.Purpose] = true
				if s.Purpose != Replay {
					crashing = append(crashing, crash{
						append(slices.Clone(s.After), input)[r.Survived], kind == "leak", s.Variant.Name == "memory" && s.Fill == FirstFill, kind == "half suppressed" && !isStock,
					})
				}
			} else if kind == "lost" {
				signs++
			}
			return r
		})
		reported := v.Outcome == Crash && v.Err == nil
		for _, c := range crashing {
			culprit := c.culprit
			isKept := func(k Keep) bool { return k.Reason != NeedsEarlier && bytes.Equal(k.Inputs(input)[0], culprit) }
			if !slices.ContainsFunc(v.Kept, isKept) && (!reported || !bytes.Equal(culprit, input)) {
				t.Fatalf("the crash of %q is lost: %+v", culprit, v)
			}
		}
		for i := range runs {
			sameBug := func(k Keep) bool { return k.Reason == NeedsEarlier && k.Run.Signature() == runs[i].Signature() }
			if runs[i].Purpose == Replay && runs[i].ending() == crashed && !runs[i].Match.NewRule && !slices.ContainsFunc(v.Kept, sameBug) {
				t.Fatalf("the crash of replay %d is lost: %+v", i, v)
			}
		}
		stalled := v.Outcome == Timeout || v.Outcome == OutOfMemory
		if v.NewLeak != newLeak || (v.Err == nil && (v.Stall != nil) != (stalled && given.Suspicion != nil)) {
			t.Fatalf("a leak is not saved, or a stall not explained: %+v", v)
		}
		if signs == 0 && (v.Outcome == Crash || v.Kept != nil) {
			t.Fatalf("a crash from nowhere: %+v", v)
		}
		if reported && ((v.Evidence.Reuse != Fresh && !v.Evidence.Duplicate) || !v.Evidence.ofThisInput() || !v.Status.Signaled() || v.Cleared) {
			t.Fatalf("a crash that no fresh process has shown: %+v", v)
		}
	})
	for p := First; p <= Replay; p++ {
		if !crashedIn[p] {
			t.Errorf("no crash was tried for purpose %d", p)
		}
	}
}
