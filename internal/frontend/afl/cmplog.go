package afl

import (
	"errors"
	"os"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/control"
)

const (
	// afl-fuzz gives the target that is named by -c both the segment and the mark.
	cmplogVariable = "__AFL_CMPLOG_SHM_ID"
	cmplogMark     = "___AFL_EINS_ZWEI_POLIZEI___"
)

// IsCmpLog reports whether the fuzzer runs this process as its CmpLog binary.
func IsCmpLog() bool { return os.Getenv(cmplogMark) != "" }

// comparisonLayouts are those of AFL++ up to 4.10, of 4.20 and 4.21, and of 4.22 on.
var comparisonLayouts = []control.Comparisons{
	{HeaderSize: 8, NumbersSize: 32, SecondNumber: 8, BytesSize: 64, SecondBytes: 32, FirstLength: 31, SecondLength: 63},
	{HeaderSize: 2, NumbersSize: 42, SecondNumber: 8, BytesSize: 66, SecondBytes: 33, FirstLength: 32, SecondLength: 65},
	{HeaderSize: 2, NumbersSize: 72, SecondNumber: 32, BytesSize: 72, SecondBytes: 32, FirstLength: 64, SecondLength: 65},
}

// comparisonMap knows the layout of the fuzzer's CmpLog map by its size.
func comparisonMap() (control.Comparisons, error) {
	id, size, err := segment(cmplogVariable)
	if err != nil {
		return control.Comparisons{}, err
	}
	for _, layout := range comparisonLayouts {
		if size == control.ComparisonPlaces*int(layout.HeaderSize+control.ComparisonSlots*layout.NumbersSize) {
			layout.ID = int32(id)
			return layout, nil
		}
	}
	return control.Comparisons{}, errors.New("this AFL++ has a CmpLog map of unknown layout: give -c a CmpLog binary that it compiled, or leave -c out")
}

// hasForeignCmpLog reports whether the fuzzer may be running a CmpLog binary that is no bundle.
func hasForeignCmpLog() bool {
	path := fuzzerOption("-c")
	switch path {
	case "": // not every release shows the segment to its main target
		return os.Getenv(cmplogVariable) != ""
	case "0", "-": // the target itself, and none
		return false
	}
	b, err := bundle.Open(path, path)
	if err != nil {
		return true
	}
	defer b.Close()
	return false
}
