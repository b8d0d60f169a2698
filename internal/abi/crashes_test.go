package abi

import (
	"slices"
	"testing"
)

func TestCrashesKeepWhatSomeAndWhatAllHaveTaken(t *testing.T) {
	c := new(KnownCrashes)
	c.Learn(7, []byte{1, 9, 0, 0})
	c.Learn(8, []byte{3, 0, 1, 0})
	c.Learn(8, []byte{1, 1, 1, 0})
	if want := []byte{InSomeCrash | InEveryCrash, InSomeCrash, InSomeCrash, 0}; !slices.Equal(c.Edges[:4], want) || c.Common != 1 || c.Sites[7] != 7 {
		t.Errorf("got %v, with %d in common", c.Edges[:4], c.Common)
	}
}
