package afl

import (
	"strings"

	"github.com/sanshift/sanshift/internal/abi"
)

// causesOfUnsteadiness names what the runtime has seen that could make one input take different paths. It may be empty.
func causesOfUnsteadiness(used abi.Unsteady, loops bool) string {
	var causes []string
	for _, c := range []struct {
		isSeen bool
		name   string
	}{
		{used&abi.UnsteadyThreads != 0, "background threads"},
		{used&abi.UnsteadyRandom != 0, "random numbers"},
		{used&abi.UnsteadyClock != 0, "the clock"},
		{loops, "state that the harness keeps between inputs"},
	} {
		if c.isSeen {
			causes = append(causes, c.name)
		}
	}
	return strings.Join(causes, " or ")
}
