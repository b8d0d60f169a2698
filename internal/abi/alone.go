package abi

// ReporterName is the name by which a checked program starts its copy of sanshift-cc, to have its reports written.
const ReporterName = "sanshift-report"

// Reply begins the reporter's answer. The program has sent a RawFinding and the Questions; then a LeakList, for a leak or
// after AskProfile; and then the LeakRules, for a leak. The Questions and those rules follow the Reply, then the text, and
// then the used part of the Echo.
type Reply struct {
	LeakSalt           uint64
	TextSize, EchoSize uint32
	IsForStdout        uint64
}
