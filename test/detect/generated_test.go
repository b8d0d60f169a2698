package detect

import (
	"testing"

	"github.com/sanshift/sanshift/test/generated"
	"github.com/sanshift/sanshift/test/kit"
)

func TestGeneratedProgramsAgreeWithStockASan(t *testing.T) {
	t.Parallel()
	programs := 30
	if kit.Thorough {
		programs = 120
	}
	result, err := generated.Compare(t.Context(), generated.Options{Seed: 1, Programs: programs, Keep: t.TempDir()})
	kit.Check(t, err)
	t.Log("\n", result)
	if len(result.Differences) > 0 {
		t.Error("to repeat one: go run ./test/generated/compare -programs 1 -seed SEED")
	}
	// Agreeing in silence would prove nothing.
	if result.Caught[[2]string{"stock", generated.InRedzone}] < result.Planted[generated.InRedzone]*2/3 {
		t.Error("stock ASan catches too few of the planted bugs")
	}
	for _, kind := range generated.Overruns {
		if planted := result.Planted[kind]; planted == 0 || result.Caught[[2]string{"stock", kind}] > planted/2 {
			t.Errorf("too few of the programs have a %s that stock ASan misses", kind)
		}
	}
}
