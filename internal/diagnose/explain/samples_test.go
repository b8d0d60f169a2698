package explain

import (
	"strings"
	"testing"

	"github.com/sanshift/sanshift/report"
)

func TestSharedCalls(t *testing.T) {
	// A sample that begins with "..." is a deep one.
	for samples, want := range map[string]string{
		"main loop a, main loop b c":                       "main loop",
		"main loop a get, main loop b get":                 "main loop",
		"main wait":                                        "main wait",
		"main f f f leaf, main f f":                        "main f",
		"main a b a b, main a b a":                         "main a",
		"main a b a b loop x, main a b a b loop y":         "main a b loop",
		"main loop a, fibre, main loop b":                  "main loop",
		"... b a b a leaf, ... a b a b, main a b a":        "a",
		"... f f f loop x, ... f f f loop, ... f f f loop": "f loop",
	} {
		var all []sampledStack
		for text := range strings.SplitSeq(samples, ", ") {
			text, deep := strings.CutPrefix(text, "...")
			s := sampledStack{deep: deep}
			for function := range strings.FieldsSeq(text) {
				s.calls = append(s.calls, call{function: function})
			}
			all = append(all, s)
		}
		var got []string
		for _, c := range sharedCalls(all) {
			got = append(got, c.function)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", samples, got, want)
		}
	}
}

func TestTheHeaviestOfCloseUsesIsAlwaysTheSame(t *testing.T) {
	use := func(bytes, offset uint64) HeapUse {
		return HeapUse{Bytes: bytes, Stack: []report.Frame{{Offset: offset}}}
	}
	for _, uses := range [][]HeapUse{{use(1000, 2), use(999, 3), use(500, 1)}, {use(1000, 3), use(999, 2), use(500, 1)}} {
		if got := heaviest(uses); len(got) != 3 || got[0].Stack[0].Offset != 2 {
			t.Errorf("%v: got %v", uses, got)
		}
	}
}
