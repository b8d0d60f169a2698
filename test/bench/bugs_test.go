package main

import (
	"math"
	"slices"
	"testing"
)

func TestAMissCountsAgainstUs(t *testing.T) {
	miss := math.Inf(1)
	for _, c := range []struct {
		times   race
		ratio   float64
		isKnown bool
	}{
		{race{{4, 6, miss}, {1, 2, 3}}, 3, true},
		{race{{1, miss, miss}, {1, 2, 3}}, 5, true},
		{race{{1, 2, 3}, {1, miss, miss}}, 0, true},
		{race{{1, miss}, {2, miss}}, 0, false},
	} {
		if ratio, isKnown := c.times.sooner(10); ratio != c.ratio || isKnown != c.isKnown {
			t.Errorf("%v gives %v, %v", c.times, ratio, isKnown)
		}
	}
	// Two of the 252 ways to share out ten ranks are as far apart.
	if p := chance([]float64{1, 2, 3, 4, 5}, []float64{6, 7, 8, 9, miss}); math.Abs(p-2.0/252) > 1e-9 {
		t.Errorf("p is %v", p)
	}
}

func TestABugThatASanEverShowsIsNotOnlyOurs(t *testing.T) {
	r := newBugRecord(2, 10)
	r.note(bug{"AFL++", "p", "both", false}, peerSide, 1, 3)
	r.note(bug{"libFuzzer", "p", "both", true}, ourSide, 0, 1)
	r.note(bug{"libFuzzer", "p", "field", true}, ourSide, 0, 1)
	if listed := r.bugsUnder("libFuzzer", true); len(listed) != 1 || listed[0].name != "field" {
		t.Errorf("only ours are %v", listed)
	}
	if counts := r.foundBy("AFL++", peerSide, 3); !slices.Equal(counts, []float64{0, 1}) {
		t.Errorf("the trials have found %v", counts)
	}
}

func TestABugIsNamedByTheProgramsInnermostFunction(t *testing.T) {
	const stack = `
    #0 0x51 in __asan_memcpy (/b/target+0x51)
    #1 0x52 in std::copy<char*>(char*, char*) /usr/include/c++/12/bits/stl_algobase.h:4:2
    #2 0x53 in Wave::read(char const*, int) /b/p.asan/source/src/wave.cpp:10:3
    #3 0x54 in parse /b/p.asan/source/parse.c:20:3
`
	for report, name := range map[string]string{
		"==1==ERROR: AddressSanitizer: heap-buffer-overflow on address" + stack: "Wave::read",
		"==1==ERROR: AddressSanitizer: stack-overflow on address" + stack:       "stack-overflow",
		"==1==ERROR: AddressSanitizer: out-of-memory" + stack:                   "",
		"==1== ERROR: libFuzzer: timeout after 5 seconds" + stack:               "",
	} {
		if got := bugIn([]byte(report)); got != name {
			t.Errorf("%q, and not %q, for %s", got, name, report)
		}
	}
}
