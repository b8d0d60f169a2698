package runner

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/run/judge"
)

// NoSegment in place of a segment's id has the pool make its own.
const NoSegment = -1

// Wiring says how inputs reach a program, and where its coverage and output go.
type Wiring struct {
	Delivery abi.Delivery
	// InputPath is absolute, and goes with abi.DeliveryFile.
	InputPath  string
	InputLimit int
	// CoverageID and InputID are System V segments, laid out as AFL's are.
	CoverageID, InputID int
	Stdout, Stderr      *os.File // nil discards
	// KeepsNearest has the inspecting variant fill Pool.Nearest.
	KeepsNearest bool
	// Comparisons is where the inspecting variant logs for CmpLog.
	Comparisons abi.Comparisons
	// Explain has crashes come with a report.
	Explain bool
	// SkipsDuplicates lets a rewinding child answer for a crash itself if it is like those that LearnCrash was given.
	SkipsDuplicates bool
	// Fuzzer, if set, is on AFL's pipes, which can then be lent to a child.
	Fuzzer FuzzerPipes
}

// Pool keeps a template for each setup that has been asked for. It is not safe for concurrent use.
type Pool struct {
	Host *Host
	// Coverage is the map of the last run.
	Coverage []byte
	// Nearest is nil unless the wiring asks for it.
	Nearest *abi.NearestTable

	// spec and block are the host's.
	spec      *Spec
	block     *abi.Block
	wiring    Wiring
	input     []byte // a length word, then the bytes
	stdin     *os.File
	gate      abi.Gate
	templates map[judge.Setup]*template
	usage     Usage
	byFutex   bool
	underWay  underWay
	// wasStale is set when a run has been cut off for a new sandbox.
	wasStale bool
	// wasRead is nil unless WatchReading has been called.
	wasRead   *bool
	listeners listeners
}

// NewPool has the host serve many inputs. Closing the host ends the pool's processes.
func NewPool(h *Host, w Wiring) (p *Pool, err error) {
	p = &Pool{Host: h, spec: h.Spec, block: h.block, wiring: w, templates: map[judge.Setup]*template{}}
	if err := p.openStreams(); err != nil {
		return nil, err
	}
	if err := h.guardFiles(p.wiring); err != nil {
		return nil, err
	}
	o := &h.block.Options
	if p.Coverage, o.CoverageID, err = p.Host.attach(p.wiring.CoverageID, h.Spec.Bundle.MapSize); err != nil {
		return nil, err
	}
	if p.wiring.Delivery != abi.DeliveryNone {
		if p.input, o.InputID, err = p.Host.attach(p.wiring.InputID, 4+p.wiring.InputLimit); err != nil {
			return nil, err
		}
	}
	if w.KeepsNearest {
		if err := p.keepNearest(); err != nil {
			return nil, err
		}
	}
	if len(p.wiring.InputPath) >= len(o.InputPath) {
		return nil, fmt.Errorf("the path %s is too long: use a folder nearer the root", p.wiring.InputPath)
	}
	copy(o.InputPath[:], p.wiring.InputPath)
	o.PassesUndefined = flag(p.spec.Settings.ShallowOnce && h.haltsAtUndefined(true))
	o.Serve, o.Delivery, o.InputLimit, h.block.Comparisons = 1, p.wiring.Delivery, uint32(p.wiring.InputLimit), p.wiring.Comparisons
	o.WatchCrashes = flag(w.SkipsDuplicates)
	h.OnClose(func() error {
		for _, t := range p.templates {
			t.stop()
		}
		return nil
	})
	return p, nil
}

// Close closes the host.
func (p *Pool) Close() error { return p.Host.Close() }

func (p *Pool) openStreams() (err error) {
	p.wiring.Stdout = cmp.Or(p.wiring.Stdout, p.Host.null)
	p.wiring.Stderr = cmp.Or(p.wiring.Stderr, p.Host.null)
	switch p.wiring.Delivery {
	case abi.DeliveryStdin:
		p.stdin, err = p.Host.MemoryFile("sanshift-input")
	case abi.DeliveryFile:
		p.stdin = p.Host.null
	case abi.DeliveryNone:
		p.stdin = os.Stdin
	}
	return err
}

