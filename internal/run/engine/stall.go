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
	"github.com/sanshift/sanshift/internal/run/reporter"
	"github.com/sanshift/sanshift/internal/run/runner"
)

// Stall runs an input that is said to hang or to run out of memory. If it does, the result has a finding,
// whose stack is where the time or the memory went, or which says that there is none. Any other result is Run's.
func (e *Engine) Stall(ctx context.Context, input []byte, limit time.Duration) (Result, error) {
	if err := e.begin(ctx, input, limit); err != nil {
		return Result{}, err
	}
	e.limits = runner.Limits{Time: limit}
	suspicion, residentMB := judge.Suspicion{Setup: e.stallingSetup()}, e.Spec.Settings.RSSLimitMB
	if e.Spec.Has(variants.LibFuzzer) {
		residentMB, e.limits.Request = libFuzzerLimits(e.config.libFuzzerFlags, residentMB)
	}
	if e.limits.Request != 0 {
		suspicion.LargestRequest = max(machineMemory(), abi.LargestRequestMib<<20)
	}
	defer e.runner.LimitMemory(cmp.Or(residentMB, int(machineMemory()>>20)/2))()
	e.next.Suspicion = &suspicion
	defer func() { e.next.Suspicion = nil }()
	return e.Decide(ctx, &e.timeout, nil)
}

func (e *Engine) reportOfStall(v *judge.Verdict) *reporter.RawReport {
	raw := e.Reporter.New(e.next.Suspicion.Setup.Variant, v.Stall.Pid, "")
	if v.Outcome == judge.Timeout {
		raw.Text = raw.Symbolizer.Timeout(v.Stall, e.limits.Time)
	} else {
		raw.Text = raw.Symbolizer.OutOfMemory(v.Stall, e.Spec.RSSLimit())
	}
	return raw
}

// stallingSetup has our own runtime, which can be sampled, and the largest heap, so that one run is enough.
func (e *Engine) stallingSetup() judge.Setup {
	e.prepare()
	store := e.next.Store.Variant
	if (store.Stock != nil || store.Lookups != 0) && e.Spec.Has(variants.Default) {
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
