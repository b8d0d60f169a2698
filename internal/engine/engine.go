package engine

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/gate"
	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/profiler"
)

// treeBudget is how many look-ups the tree may take under `auto`: about a millisecond's worth.
const treeBudget = 100_000

// NoSegment in place of a segment's id has the engine make its own.
const NoSegment = -1

// Config says how inputs reach a program, and where its coverage goes.
type Config struct {
	Delivery control.Delivery
	// InputPath is absolute, and goes with control.DeliveryFile.
	InputPath  string
	InputLimit int
	// CoverageID and InputID are System V segments, laid out as AFL's are.
	CoverageID, InputID int
	Stdout, Stderr      *os.File // nil discards
	// Explain has crashes come with a report, and Log writes it where ASAN_OPTIONS says.
	Explain, Log bool
	// Thorough has the oracles run every input, and not only those with a new pattern.
	Thorough bool
	// Comparisons is where the inspecting variant logs for CmpLog.
	Comparisons control.Comparisons
	// Policy overrides the one that the settings name.
	Policy profiler.Policy
	// Observe, if set, gets each line of the trace.
	Observe func(profiler.Stats)
}

// Outcome is what became of an input.
type Outcome int

// The outcomes.
const (
	OK Outcome = iota
	Crash
	Timeout
	OutOfMemory
)

// Result is the outcome of an input, after any second runs.
type Result struct {
	Outcome Outcome
	// Status is the program's wait status. A finding is a death by SIGABRT.
	Status  unix.WaitStatus
	Finding *Finding
}

// Engine runs inputs. It is not safe for concurrent use.
type Engine struct {
	*host
	Config
	// Coverage is the map of the last input, as one run leaves it.
	Coverage []byte

	ctx      context.Context // of the call in progress
	input    []byte          // a length word, then the bytes
	stdin    *os.File
	lanes    map[laneKey]*lane
	fuzzer   *fuzzer
	gate     control.Gate
	oracles  []string
	savedMap []byte
	sampler
}

// FuzzingOptions are the defaults of ASAN_OPTIONS for many inputs. As under AFL++,
// a request that is too big gives null. A report is wanted of every deadly signal.
const FuzzingOptions = "allocator_may_return_null=1:detect_odr_violation=0:handle_abort=1:handle_sigill=1:handle_sigtrap=1"

func start(ctx context.Context, p Program, c Config, f *fuzzer) (*Engine, error) {
	h, err := openHost(p, FuzzingOptions)
	if err != nil {
		return nil, err
	}
	e := &Engine{host: h, Config: c, ctx: ctx, lanes: map[laneKey]*lane{}, fuzzer: f}
	e.Explain = e.Explain || (e.Log && e.asan["log_path"] != "stderr")
	if err := e.prepare(); err != nil {
		return nil, errors.Join(err, e.release())
	}
	return e, nil
}

func (e *Engine) prepare() (err error) {
	if err := e.openStreams(); err != nil {
		return err
	}
	o := &e.block.Options
	e.block.Comparisons = e.Comparisons
	if e.Coverage, o.CoverageID, err = e.attach(e.CoverageID, e.Bundle.MapSize); err != nil {
		return err
	}
	e.savedMap = make([]byte, len(e.Coverage))
	if e.Delivery != control.DeliveryNone {
		if e.input, o.InputID, err = e.attach(e.InputID, 4+e.InputLimit); err != nil {
			return err
		}
	}
	if len(e.InputPath) >= len(o.InputPath) {
		return fmt.Errorf("the path %s is too long: use a folder nearer the root", e.InputPath)
	}
	copy(o.InputPath[:], e.InputPath)
	o.Serve, o.Delivery, o.InputLimit = 1, e.Delivery, uint32(e.InputLimit)
	for _, oracle := range []string{"undefined", "memory"} {
		if e.Bundle.Has(oracle) {
			e.oracles = append(e.oracles, oracle)
		}
	}
	e.gate = map[gate.Mode]control.Gate{gate.Pattern: control.GatePattern, gate.Counts: control.GateCounts, gate.Coverage: control.GateCoverage}[e.Settings.Gate]
	if e.gated() {
		e.block.Run.Audit = uint32(math.Round(e.Settings.GateAudit / 100 * math.MaxUint32))
	} else if e.oracles != nil {
		e.gate, e.block.Run.Audit = control.GatePattern, flag(e.Thorough)*math.MaxUint32
	}
	if e.Settings.Unrepeated == "" {
		e.Settings.Unrepeated = "sanshift-unrepeated"
	}
	e.startSampling()
	_, err = e.lane(e.firstLane())
	return err
}

