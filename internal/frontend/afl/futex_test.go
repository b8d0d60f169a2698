package afl

import "testing"

func TestAFutexIsTakenOnlyWhereNoCounterCanReachIt(t *testing.T) {
	const mapSize, segmentSize = 4096 + 64, 3 * 4096
	for offered, want := range map[string]uint32{"8192": 8192, "12284": 12284, "4160": 0, "8193": 0, "12288": 0, "-4": 0, "": 0, "/name": 0} {
		if got := futexOffset(offered, mapSize, segmentSize); got != want {
			t.Errorf("%q: got %d", offered, got)
		}
	}
}
