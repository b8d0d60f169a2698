package afl

import (
	"fmt"
	"os"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/run/runner"
)

const (
	// afl-fuzz gives the target that is named by -c both the segment and the mark.
	cmplogVariable = "__AFL_CMPLOG_SHM_ID"
	cmplogMark     = "___AFL_EINS_ZWEI_POLIZEI___"
)

// IsCmpLog reports whether the fuzzer runs this process as its CmpLog binary.
func IsCmpLog() bool { return os.Getenv(cmplogMark) != "" }

// comparisonLayout is the shape of a CmpLog map: a header for each place, then its slots, then any tables.
type comparisonLayout struct {
	abi.Comparisons
	// tables is how many bytes each place has in those. The fuzzer does without their content.
	tables int
}

// comparisonLayouts are those of AFL++ up to 4.10, of 4.20 and 4.21, of 4.22 to 5.02, and of its source since.
var comparisonLayouts = []comparisonLayout{
	{Comparisons: abi.Comparisons{HeaderSize: 8, NumbersSize: 32, SecondNumber: 8, BytesSize: 64, SecondBytes: 32, FirstLength: 31, SecondLength: 63}},
	{Comparisons: abi.Comparisons{HeaderSize: 2, NumbersSize: 42, SecondNumber: 8, BytesSize: 66, SecondBytes: 33, FirstLength: 32, SecondLength: 65}},
	{Comparisons: abi.Comparisons{HeaderSize: 2, NumbersSize: 72, SecondNumber: 32, BytesSize: 72, SecondBytes: 32, FirstLength: 64, SecondLength: 65}},
	{abi.Comparisons{HeaderSize: 2, NumbersSize: 72, SecondNumber: 32, BytesSize: 72, SecondBytes: 32, FirstLength: 64, SecondLength: 65, NumbersOccurrence: 64, BytesOccurrence: 67}, 6},
}

func (l comparisonLayout) size() int {
	return abi.ComparisonSites * (int(l.HeaderSize+abi.ComparisonSlots*l.NumbersSize) + l.tables)
}

// layoutOf knows a map by its size. One that has grown by less than a byte for each slot has kept
// its slots, and is taken for the newest with more tables.
func layoutOf(size int) (layout comparisonLayout, warning string, err error) {
	for _, layout = range comparisonLayouts {
		if size == layout.size() {
			return layout, "", nil
		}
	}
	if more := size - layout.size(); more > 0 && more < abi.ComparisonSites*abi.ComparisonSlots {
		return layout, fmt.Sprintf("this AFL++ has a CmpLog map that is %d bytes larger than the newest known, and is taken to begin like it: if CmpLog finds nothing, update sanshift", more), nil
	}
	return comparisonLayout{}, "", fmt.Errorf("this AFL++ has a CmpLog map of unknown layout (%d bytes), so the bundle cannot log comparisons: give -c a CmpLog binary that AFL++ compiled, or give -c -", size)
}

// comparisonMap finds the fuzzer's. In a campaign that we run, nobody has asked for CmpLog, so the fuzzer goes on without it.
func comparisonMap(warn func(string)) (comparisonLayout, error) {
	id, size, err := segment(cmplogVariable)
	if err != nil {
		return comparisonLayout{}, err
	}
	layout, warning, err := layoutOf(size)
	if err != nil && os.Getenv(runner.CountVariable) != "" {
		warning, err = err.Error(), nil
	}
	if warning != "" {
		warn(warning)
	}
	layout.ID = int32(id)
	return layout, err
}
