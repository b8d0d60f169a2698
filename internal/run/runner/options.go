package runner

import (
	"encoding/binary"
	"os"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/diagnose/leaks"
	"github.com/sanshift/sanshift/internal/run/judge"
)

func flag(on bool) uint32 {
	if on {
		return 1
	}
	return 0
}

func (h *Host) setOptions() {
	h.block.Options = abi.Options{
		Asan:            abi.AddressOptionsFrom(h.Spec.ASan.Int),
		Leaks:           abi.LeakOptions{On: flag(h.Spec.LSan.On), AtExit: flag(h.Spec.LSan.AtExit), Roots: h.Spec.LSan.Roots, ExitCode: uint32(h.Spec.LSan.ExitCode)},
		MaxAllocation:   uint64(h.Spec.ASan.Int("max_allocation_size_mb")) << 20,
		RSSLimit:        h.Spec.RSSLimit(),
		HasSuppressions: flag(h.Reporter.HasAddressSuppressions()),
		SkipsBounds:     flag(h.Spec.Settings.SkipsBounds),
		PassesShallow:   flag(h.Spec.Settings.ShallowOnce),
		PassesUndefined: flag(h.Spec.Settings.ShallowOnce && h.haltsAtUndefined(false)),
		Parent:          int32(os.Getpid()),
		CoverageID:      -1,
		InputID:         -1,
		MapSize:         uint32(h.Spec.Bundle.MapSize),
		Deferred:        flag(h.Spec.Bundle.Deferred),
		WarmLocale:      flag(h.Spec.Bundle.SetsLocale),
	}
	h.block.Socket = abi.Socket{Separator: binary.NativeEndian.Uint64([]byte(config.MessageSeparator))}
	copy(h.block.Socket.Name[:], h.Spec.Settings.Socket)
}

// fillRuns has the fill and the stage of each run. A survey's fill is the complement of the first, so that each bit is tried
// both ways.
var fillRuns = map[judge.FillRun]struct {
	fill  uint8
	stage abi.FillStage
}{
	judge.FirstFill: {0xa6, abi.FillSuspect}, judge.Survey: {0x59, abi.FillSurvey},
	judge.Review: {0xa6, abi.FillReview}, judge.SecondReview: {0xd3, abi.FillReview},
}

// resetMailbox prepares one for the process that is about to take it.
func (h *Host) resetMailbox(m *abi.Mailbox, s judge.Setup, explains bool) {
	*m = abi.Mailbox{
		LeakSalt: leaks.Rules{Variant: s.Variant.Name}.Salt(), Explain: flag(explains), HeapGiB: uint32(s.HeapGiB), Fill: uint32(fillRuns[s.Fill].fill),
		IsSparse: flag(s.IsSparse), Loop: m.Loop, History: m.History,
	}
}

// beginFillRun comes before each run.
func (h *Host) beginFillRun(o judge.FillRun) {
	h.block.Request.FillStage = fillRuns[o].stage
	if o == judge.Survey {
		clear(h.block.WrittenReads[:])
	}
}
