package engine

import (
	"strings"
	"testing"
)

func TestLibFuzzerLimits(t *testing.T) {
	for _, c := range []struct {
		flags                  string
		own, resident, request int
	}{
		{"", 2560, 2048, 2048},
		{"-max_len=9", 100, 100, 100},
		{"-rss_limit_mb=4096", 2560, 4096, 4096},
		{"-malloc_limit_mb=10", 0, 2048, 10},
		{"-rss_limit_mb=0", 2560, 0, 0},
	} {
		if resident, request := libFuzzerLimits(strings.Fields(c.flags), c.own); resident != c.resident || request != uint64(c.request)<<20 {
			t.Errorf("%+v: got %d MiB and %d bytes", c, resident, request)
		}
	}
}
