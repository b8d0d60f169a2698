package profiler

import (
	"fmt"
	"slices"
)

const (
	// A challenger must take less than this share of the incumbent's time, in
	// each of so many trials in a row. That is the hysteresis.
	winningShare = 0.9
	winsNeeded   = 3
	// Trials may take this share of the time that executions take.
	trialShare = 0.003
	// A workload has drifted when its executions take this many times longer or shorter.
	driftFactor = 4
	// The tree pays some 20 ns for an access, and saves at most a few dozen page faults.
	hopelessTreeAccesses = 10_000
)

// Measured times the same input under the choice in use and under a challenger,
// and moves to one that wins repeatedly. It tries only challengers that could
// win, and no more often than a small share of the time pays for.
func Measured(samples []Sample, options Options) Decision {
	last := samples[len(samples)-1]
	d := fitHeap(last)
	// A trial sees one input, and so would miss the rare ones that run twice.
	if last.Store.paysPerAccess() && last.OverBudget*200 > last.Executions && slices.Contains(options.Stores, defaultStore) {
		d.Store, d.Reason = defaultStore, fmt.Sprintf("%d inputs were too heavy for the tree", last.OverBudget)
		return d
	}

	trials := trialsOnWorkload(samples)
	if wins := winningStreak(trials); wins > 0 && allowed(trials[len(trials)-1].Challenger, options) {
		latest := trials[len(trials)-1]
		if wins < winsNeeded {
			d.Try = &latest.Challenger
			return d
		}
		d.Store, d.Reset = latest.Challenger.Store, latest.Challenger.Reset
		d.Reason = fmt.Sprintf("%s took %d ns where %s took %d", d.name(), latest.ChallengerNs, last.name(), latest.IncumbentNs)
		return d
	}
	if canAffordTrial(samples) {
		d.Try = longestUntried(challengers(samples, options), trials)
	}
	return d
}

// Drifted reports whether two mean times belong to different workloads.
func Drifted(aNs, bNs uint64) bool { return max(aNs, bNs) > driftFactor*min(aNs, bNs) }

// trialsOnWorkload are those since the last switch or drift.
func trialsOnWorkload(samples []Sample) (trials []Trial) {
	last := samples[len(samples)-1]
	for _, s := range slices.Backward(samples) {
		if s.Store != last.Store || s.Reset != last.Reset || Drifted(s.ExecNs, last.ExecNs) {
			break
		}
		if s.Trial != nil {
			trials = append(trials, *s.Trial)
		}
	}
	slices.Reverse(trials)
	return trials
}

// winningStreak counts the latest challenger's wins in a row. One in half the time counts double.
func winningStreak(trials []Trial) (wins int) {
	for _, t := range slices.Backward(trials) {
		if t.Challenger != trials[len(trials)-1].Challenger || float64(t.ChallengerNs) >= winningShare*float64(t.IncumbentNs) {
			break
		}
		wins++
		if 2*t.ChallengerNs < t.IncumbentNs {
			wins++
		}
	}
	return wins
}

func canAffordTrial(samples []Sample) bool {
	var earned float64
	last := samples[len(samples)-1]
	for _, s := range slices.Backward(samples) {
		if s.Trial != nil {
			// A new workload is worth a trial ten times sooner.
			if Drifted(s.ExecNs, last.ExecNs) {
				earned *= 10
			}
			return earned >= float64(s.Trial.CostNs)
		}
		earned += trialShare * float64(s.ExecNs*s.Executions)
	}
	return true
}

func allowed(c Choice, options Options) bool {
	return slices.Contains(options.Stores, c.Store) && slices.Contains(options.Resets, c.Reset)
}

// challengers differ from the choice in use in one respect, the likeliest winner first.
func challengers(samples []Sample, options Options) (all []Choice) {
	last := samples[len(samples)-1]
	for _, reset := range options.Resets {
		// A rewind copies no more than a fork would fault in, so it loses only where it fails.
		rewindsWell := last.Reset == Rewind && last.Rewound*4 >= last.Executions*3
		if reset != last.Reset && !rewindsWell {
			all = append(all, Choice{last.Store, reset, last.HeapGiB})
		}
	}
	strainedTree := slices.ContainsFunc(samples, func(s Sample) bool { return s.OverBudget*200 > s.Executions })
	for _, store := range options.Stores {
		if store != last.Store && (!store.paysPerAccess() || (last.Accesses < hopelessTreeAccesses && !strainedTree)) {
			all = append(all, Choice{store, last.Reset, last.HeapGiB})
		}
	}
	return all
}

func longestUntried(candidates []Choice, trials []Trial) (best *Choice) {
	oldest := len(trials)
	for _, c := range candidates {
		latest := -1
		for i, t := range trials {
			if t.Challenger == c {
				latest = i
			}
		}
		if latest < oldest {
			best, oldest = &c, latest
		}
	}
	return best
}
