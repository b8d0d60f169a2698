package test

import (
	"path/filepath"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
)

// version1.bundle is examples/demo/greet.c as the first release of the bundle
// format and the control block built it, less its parent and all but two variants.
func TestABundleOfTheFirstFormatStillRuns(t *testing.T) {
	t.Parallel()
	old := filepath.Join(testdata, "version1.bundle")
	s := serve(t, withFile(old), "sample_every=2")
	for range 4 {
		s.want("NAME=Ada\n", forksrv.OK)
	}
	if r := s.want("NAME=Ada Lovelace\n", forksrv.Crash).Report(); r.Bug != "heap-buffer-overflow" || r.Stack[0].Function != "main" {
		t.Error(r.Text)
	}
	if stats := s.Stats(); stats.Rewound != 4 || stats.Accesses == 0 {
		t.Errorf("got %+v", stats)
	}

	dir := t.TempDir()
	write(t, dir, "crashes/a", "NAME=Ada Lovelace\n")
	succeed(t, dir, "sanshift", "triage", old, "crashes", "-o", "bugs", "--", "@@")
	if bugs := listedBugs(t, dir, "bugs"); len(bugs) != 1 {
		t.Errorf("got %+v", bugs)
	}
	wantRefusal(t, run(t, dir, "sanshift", "cover", old, "-i", "crashes"), "build it again")
}
