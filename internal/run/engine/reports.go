package engine

import (
	"fmt"

	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// crashPaths tells the crashes that afl-fuzz saves: those that take an edge which no earlier one took, or miss one that all took.
type crashPaths struct{ taken, missed []bool }

func (c *crashPaths) isNew(coverage []byte) (isNew bool) {
	if c.taken == nil {
		c.taken, c.missed, isNew = make([]bool, len(coverage)), make([]bool, len(coverage)), true
	}
	for edge, hits := range coverage {
		seen := &c.missed[edge]
		if hits != 0 {
			seen = &c.taken[edge]
		}
		isNew, *seen = isNew || !*seen, true
	}
	return isNew
}

// keepReport saves what a crash has said, in case it does not repeat for triage.
func (e *Engine) keepReport(r *judge.Run) {
	if e.config.Fuzzer == nil || (r.Report != "" && e.crashPaths.isNew(e.Coverage)) {
		e.saveRawReport(r, e.runner.Input())
	}
}

// saveRawReport leaves the frames without names. A bug's id needs more than the names that a report shows.
func (e *Engine) saveRawReport(r *judge.Run, input []byte) {
	if e.config.Home == "" || r.Report == "" || input == nil {
		return
	}
	if err := saved.Whole(e.config.Home.RawReport(input), []byte(e.Reporter.OfRun(r).Stored())); err != nil {
		e.Spec.WarnOnce(fmt.Sprintf("a crash's report cannot be saved in %s: free some space", e.config.Home))
	}
}
