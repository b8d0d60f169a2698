package libfuzzer

import "testing"

func TestOnlyLibFuzzersFlagsCount(t *testing.T) {
	for arg, want := range map[string]bool{"-runs=1": true, "-dict=": true, "-runs": false, "--runs=1": false, "runs=1": false, "-own=1": false, "=": false, "-=": false} {
		if IsFlag(arg) != want {
			t.Errorf("%q: want %v", arg, want)
		}
	}
}
