package fuzzers

import "testing"

func TestOnlyAPoorStabilityIsRemarkedOn(t *testing.T) {
	for _, c := range []struct{ figure, causes, want string }{
		{"100.00%", "the clock", ""},
		{"95.00%", "the clock", ""},
		{"", "the clock", ""},
		{"94.99%", "the clock", "  stability 94%, likely because of the clock"},
		{"7.20%", "", "  stability 7%, likely because of something other than the input, such as addresses, the pid or uninitialised memory"},
	} {
		if got := remarkOnStability(c.figure, c.causes); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
