package judge

import (
	"slices"

	"github.com/sanshift/sanshift/internal/bundle/traits"
)

// consult runs an input that a store found clean. Only an oracle's report is a verdict: if an oracle hangs, runs out of
// memory or dies, that says nothing of the program.
func (h *evaluation) consult(oracles []*traits.Variant) {
	for _, oracle := range oracles {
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

// refuted is true of a crash that is no finding: a leak that a later run supersedes, a request
// that only our own limit made fatal, or a suspicion of bytes that were written after all.
func (h *evaluation) refuted(at int) bool {
	r := &h.runs[at]
	return h.leakIsSuperseded(at) || h.isOurRefusal(r) || slices.ContainsFunc(h.runs[at+1:h.used], func(later Run) bool {
		return later.Variant == r.Variant && r.Fill == FirstFill && later.Fill == Review && later.Clean()
	})
}
