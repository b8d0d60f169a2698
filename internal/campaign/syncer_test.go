package campaign

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sanshift/sanshift/internal/share/bucket"
)

func TestOnlyALastingRefusalEndsAWorker(t *testing.T) {
	outage, no := errors.New("no route"), bucket.ErrRefused
	// There is one answer a minute, and the worker bears with two.
	for _, c := range []struct {
		answers []error
		endsAt  int
	}{
		{[]error{no, no, no}, 2},
		{[]error{outage, outage, outage, outage}, -1},
		{[]error{no, no, nil, no, no}, -1},
		{[]error{no, outage, outage, no}, 3},
	} {
		p, now := patience{limit: 2 * time.Minute}, time.Now()
		endsAt := slices.IndexFunc(c.answers, func(err error) bool {
			now = now.Add(time.Minute)
			return p.isOver(err, now)
		})
		if endsAt != c.endsAt {
			t.Errorf("%v: it ends at %d, want %d", c.answers, endsAt, c.endsAt)
		}
	}
}
