package profiler

import "github.com/sanshift/sanshift/metadata"

// Stats is one line of the trace: totals so far, and the last sample.
type Stats struct {
	Version int `json:"version"`
	// Executions counts inputs, however often each had to run.
	Executions uint64 `json:"executions"`
	// Checked counts those that no gate kept from the store.
	Checked uint64 `json:"checked"`
	// Rewound counts those after which the child was used again.
	Rewound uint64 `json:"rewound"`
	// Choice is the one in use from now on.
	Choice
	metadata.Counters
	RSSBytes    uint64 `json:"rss_bytes"`
	ExecNs      uint64 `json:"exec_ns"`
	Crashes     uint64 `json:"crashes"`
	Timeouts    uint64 `json:"timeouts"`
	OutOfMemory uint64 `json:"out_of_memory"`
	// PageFaults leaves out those of second runs.
	PageFaults uint64 `json:"page_faults"`
	// Unrepeated counts the inputs that were saved because their crash did not repeat, or could not be told to the fuzzer.
	Unrepeated uint64 `json:"unrepeated"`
	// Audited counts the inputs with a seen pattern that were checked anyway, and
	// AuditFindings the crashes among them, which the gate alone would have missed.
	Audited       uint64 `json:"audited"`
	AuditFindings uint64 `json:"audit_findings"`
	// NotRewound says why a child lately had to end.
	NotRewound string `json:"not_rewound,omitempty"`
	// Pinned is set while the store is the user's choice, and not the policy's.
	Pinned bool `json:"pinned,omitempty"`
	// Reason says why the choice has just changed.
	Reason string `json:"reason,omitempty"`
}
