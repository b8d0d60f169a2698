package fuzzers

import (
	"slices"
	"strings"
	"testing"
)

func TestAFLIsBoundOnlyWhereThatIsSafe(t *testing.T) {
	all := []int{0, 1, 2, 3}
	for name, c := range map[string]struct {
		machine   machine
		instances int
		isChosen  bool
		want      string
	}{
		"a whole machine":               {machine{all, 4, true}, 2, false, "AFL_TRY_AFFINITY=1"},
		"a container":                   {machine{all, 4, false}, 2, false, "AFL_NO_AFFINITY=1"},
		"some of the cores":             {machine{[]int{1, 2, 3}, 4, true}, 2, false, "AFL_NO_AFFINITY=1"},
		"a core for each instance":      {machine{[]int{2, 7}, 8, false}, 2, false, "-b 7"},
		"more instances, evenly":        {machine{[]int{5}, 8, true}, 2, false, "-b 5"},
		"the user's -b, or NO_AFFINITY": {machine{all, 4, true}, 4, true, ""},
	} {
		b := c.machine.binding(1, c.instances, c.isChosen)
		if got := strings.Join(slices.Concat(b.options, b.variables), " "); got != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
