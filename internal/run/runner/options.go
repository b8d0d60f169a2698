package runner

import (
	"encoding/binary"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/judge"
)

// FuzzingOptions are the defaults of ASAN_OPTIONS for many inputs. As under AFL++,
// a request that is too big gives null. A report is wanted of every deadly signal.
const FuzzingOptions = "allocator_may_return_null=1:detect_odr_violation=0:handle_abort=1:handle_sigill=1:handle_sigtrap=1"

// LibFuzzerOptions are what ASan has on by default, and so under libFuzzer, where AFL++ has not.
const LibFuzzerOptions = config.DetectLeaks + "=1:" + config.DetectAfterReturn + "=1"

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

// RSSLimit is in bytes, and 0 if there is none.
func (h *Host) RSSLimit() uint64 {
	limit := h.Settings.RSSLimitMB
	if hard := h.ASan.Int("hard_rss_limit_mb"); hard > 0 && (limit == 0 || hard < limit) {
		limit = hard
	}
	return uint64(limit) << 20
}

func (h *Host) setOptions() {
	on := func(name string) uint32 { return flag(h.ASan.On(name)) }
	o := &h.block.Options
	*o = abi.Options{
		MaxAllocation:   uint64(h.ASan.Int("max_allocation_size_mb")) << 20,
		Quarantine:      uint64(h.ASan.Int("quarantine_size_mb")) << 20,
		RSSLimit:        h.RSSLimit(),
		Parent:          int32(os.Getpid()),
		CoverageID:      -1,
		InputID:         -1,
		MapSize:         uint32(h.Bundle.MapSize),
		Deferred:        flag(h.Bundle.Deferred),
		WarmLocale:      flag(h.Bundle.SetsLocale),
		MayReturnNull:   on("allocator_may_return_null"),
		HaltOnError:     on("halt_on_error"),
		AbortOnError:    on("abort_on_error"),
		ExitCode:        uint32(h.ASan.Int("exitcode")),
		CheckMismatch:   on("alloc_dealloc_mismatch"),
		CheckNewSize:    on("new_delete_type_mismatch"),
		CheckODR:        on("detect_odr_violation"),
		CheckVectors:    on("detect_container_overflow"),
		LeastRedzone:    uint32(h.ASan.Int("redzone")),
		LooseMemcmp:     1 - on("strict_memcmp"),
		LooseUsableSize: 1 - on("check_malloc_usable_size"),
		AfterReturn:     on(config.DetectAfterReturn),
		FakeRingLog:     uint32(min(max(h.ASan.Int("max_uar_stack_size_log"), 16), 20)),
		Leaks:           abi.LeakOptions{On: flag(h.LSan.On), AtExit: flag(h.LSan.AtExit), Roots: h.LSan.Roots, ExitCode: uint32(h.LSan.ExitCode)},
	}
	h.block.Socket = abi.Socket{Separator: binary.NativeEndian.Uint64([]byte(config.MessageSeparator))}
	copy(h.block.Socket.Name[:], h.Settings.Socket)
	for name, signal := range signalOptions {
		o.HandleSignals |= uint64(on(name)) << (signal - 1)
		if h.ASan.Int(name) == 2 || (h.ASan.On(name) && !h.ASan.On("allow_user_segv_handler")) {
			o.KeptSignals |= 1 << (signal - 1)
		}
	}
}

// fillRuns are the fill and the stage of each. A survey's fill is the complement of the first, so that each bit is tried both ways.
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
		LeakSalt: h.rulesFor(s.Variant).Salt(), Explain: flag(explains), HeapGiB: uint32(s.HeapGiB), Fill: uint32(fillRuns[s.Fill].fill),
		Loop: m.Loop, History: m.History,
	}
}

// beginFillRun comes before each run.
func (h *Host) beginFillRun(o judge.FillRun) {
	if h.block.Request.FillStage = fillRuns[o].stage; o == judge.Survey {
		clear(h.block.WrittenReads[:])
	}
}
