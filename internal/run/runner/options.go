package runner

import (
	"encoding/binary"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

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

var signalOptions = map[string]syscall.Signal{
	"handle_segv": unix.SIGSEGV, "handle_sigbus": unix.SIGBUS, "handle_sigfpe": unix.SIGFPE,
	"handle_sigill": unix.SIGILL, "handle_abort": unix.SIGABRT, "handle_sigtrap": unix.SIGTRAP,
}

func (h *Host) setOptions() {
	on := func(name string) uint32 { return flag(h.Spec.ASan.On(name)) }
	o := &h.block.Options
	*o = abi.Options{
		MaxAllocation:   uint64(h.Spec.ASan.Int("max_allocation_size_mb")) << 20,
		Quarantine:      uint64(h.Spec.ASan.Int("quarantine_size_mb")) << 20,
		RSSLimit:        h.Spec.RSSLimit(),
		Parent:          int32(os.Getpid()),
		CoverageID:      -1,
		InputID:         -1,
		MapSize:         uint32(h.Spec.Bundle.MapSize),
		Deferred:        flag(h.Spec.Bundle.Deferred),
		WarmLocale:      flag(h.Spec.Bundle.SetsLocale),
		MayReturnNull:   on("allocator_may_return_null"),
		HaltOnError:     on("halt_on_error"),
		AbortOnError:    on("abort_on_error"),
		ExitCode:        uint32(h.Spec.ASan.Int("exitcode")),
		CheckMismatch:   on("alloc_dealloc_mismatch"),
		CheckNewSize:    on("new_delete_type_mismatch"),
		CheckODR:        on("detect_odr_violation"),
		CheckVectors:    on("detect_container_overflow"),
		LeastRedzone:    uint32(h.Spec.ASan.Int("redzone")),
		LooseMemcmp:     1 - on("strict_memcmp"),
		LooseUsableSize: 1 - on("check_malloc_usable_size"),
		AfterReturn:     on(config.DetectAfterReturn),
		FakeRingLog:     uint32(min(max(h.Spec.ASan.Int("max_uar_stack_size_log"), 16), 20)),
		Leaks:           abi.LeakOptions{On: flag(h.Spec.LSan.On), AtExit: flag(h.Spec.LSan.AtExit), Roots: h.Spec.LSan.Roots, ExitCode: uint32(h.Spec.LSan.ExitCode)},
	}
	h.block.Socket = abi.Socket{Separator: binary.NativeEndian.Uint64([]byte(config.MessageSeparator))}
	copy(h.block.Socket.Name[:], h.Spec.Settings.Socket)
	for name, signal := range signalOptions {
		o.HandleSignals |= uint64(on(name)) << (signal - 1)
		if h.Spec.ASan.Int(name) == 2 || (h.Spec.ASan.On(name) && !h.Spec.ASan.On("allow_user_segv_handler")) {
			o.KeptSignals |= 1 << (signal - 1)
		}
	}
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
		Loop: m.Loop, History: m.History,
	}
}

// beginFillRun comes before each run.
func (h *Host) beginFillRun(o judge.FillRun) {
	if h.block.Request.FillStage = fillRuns[o].stage; o == judge.Survey {
		clear(h.block.WrittenReads[:])
	}
}
