package runner

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/report"
)

// The other half of this file is child/undefined.

// UndefinedVariable holds UBSan's options.
const UndefinedVariable = "UBSAN_OPTIONS"

// UndefinedFindings gives the variable, if one is needed, with which a run by hand treats UBSan's reports as a fuzzer's run does.
func UndefinedFindings(m *bundle.Manifest, getenv func(string) string) []string {
	options := getenv(UndefinedVariable)
	if slices.Contains(m.Named, variants.Undefined.Name) {
		options = strings.Join(slices.DeleteFunc([]string{abi.UndefinedDefaults, options, abi.UndefinedOverrides}, func(s string) bool { return s == "" }), ":")
	}
	if options == "" || m.UndefinedChecks == nil {
		return nil
	}
	return []string{UndefinedVariable + "=" + options}
}

// haltsAtUndefined reports whether UBSan's checks in the program's own code give findings.
func (h *Host) haltsAtUndefined(isServed bool) bool {
	list := h.Spec.Getenv(UndefinedVariable)
	if isServed {
		list = abi.UndefinedDefaults + ":" + list
	}
	options, _ := config.ParseASan("halt_on_error=0", list) // the variant refuses a wrong list
	return options.On("halt_on_error")
}

// configureStockHandlers does for LLVM's other runtimes, which have UBSan's handlers too, what child/undefined does for ours.
func (h *Host) configureStockHandlers(l launch, env, extra []string) (_, _ []string) {
	if l.variant.Stock == nil {
		return env, extra
	}
	m, passes := &h.block.Mailboxes[l.mailbox], h.Spec.Settings.ShallowOnce && l.captured
	m.PassesReports = flag(passes && l.variant.Role == traits.Oracle)
	if l.variant == variants.Undefined {
		return env, extra
	}
	halts := false
	if l.variant.Role == traits.Store && h.block.Options.Serve != 0 && slices.Contains(h.Spec.Bundle.Named, variants.Undefined.Name) {
		variable := UndefinedFindings(&h.Spec.Bundle.Manifest, h.Spec.Getenv)[0] + ":symbolize=0:abort_on_error=0:log_path=stderr"
		if halts = h.haltsAtUndefined(true); halts && passes {
			m.PassesReports, variable = 1, variable+":halt_on_error=0"
		}
		env = slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, UndefinedVariable+"=") })
		extra = append(extra, variable)
	}
	m.RecoversUndefined = flag(!halts)
	return env, extra
}

// answerSource names a function for a child that is matching a suppression, if one has asked.
func (p *Pool) answerSource(v *traits.Variant) {
	u := &p.block.Undefined
	asked := atomic.LoadUint32(&u.Asked)
	if asked == u.Answered {
		return
	}
	module := cmp.Or(unix.ByteSliceToString(u.Module[:]), p.spec.Bundle.Program)
	p.Host.Reporter.WriteSource(u.Source[:], v, report.Frame{Module: module, Offset: u.Offset})
	p.block.Run.TranslatedAt = uint64(sinceMonotonic(0)) // reading symbols is not the input's time
	atomic.StoreUint32(&u.Answered, asked)
	futex(&u.Answered, futexWake, math.MaxInt32)
}