// attach maps the start of a segment. One of our own is marked for removal at
// once, so it goes with its last user, however that ends.
func (h *Host) attach(id, size int) (memory []byte, attached int32, err error) {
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
	h.OnClose(func() error { return unix.SysvShmDetach(whole) })
	return whole[:min(size, len(whole))], int32(id), nil
}

// SetInput makes an input the current one.
func (p *Pool) SetInput(data []byte) error {
	if len(data) > p.wiring.InputLimit {
		return fmt.Errorf("an input of %d bytes is over the limit of %d", len(data), p.wiring.InputLimit)
	}
	if p.input == nil {
		return errors.New("the input cannot be replaced: pass it by @@ or stdin")
	}
	binary.NativeEndian.PutUint32(p.input, uint32(copy(p.input[4:], data)))
	if p.wiring.Fuzzer == nil { // a fuzzer has bound us all to its own core
		p.bringChildHere()
	}
	return nil
}

// Input is the current one. It is nil if the fuzzer delivers inputs in a way that we cannot see.
func (p *Pool) Input() []byte { return InputIn(p.input) }

// InputIn gives the input of a segment, which begins with its size.
func InputIn(segment []byte) []byte {
	if segment == nil {
		return nil
	}
	return segment[4:][:min(int(binary.NativeEndian.Uint32(segment)), len(segment)-4)]
}

// SetGate has each first run hash its coverage, and answer whether that pattern is new. The given share of known patterns is
// checked all the same.
func (p *Pool) SetGate(gate abi.Gate, share float64) {
	p.gate, p.block.Request.Audit = gate, uint32(math.Round(share*math.MaxUint32))
}

// MarkSeen has the gate spare a pattern its check from now on. The coverage map must still be that pattern's.
func (p *Pool) MarkSeen(pattern uint64) { p.block.MarkSeen(p.gate, pattern, p.Coverage) }

// LearnCrash teaches children a confirmed crash, so that they can tell its duplicates. The coverage map must still be that
// input's.
func (p *Pool) LearnCrash(r *judge.Run) {
	if r.CrashSite != 0 {
		p.block.Crashes.Learn(r.CrashSite, p.Coverage)
	} else if signal := r.Status.Signal(); signal > 0 {
		p.block.Crashes.Signals |= 1 << (signal - 1)
	}
}

// Refute lets children pass over such strays, once that has been said often enough.
func (p *Pool) Refute(s *abi.Strays) { p.block.Strays.Refute(s) }

// LimitLookups caps the look-ups of one input in a store that pays for each access. 0 is no limit.
func (p *Pool) LimitLookups(limit uint64) { p.block.Options.TreeBudget = limit }

// bringChildHere has the next run take place on the caller's core: waking a child on another takes longer than many an input.
func (p *Pool) bringChildHere() {
	var cpu uint32
	if _, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0); errno == 0 {
		p.block.Request.CPU = cpu + 1
	}
}

// TakeThreaded reports whether a rewinding child has had threads since the last call.
func (p *Pool) TakeThreaded() bool { return atomic.SwapUint32(&p.block.Run.Threaded, 0) != 0 }

// Unsteady is what the program has used so far that can make its paths vary.
func (p *Pool) Unsteady() abi.Unsteady { return p.block.Run.Unsteady }

// DropLateSnapshots has every input run the program's start-up from now on. It reports whether any did not.
func (p *Pool) DropLateSnapshots() bool {
	late := &p.block.Late
	if late.Taken == 0 {
		return false
	}
	late.Taken, late.Refused = 0, 1
	for _, t := range p.templates {
		t.retireChild()
	}
	return true
}

// Restart has the next run of a setup take place in a new template.
func (p *Pool) Restart(s judge.Setup) {
	if t := p.templates[s]; t != nil {
		t.stop()
	}
}

// LearnRules stops the variant's reused children after it has got new rules for leaks. Their next template records stacks, and
// ignores matching blocks as soon as they are allocated.
func (p *Pool) LearnRules(v *traits.Variant) {
	for setup, t := range p.templates {
		if setup.Variant == v && setup.Reuse == judge.Reused {
			t.stop()
		}
	}
}
