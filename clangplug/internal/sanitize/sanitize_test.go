package sanitize

import (
	"strings"
	"testing"
)

func TestTheLastFlagCounts(t *testing.T) {
	for line, want := range map[string]string{
		"-fno-sanitize=all -fsanitize=address":                                     "address",
		"-fsanitize=address,shift -fno-sanitize=alignment,leak":                    "address undefined",
		"-fsanitize=address,undefined -fno-sanitize=all":                           "",
		"-fsanitize=address,fuzzer -fno-sanitize=undefined,address":                "coverage",
		"-fsanitize=thread,undefined":                                              "undefined foreign",
		"-fsanitize=thread -fno-sanitize=thread -fsanitize=leak,pointer-compare":   "",
		"-fsanitize-recover":                                                       "recovers",
		"-fsanitize-recover=all -fno-sanitize-recover=shift":                       "recovers",
		"-fsanitize-recover=all -fno-sanitize-recover=address":                     "",
		"-fsanitize-recover=address,shift -fno-sanitize-recover":                   "",
		"-fsanitize-coverage=trace-pc,trace-cmp -fno-sanitize-coverage=trace-cmp":  "coverage",
		"-fsanitize-coverage=trace-cmp -fno-sanitize-coverage=trace-cmp,trace-gep": "",
	} {
		f, got := Flags(strings.Fields(line)), []string{}
		for i, holds := range []bool{f.Has(Address), f.MayCheckUndefined(), f.IsForeign(), f.RecoversFromAddress(), len(f.Coverage()) > 0} {
			if holds {
				got = append(got, []string{"address", "undefined", "foreign", "recovers", "coverage"}[i])
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
