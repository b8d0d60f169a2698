package profiler

import (
	"fmt"
	"slices"

	"github.com/sanshift/sanshift/minshadow"
)

const (
	// treeAccesses is FuZZan's limit for the tree.
	treeAccesses = 1000
	// forkedSamples is how long a workload that could not be rewound stays forked.
	forkedSamples = 32
	// A sample may be of a single input. It takes so many to show that the store has to change yet again, or that rewinding fails.
	settlingInputs, tellingInputs = 1000, 32
)

// Threshold is FuZZan's policy: the tree below 1,000 accesses, and otherwise the
// shadow with the smallest heap class that fits. It rewinds unless most
// executions cannot be.
func Threshold(samples []Sample, options Options) Decision {
	last := samples[len(samples)-1]
	d := fitHeap(last)
	store, comparison := defaultStore, "at least"
	if last.Accesses < treeAccesses {
		store, comparison = last.Store, "under"
		if at := slices.IndexFunc(options.Stores, Store.paysPerAccess); at >= 0 {
			store = options.Stores[at]
		}
	}
	if store != last.Store && slices.Contains(options.Stores, store) && hasSettled(samples) {
		d.Store, d.Reason = store, fmt.Sprintf("%d accesses per execution is %s %d", last.Accesses, comparison, treeAccesses)
	}

	rewinds := func(s Sample) bool { return s.Reset == Rewind }
	switch {
	case len(options.Resets) == 1:
	case last.Reset == Rewind && mostlyNotRewound(samples):
		d.Reset, d.Reason = Fork, "most executions could not be rewound"
	case len(samples) >= forkedSamples && !slices.ContainsFunc(samples[len(samples)-forkedSamples:], rewinds):
		d.Reset, d.Reason = Rewind, "trying to rewind again"
	}
	return d
}

// hasSettled reports whether the store may change: it has hardly done so lately, or the latest samples agree.
func hasSettled(samples []Sample) bool {
	last := samples[len(samples)-1]
	switches, agreeing, agree := 0, uint64(0), true
	for i, s := range slices.Backward(samples) {
		if agree = agree && (s.Accesses < treeAccesses) == (last.Accesses < treeAccesses); agree {
			agreeing += s.Executions
		}
		if i > 0 && s.Store != samples[i-1].Store {
			switches++
		}
	}
	return switches < 2 || agreeing >= settlingInputs
}

func mostlyNotRewound(samples []Sample) bool {
	var executions, rewound uint64
	for _, s := range slices.Backward(samples) {
		if s.Reset != Rewind || executions >= tellingInputs {
			break
		}
		executions, rewound = executions+s.Executions, rewound+s.Rewound
	}
	return executions >= tellingInputs && rewound*2 < executions
}

// fitHeap keeps the last choice, in the smallest heap class that served it.
func fitHeap(last Sample) Decision {
	d := Decision{Choice: last.Choice}
	if d.HeapGiB = minshadow.ClassFor(last.HeapBytes); d.HeapGiB != last.HeapGiB {
		d.Reason = fmt.Sprintf("the inputs fit the %d GiB heap", d.HeapGiB)
	}
	return d
}
