package engine

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/minshadow"
	"github.com/sanshift/sanshift/profiler"
)

// maxLosses is how often a run may be killed by someone else before we take
// SIGKILL for the program's own doing.
const maxLosses = 3

func keyFor(c profiler.Choice) laneKey {
	key := laneKey{string(c.Store), c.HeapGiB, c.Reset == profiler.Rewind}
	if !hasHeapClasses(key.variant) {
		key.heapGiB = 0
	}
	return key
}

func hasHeapClasses(variant string) bool { return !isStock(variant) && !isToken(variant) }

func isToken(variant string) bool {
	return variant == string(profiler.Token) || variant == string(profiler.TokenLite)
}

// with is the lane of the present choice, for another variant.
func (e *Engine) with(variant string, reuse bool) laneKey {
	key := keyFor(profiler.Choice{Store: profiler.Store(variant), HeapGiB: e.choice.HeapGiB})
	key.reuse = reuse
	return key
}

// firstLane is where every input runs first.
func (e *Engine) firstLane() laneKey {
	if e.gated() {
		return e.with("plain", e.choice.Reset == profiler.Rewind)
	}
	return keyFor(e.choice)
}

// process takes an input from its first run, which may have happened already,
// to its result. Whatever else runs, the map ends as one run leaves it.
func (e *Engine) process(first *attempt) (Result, error) {
	if first == nil {
		e.beginFirstRuns()
		a, err := e.attempt(e.firstLane(), theirs, e.gate)
		if err != nil {
			return Result{}, err
		}
		first = &a
	}
	e.countFirstRuns()
	result, err := e.resolve(*first)
	if err != nil {
		return Result{}, err
	}
	e.count(result, first.took)
	if result.Finding != nil && e.Log && e.Explain {
		e.log(result.Finding)
	}
	if err := e.profile(result); err != nil {
		return Result{}, err
	}
	e.beginFirstRuns()
	return result, nil
}

func (e *Engine) resolve(a attempt) (Result, error) {
	a, err := e.complete(a, theirs, e.gate)
	if err != nil {
		return Result{}, err
	}
	passed, pattern := a.passed, a.pattern
	suspected := false
	if e.gated() && a.lane.variant != string(profiler.ASan) {
		if a.timedOut || (a.clean() && passed == control.AnswerSeen) {
			e.unchecked++
			return e.resultOf(a), nil
		}
		suspected = !a.clean() && a.verdict != control.CauseOutOfMemory
		// A crash would end a rewinding worker, and need a fresh fork after all.
		checking := keyFor(e.choice)
		checking.reuse = checking.reuse && !suspected
		if a, err = e.secondRun(checking); err != nil {
			return Result{}, err
		}
	}

	// State left by other inputs, or a token matched by chance, must not make a finding.
	if !a.clean() && !a.timedOut && (a.lane.reuse || isToken(a.lane.variant)) {
		suspected = suspected || a.verdict != control.CauseOutOfMemory
		fresh := laneKey{a.lane.variant, a.lane.heapGiB, false}
		if isToken(fresh.variant) {
			fresh = e.with(string(profiler.MinShadow), false)
		}
		if a, err = e.secondRun(fresh); err != nil {
			return Result{}, err
		}
	}
	result := e.resultOf(a)
	if suspected && result.Outcome != Crash {
		e.saveApart("crashed, but not again in a fresh process")
	}
	if result.Outcome == OK && passed != control.AnswerSeen {
		if result, err = e.consultOracles(result); err != nil {
			return Result{}, err
		}
		if result.Outcome == OK && passed == control.AnswerNew {
			e.block.MarkSeen(e.gate, pattern, e.Coverage)
		}
	}
	if passed == control.AnswerAudit {
		e.totals.Audited++
		e.totals.AuditFindings += uint64(flag(result.Outcome == Crash))
	}
	return result, nil
}

func (e *Engine) secondRun(key laneKey) (attempt, error) {
	a, err := e.attempt(key, ours, control.GateOff)
	if err != nil {
		return a, err
	}
	return e.complete(a, ours, control.GateOff)
}

// complete runs the input again for as long as a run ends for a reason that is
// not the program's: too small a heap, too slow a store, or a kill from outside.
func (e *Engine) complete(a attempt, c clock, gate control.Gate) (_ attempt, err error) {
	for losses := 0; err == nil; {
		key := a.lane.laneKey
		switch {
		case a.verdict == control.CauseFailure:
			return a, e.failure(key.variant)
		case a.verdict == control.CauseOverBudget:
			e.interval.OverBudget++
			key.variant = string(profiler.MinShadow)
		case a.verdict == control.CauseHeapFull:
			// The clock stays: an input that fills a gigabyte is often a hang, and must cost no more than any other.
			if key = largerHeap(key); !e.Bundle.Has(key.variant) {
				a.verdict = control.CauseOutOfMemory
				return a, nil
			}
			e.interval.HeapBytes = max(e.interval.HeapBytes, uint64(key.heapGiB)<<30)
		case a.lost && losses < maxLosses:
			losses++
		default:
			return a, nil
		}
		a, err = e.attempt(key, c, gate)
	}
	return a, err
}

func largerHeap(key laneKey) laneKey {
	classes := minshadow.HeapClasses()
	if at := slices.Index(classes, key.heapGiB); at >= 0 && at+1 < len(classes) {
		return laneKey{key.variant, classes[at+1], key.reuse}
	}
	return laneKey{variant: string(profiler.ASan)}
}

func (e *Engine) resultOf(a attempt) Result {
	switch {
	case a.verdict == control.CauseOutOfMemory:
		return Result{Outcome: OutOfMemory, Status: 1 << 8}
	case a.verdict == control.CauseFinding:
		return Result{Outcome: Crash, Status: unix.WaitStatus(unix.SIGABRT), Finding: e.finding(a.lane)}
	case a.timedOut:
		return Result{Outcome: Timeout, Status: a.status}
	case a.status.Signaled():
		return Result{Outcome: Crash, Status: a.status}
	default:
		return Result{Status: a.status}
	}
}

// consultOracles runs an input that our own store found clean. Only an oracle's
// report counts: its slowness, appetite or crash is no news about the program.
func (e *Engine) consultOracles(clean Result) (Result, error) {
	if e.oracles == nil {
		return clean, nil
	}
	copy(e.savedMap, e.Coverage)
	defer copy(e.Coverage, e.savedMap)
	for _, oracle := range e.oracles {
		a, err := e.secondRun(laneKey{variant: oracle})
		if err != nil {
			return Result{}, err
		}
		if a.verdict == control.CauseFinding && isOracleReport(e.printedText()) {
			return e.resultOf(a), nil
		}
	}
	return clean, nil
}
