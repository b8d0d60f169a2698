package campaign

import (
	"errors"
	"testing"
)

func TestAnInstanceIsResumedOnlyAFewTimesAndOnlyIfItHadBegun(t *testing.T) {
	for _, c := range []struct {
		fuzzer fakeFuzzer
		runs   int
		want   error
	}{
		{fakeFuzzer{failures: maxRestarts}, maxRestarts + 1, nil},
		{fakeFuzzer{failures: 99}, maxRestarts + 1, errFuzzer},
		{fakeFuzzer{failures: 1, isStuck: true}, 1, errFuzzer},
	} {
		stopped, warnings := make(chan struct{}), 0
		end := startInstances(t.Context(), &c.fuzzer, 1, func() { close(stopped) }, func(string) { warnings++ })
		<-stopped
		if err := end(); !errors.Is(err, c.want) || c.fuzzer.runs != c.runs || warnings != c.runs-1 {
			t.Errorf("got %v after %d runs and %d warnings, want %v after %d", err, c.fuzzer.runs, warnings, c.want, c.runs)
		}
	}
}
