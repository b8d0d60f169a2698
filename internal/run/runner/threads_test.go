package runner

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"
)

func TestCulprit(t *testing.T) {
	futex := func(operation int) wait {
		return waitIn(fmt.Sprintf("%d 0x1000 %#x 0x2 0x0", unix.SYS_FUTEX, operation))
	}
	join, condition, lock, read := futex(0x109), futex(0x189), futex(0x80), waitIn("0 0x3 0x1000 0x1")
	for name, c := range map[string]struct {
		threads []thread
		id      int
		asleep  bool
	}{
		"none":                      {nil, 0, false},
		"the oldest of the busy":    {[]thread{{1, 0, lock}, {2, 0.1, read}, {3, 0.8, read}, {4, 1, read}}, 3, false},
		"the first of a deadlock":   {[]thread{{1, 0, join}, {2, 0.1, read}, {3, 0, lock}, {4, 0, lock}}, 3, true},
		"a reader among idle ones":  {[]thread{{1, 0, condition}, {2, 0, read}, {3, 0, condition}}, 2, true},
		"the one that is waited on": {[]thread{{1, 0, join}, {2, 0, condition}}, 2, true},
		"calls that are not shown":  {[]thread{{1, 0, waitIn("")}, {2, 0, waitIn("")}}, 1, true},
	} {
		if id, asleep := culprit(c.threads); id != c.id || asleep != c.asleep {
			t.Errorf("%s: got thread %d, asleep: %v", name, id, asleep)
		}
	}
}