func (e *Engine) gated() bool { return e.Settings.Gate != gate.Off }

func (e *Engine) openStreams() (err error) {
	for _, stream := range []**os.File{&e.Stdout, &e.Stderr} {
		if *stream == nil {
			*stream = e.null
		}
	}
	switch e.Delivery {
	case control.DeliveryStdin:
		e.stdin, err = e.memoryFile("sanshift-input")
	case control.DeliveryFile:
		e.stdin = e.null
	case control.DeliveryNone:
		e.stdin = os.Stdin
	}
	return err
}

// attach maps the start of a segment. One of our own is marked for removal at
// once, so it goes with its last user, however that ends.
func (e *Engine) attach(id, size int) (memory []byte, attached int32, err error) {
	if id == NoSegment {
		if id, err = unix.SysvShmGet(unix.IPC_PRIVATE, size, unix.IPC_CREAT|0o600); err != nil {
			return nil, 0, fmt.Errorf("cannot make shared memory: %w: allow System V shared memory, or raise kernel.shmmni", err)
		}
		defer func() { _, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) }()
	}
	whole, err := unix.SysvShmAttach(id, 0, 0)
	if err != nil {
		return nil, 0, fmt.Errorf("cannot attach shared memory %d: %w: check __AFL_SHM_ID", id, err)
	}
	e.onClose(func() error { return unix.SysvShmDetach(whole) })
	return whole[:min(size, len(whole))], int32(id), nil
}

// Close ends every child, and writes the trace's last line.
func (e *Engine) Close() error {
	e.writeTrace("")
	return e.release()
}

// DefaultTimeout is the one that the settings give an input.
func (e *Engine) DefaultTimeout() time.Duration {
	return time.Duration(e.Settings.TimeoutMs) * time.Millisecond
}

func (e *Engine) release() error {
	for _, l := range e.lanes {
		l.stop()
	}
	return e.close()
}

func (e *Engine) setInput(data []byte) {
	binary.NativeEndian.PutUint32(e.input, uint32(copy(e.input[4:], data)))
}

// currentInput is nil if the fuzzer delivers inputs in a way that we cannot see.
func (e *Engine) currentInput() []byte {
	if e.input == nil {
		return nil
	}
	return e.input[4:][:min(int(binary.NativeEndian.Uint32(e.input)), len(e.input)-4)]
}

// Run runs one input. An error is sanshift's own, or the context's.
func (e *Engine) Run(ctx context.Context, input []byte, timeout time.Duration) (Result, error) {
	if len(input) > e.InputLimit {
		return Result{}, fmt.Errorf("an input of %d bytes is over the limit of %d: raise the limit", len(input), e.InputLimit)
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	e.ctx, e.timeout = ctx, timeout
	e.setInput(input)
	// The child comes to our core: waking it on another takes longer than many an input.
	var cpu uint32
	if _, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0); errno == 0 {
		e.block.Run.CPU = cpu + 1
	}
	return e.process(nil)
}

// saveApart keeps an input that the caller will not hear of as a crash.
func (e *Engine) saveApart(why string) {
	e.totals.Unrepeated++
	input := e.currentInput()
	if input == nil {
		e.warnOnce("an input " + why + ", and cannot be saved: pass it by @@ or stdin")
		return
	}
	folder := e.Settings.Unrepeated
	err := os.MkdirAll(folder, 0o755)
	if err == nil {
		err = os.WriteFile(filepath.Join(folder, fmt.Sprintf("%016x", hashOf(input))), input, 0o644)
	}
	if err != nil {
		e.warnOnce(fmt.Sprintf("an input %s, and cannot be saved in %s: set SANSHIFT_UNREPEATED to a writable folder", why, folder))
		return
	}
	e.warnOnce(fmt.Sprintf("an input %s: such inputs are saved in %s", why, folder))
}
