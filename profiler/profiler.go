// Package profiler describes what a workload costs, and chooses the store, reset and heap class for it. A [Policy] is a pure
// function of the samples so far.
//
// By default every 1,000th input ends a sample. It also runs in a variant that counts accesses, so that no other variant has
// to.
//
// [Threshold] is FuZZan's policy: the tree below 1,000 accesses, and otherwise the shadow. After two recent switches, the next
// takes samples of 1,000 inputs that agree.
//
// [Measured] times one input under the present choice and under a challenger, and switches after three wins of 10% in a row. A
// win by half counts twice. Such trials get 0.3% of the time, and only challengers that could win get one. A fourfold change in
// the time per input brings the next sample forward.
//
// Both choose the smallest heap class that fits. Unless the user sets one, neither is offered a token store, since those find
// less.
package profiler

import (
	"github.com/shirou/gopsutil/v3/process"

	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/metadata"
)

// Store is where a variant records which bytes may be touched.
type Store string

// The stores.
const (
	RBTree    Store = "rbtree"
	MinShadow Store = "minshadow"
	Token     Store = "token"
	TokenLite Store = "token-lite"
	ASan      Store = "asan"
)

// defaultStore takes the inputs that are too heavy for a store that pays for each access.
var defaultStore = Store(variants.Default.Name)

func (s Store) paysPerAccess() bool {
	v := variants.Named(s)
	return v != nil && v.Lookups != 0
}

// Reset is how the next input gets a fresh process.
type Reset string

// The resets.
const (
	Fork   Reset = "fork"
	Rewind Reset = "rewind"
)

// Choice is how inputs are run.
type Choice struct {
	Store   Store `json:"store"`
	Reset   Reset `json:"reset"`
	HeapGiB int   `json:"heap_gib"`
}

func (c Choice) name() string { return string(c.Store) + " with " + string(c.Reset) }

// Sample describes the executions since the sample before.
type Sample struct {
	Choice // under which they ran
	// Counters are those of the last of them.
	metadata.Counters
	Executions uint64 `json:"executions"`
	// Rewound counts those that needed no new process.
	Rewound uint64 `json:"rewound"`
	// OverBudget counts those that were too heavy for the tree, and ran again.
	OverBudget uint64 `json:"over_budget"`
	// ExecNs is their mean time.
	ExecNs   uint64 `json:"exec_ns"`
	RSSBytes uint64 `json:"rss_bytes"`
	// HeapBytes is the most heap that one of them needed. Small amounts read as 0.
	HeapBytes uint64 `json:"heap_bytes"`
	// Trial is the result of the trial that the last decision asked for.
	Trial *Trial `json:"trial,omitempty"`
}

// Trial is one input timed under the choice in use and under a challenger.
type Trial struct {
	Challenger   Choice `json:"challenger"`
	ChallengerNs uint64 `json:"challenger_ns"`
	IncumbentNs  uint64 `json:"incumbent_ns"`
	// CostNs is the time that the whole trial took from the campaign.
	CostNs uint64 `json:"cost_ns"`
}

// Options are what a policy may choose from. A pinned setting has one value.
type Options struct {
	Stores []Store
	Resets []Reset
}

// Decision is a policy's answer.
type Decision struct {
	Choice
	// Reason says why the choice differs from the last sample's.
	Reason string
	// Try asks for a trial with the next sample.
	Try *Choice
}

// Policy decides how the next inputs run, from the recent samples, oldest first.
// There is always at least one.
type Policy func(samples []Sample, options Options) Decision

// RSS is the resident memory of a process, or 0 if it is gone.
func RSS(pid int) uint64 {
	memory, err := (&process.Process{Pid: int32(pid)}).MemoryInfo()
	if err != nil {
		return 0
	}
	return memory.RSS
}
