package judge

import "slices"

// consultOracles runs an input that a store found clean. Only an oracle's report
// is a verdict: its slowness, appetite or death is no news about the program.
func (h *evaluation) consultOracles() {
	for _, oracle := range h.Oracles {
		r := h.complete(Consult, Setup{Variant: oracle})
		if r.ending() == crashed && oracle.Stock.Fills {
			h.complete(Consult, Setup{Variant: oracle, Fill: Survey})
			r = h.complete(Consult, Setup{Variant: oracle, Fill: Review})
			if r.reports() && !h.complete(Consult, Setup{Variant: oracle, Fill: SecondReview}).reports() {
				continue
			}
		}
		if r.reports() {
			h.conclude(r)
			return
		}
	}
}

// refuted is true of a crash that a later run has shown to be no finding: a suspicion
// of bytes that were written after all, or a leak that is suppressed or saved already.
func (h *evaluation) refuted(at int) bool {
	r := &h.runs[at]
	return slices.ContainsFunc(h.runs[at+1:h.used], func(later Run) bool {
		return (r.Leak && r.Report == "" && r.Purpose != Replay && later.Spared) ||
			(later.Variant == r.Variant && r.Fill == FirstFill && later.Fill == Review && later.Clean())
	})
}
