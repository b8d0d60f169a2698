package judge

import "slices"

// LeakMatch is the result of comparing a run's leaks with the user's suppressions and, under SANSHIFT_LEAKS=once, with
// the leaks seen before. A match becomes a rule, by which our runtime ignores such blocks from then on.
type LeakMatch struct {
	// NewRule is set if the runtime has been given a rule that it did not have during this run.
	NewRule bool
	// AllIgnorable is set if each leak is suppressed, or counts only once.
	AllIgnorable bool
	// FirstSeen is set if a leak that counts only once has not been seen before.
	FirstSeen bool
}

// needsRepeat is true if the runtime would now judge the same input differently. A stock sanitizer takes no rules.
func (r *Run) needsRepeat() bool { return r.Match.NewRule && r.Variant.Stock == nil }

// leaksAreIgnored is true of a run whose only findings are leaks that do not count. If our runtime
// reports a leak although it has the rule, or has no room for one, the leak stands.
func (r *Run) leaksAreIgnored() bool {
	return r.Match.AllIgnorable && (r.Variant.Stock != nil || r.Match.NewRule)
}

// run takes a step, and repeats it for as long as its leaks give new rules.
func (h *evaluation) run(s Step) *Run {
	r := h.runOnce(s)
	for s.WithNewRules = true; r.needsRepeat(); {
		r = h.runOnce(s)
	}
	return r
}

// leakIsSuperseded is true of a leak of which a later run tells more.
func (h *evaluation) leakIsSuperseded(at int) bool {
	r := &h.runs[at]
	if r.needsRepeat() && at+1 < h.used {
		repeat := &h.runs[at+1]
		return repeat.Leak || repeat.ending() == crashed
	}
	// A reused child records no stacks, so only its confirmation can be matched.
	return r.Leak && r.Report == "" && r.Purpose != Replay && slices.ContainsFunc(h.runs[at+1:h.used], func(later Run) bool {
		return later.WithNewRules || later.leaksAreIgnored()
	})
}
