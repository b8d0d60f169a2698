package afl

import (
	"testing"

	"github.com/sanshift/sanshift/internal/abi"
)

func TestEachCauseOfUnsteadinessIsNamed(t *testing.T) {
	for _, c := range []struct {
		used  abi.Unsteady
		loops bool
		want  string
	}{
		{0, false, ""},
		{abi.UnsteadyRandom, false, "random numbers"},
		{abi.UnsteadyThreads | abi.UnsteadyClock, false, "background threads or the clock"},
		{0, true, "state that the harness keeps between inputs"},
	} {
		if got := causesOfUnsteadiness(c.used, c.loops); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
