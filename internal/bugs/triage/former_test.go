package triage

import (
	"testing"

	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/report"
)

// The id of a SEGV in an unknown place stood for many bugs, so it must not keep any of them known.
func TestOnlyASEGVInTheProgramHasAFormerIDWithoutCallers(t *testing.T) {
	inLibc := explain.SourceFrame{Frame: report.Frame{Function: "fclose", Module: "/lib/libc.so.6"}}
	own := explain.SourceFrame{Frame: report.Frame{Function: "parse", File: "/src/p.c", Line: 3}}
	if got := formerRecords("SEGV", []explain.SourceFrame{inLibc, own}); len(got) != 0 {
		t.Errorf("in libc: got %+v", got)
	}
	if got := formerRecords("SEGV", []explain.SourceFrame{own, own}); len(got) != 1 || len(got[0].Frames) != 1 {
		t.Errorf("in the program: got %+v", got)
	}
}
