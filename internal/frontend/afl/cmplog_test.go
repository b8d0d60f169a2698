package afl

import "testing"

func TestACmpLogMapIsKnownByItsSize(t *testing.T) {
	const newest = 151_519_232
	for size, want := range map[int]struct {
		slot, occurrence uint32
		warned           bool
	}{
		67_633_152:       {32, 0, false},
		88_211_456:       {42, 0, false},
		151_126_016:      {72, 0, false},
		newest:           {72, 64, false},
		newest + 4:       {72, 64, true},
		newest + 1<<20:   {72, 64, true},
		newest + 32<<16:  {}, // each slot has grown
		newest - 1<<16:   {},
		88_211_456 + 128: {},
	} {
		layout, warning, err := layoutOf(size)
		if layout.NumbersSize != want.slot || layout.NumbersOccurrence != want.occurrence || (warning != "") != want.warned || (err != nil) != (want.slot == 0) {
			t.Errorf("%d: got %+v, %q, %v", size, layout, warning, err)
		}
	}
}
