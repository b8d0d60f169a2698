package engine

import "testing"

func TestACrashsPathIsNewAsItIsToAFL(t *testing.T) {
	var paths crashPaths
	for _, c := range []struct {
		coverage string
		isNew    bool
	}{{"\x01\x01\x00", true}, {"\x09\x01\x00", false}, {"\x01\x01\x01", true}, {"\x00\x01\x01", true}, {"\x00\x01\x00", false}} {
		if got := paths.isNew([]byte(c.coverage)); got != c.isNew {
			t.Errorf("%q: got %v", c.coverage, got)
		}
	}
}
