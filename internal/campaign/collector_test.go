package campaign

import (
	"testing"
	"time"

	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

func TestOnlyAFreshFileOfAFLIsWaitedFor(t *testing.T) {
	for _, c := range []struct {
		path  string
		age   time.Duration
		waits bool
	}{
		{"crashes/id:000000,sig:06", 0, true},
		{"crashes/id:000000,sig:06", time.Hour, false},
		{"crashes/crash-da39a3ee5e6b4b0d3255bfef95601890afd80709", 0, false},
	} {
		a := workdir.Artifact{File: corpus.File{Path: c.path, Modified: time.Now().Add(-c.age).UnixNano()}}
		if got := mayBeGrowing(a, time.Minute); got != c.waits {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
