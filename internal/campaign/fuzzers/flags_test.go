package fuzzers

import (
	"strings"
	"testing"
)

func TestLibFuzzerFlags(t *testing.T) {
	const usual = "-timeout=25 -close_fd_mask=3 -print_final_stats=1"
	for _, c := range []struct{ options, args, flags, own, refusal string }{
		{"", "@@", usual, "", ""},
		{"-x words -t 1500+ -G 64", "-timeout=3 --mode=fast", usual + " -dict=words -timeout=2 -max_len=64 -timeout=3 --mode=fast", "--mode=fast", ""},
		{"-t soon", "", "", "", "milliseconds"},
		{"-D", "", "", "", "afl-fuzz's own"},
		{"", "-jobs=2", "", "", "-j"},
		{"", "corpus", "", "", "-i"},
	} {
		flags, own, err := libFuzzerFlags(strings.Fields(c.options), strings.Fields(c.args))
		if strings.Join(flags, " ") != c.flags || strings.Join(own, " ") != c.own || (err != nil) != (c.refusal != "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%+v: got %q, %q, %v", c, flags, own, err)
		}
	}
}
