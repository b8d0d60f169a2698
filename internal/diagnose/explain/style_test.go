package explain

import (
	"testing"

	"github.com/sanshift/sanshift/report"
)

func TestStyleGivesEachStackItsToken(t *testing.T) {
	const text = "READ\n    #0 0x1 in a /src/p/a.c:1\n    #1 0x2 in b (prog+0x2)\n    #2 0x3 in c /src/p/c.c:3\n\nfreed\n    #0 0x4  (prog+0x4)\n\n"
	const want = "READ\n    #0 0x1 in a p/a.c:1\n    #1 0x2 in b (/out/prog+0x2)\n    #2 0x3 in c p/c.c:3\n\nDEDUP_TOKEN: a--b\nfreed\n    #0 0x4  (/out/prog+0x4)\n\n"
	if got := (Style{Program: "prog", Module: "/out/prog", StripPrefix: "/src/", TokenLength: 2}).Apply(text); got != want {
		t.Errorf("got\n%s", got)
	}
	if got := (Style{}).Apply(text); got != text {
		t.Errorf("got\n%s", got)
	}
}

func TestAPlaceIsDescribedAsAsked(t *testing.T) {
	frame := report.Frame{PC: 0x40, Function: "%l", File: "a.c", Line: 7, Column: 2, Module: "prog", Offset: 0x30}
	if got := (Style{}).Describe("%p %F %L %m+%o 100%%", frame); got != "0x40 in %l a.c:7:2 prog+0x30 100%" {
		t.Error(got)
	}
}
