package engine

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/runner"
)

// Stall runs an input that is said to hang or to run out of memory. If it does, the result has a finding,
// whose stack is where the time or the memory went, or which says that there is none. Any other result is Run's.
func (e *Engine) Stall(ctx context.Context, input []byte, limit time.Duration) (Result, error) {
	if err := e.begin(ctx, input, limit); err != nil {
		return Result{}, err
	}
	limits, residentMB := runner.Limits{Time: limit}, e.Settings.RSSLimitMB
	if e.Has(variants.LibFuzzer) {
		residentMB, limits.Request = libFuzzerLimits(e.config.libFuzzerFlags, residentMB)
	}
	defer e.LimitMemory(cmp.Or(residentMB, int(machineMemory()>>20)/2))()
	limits.Resident = e.RSSLimit()

	var v judge.Verdict
	s := runner.Stalled{Run: judge.Run{Step: judge.Step{Setup: e.stallingSetup()}}}
	if s.Variant.Stock == nil {
		s = e.runStalling(ctx, s.Setup, limits)
		_, v, _ = judge.Next(&judge.Case{Store: s.Setup, Final: true}, []judge.Run{s.Run})
		// A full heap is not the end, where the reference store has more room.
		if v.Err == nil && (v.Outcome == judge.Timeout || v.Outcome == judge.OutOfMemory) && s.Cause != abi.CauseHeapFull {
			return Result{Outcome: v.Outcome, Status: v.Status, Report: e.FindingOfStall(&s, v.Outcome, limits), Took: s.Took}, nil
		}
	}
	r, err := e.Run(ctx, input, limit)
	if v.Outcome == judge.Crash && !s.Leak && r.Outcome != judge.Crash {
		e.keep(judge.Keep{Reason: judge.Unrepeated, Run: v.Evidence})
		r.Flaky = true
	}
	if err != nil || r.Outcome == judge.OK || r.Outcome == judge.Crash {
		return r, err
	}
	if s.Cause == abi.CauseHeapFull {
		r.Outcome = judge.OutOfMemory
	} else {
		s = runner.Stalled{Run: s.Run}
	}
	r.Report = e.FindingOfStall(&s, r.Outcome, limits)
	return r, nil
}

func (e *Engine) runStalling(ctx context.Context, setup judge.Setup, limits runner.Limits) runner.Stalled {
	s := e.RunStalling(ctx, setup, limits)
	// libFuzzer never hears of a request that the kernel would refuse, nor of a malformed one.
	malformed := abi.BugAlignment <= s.Bug && s.Bug <= abi.BugSizeOverflow
	if limits.Request != 0 && (malformed || (s.Bug == abi.BugTooBig && s.Request > max(machineMemory(), abi.LargestRequestMib<<20))) {
		limits.Request = 0
		s = e.RunStalling(ctx, setup, limits)
	}
	// It has passed the limit so briefly that it could not be asked, so it is asked on its way there.
	if (s.TooBig || s.Cause == abi.CauseOutOfMemory) && len(s.Samples) == 0 {
		limits.Resident -= limits.Resident / 3
		if sooner := e.RunStalling(ctx, setup, limits); sooner.TooBig {
			s.Stall = sooner.Stall
		}
	}
	return s
}

// stallingSetup has the largest heap, so that one run is enough.
func (e *Engine) stallingSetup() judge.Setup {
	e.prepare()
	store := e.next.Store.Variant
	if (store.Stock != nil || store.Lookups != 0) && e.Has(variants.Default) {
		store = variants.Default
	}
	return judge.SetupOf(store, slices.Max(append([]int{0}, store.HeapClasses...)), judge.Fresh)
}

// machineMemory includes swap, as the kernel does when it judges a request.
func machineMemory() uint64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad pointer
	return (info.Totalram + info.Totalswap) * uint64(info.Unit)
}

// libFuzzerLimits gives those of resident memory and of one request. Without a flag, the first is the lower of libFuzzer's and our own.
func libFuzzerLimits(flags []string, ownMB int) (residentMB int, request uint64) {
	const defaultMB = 2048
	given := map[string]int{"-rss_limit_mb": min(cmp.Or(ownMB, defaultMB), defaultMB)}
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		if mb, err := strconv.Atoi(value); err == nil && mb >= 0 {
			given[name] = mb
		}
	}
	return given["-rss_limit_mb"], uint64(cmp.Or(given["-malloc_limit_mb"], given["-rss_limit_mb"])) << 20
}
