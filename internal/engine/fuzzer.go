package engine

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/control"
)

// Fuzzer is what the engine needs to know of an AFL-style fuzzer on descriptors 198 and 199.
type Fuzzer struct {
	// Hello is called when the first template is running.
	Hello func() error
	// Fetch, if set, returns each input, which the fuzzer has put in a file.
	Fetch func() ([]byte, error)
	// Count, if set, is told the executions so far, a few times a second.
	Count func(executions uint64)
}

// fuzzer is the state of the conversation.
type fuzzer struct {
	Fuzzer
	sentinel sentinel
	// announced is set from when the fuzzer has been told a pid until it is told the status.
	announced bool
	// interrupted is a crash that the fuzzer took for a timeout, and will ask about again.
	interrupted *verdict
	gone        bool
	counted     time.Time
}

type verdict struct {
	input    uint64
	status   unix.WaitStatus
	coverage []byte
}

func hashOf(input []byte) uint64 { return xxh3.Hash(input) }

// Serve answers a fuzzer until it goes away, or the context ends.
func Serve(ctx context.Context, p Program, c Config, f Fuzzer) (err error) {
	e, err := start(ctx, p, c, &fuzzer{Fuzzer: f})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	e.fuzzer.sentinel.spawns = e.spawns
	defer e.fuzzer.sentinel.stop()
	for err = f.Hello(); err == nil && !e.fuzzer.gone; {
		err = e.serveSome()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, unix.EPIPE) || ctx.Err() != nil {
		return nil
	}
	return err
}

func (e *Engine) serveSome() error {
	f := e.fuzzer
	if err := f.sentinel.ensure(); err != nil {
		return err
	}
	e.block.Run.Sentinel = int32(f.sentinel.pid)
	e.tellCount()
	var first *attempt
	var err error
	if lease := e.untilDue(); lease > 0 && f.Fetch == nil && f.interrupted == nil {
		var open bool
		if first, open, err = e.lend(lease); !open || err != nil {
			return err
		}
	} else if err := e.takeRequest(); err != nil {
		return err
	}

	if v := f.interrupted; v != nil {
		if f.interrupted = nil; v.input == hashOf(e.currentInput()) {
			copy(e.Coverage, v.coverage)
			return f.answer(v.status)
		}
	}
	result, err := e.process(first)
	if err != nil {
		return err
	}
	// SIGKILL is a crash to a fuzzer whose clock has not run out.
	for result.Outcome == Timeout && !f.expired() && e.ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	if result.Outcome == Crash && f.announced && f.sentinel.killed() && e.input != nil {
		f.interrupted = &verdict{hashOf(e.currentInput()), result.Status, slices.Clone(e.Coverage)}
		e.saveApart("crashed after the fuzzer's timeout")
	}
	return f.answer(result.Status)
}

func (e *Engine) tellCount() {
	if f := e.fuzzer; f.Count != nil && time.Since(f.counted) > time.Second/4 {
		f.counted = time.Now()
		f.Count(e.totals.Executions + e.block.Run.Answered - e.seen.answered)
	}
}

// takeRequest reads the fuzzer's next request.
func (e *Engine) takeRequest() error {
	for !requestWithin(50 * time.Millisecond) {
		if err := e.ctx.Err(); err != nil {
			return err
		}
	}
	word, err := ReadWord()
	if err != nil {
		return err
	}
	e.block.Run.Killed |= word
	e.renewSentinel()
	if e.fuzzer.Fetch == nil {
		return nil
	}
	input, err := e.fuzzer.Fetch()
	if len(input) > e.InputLimit {
		return fmt.Errorf("an input of %d bytes is over the limit of %d: use smaller seeds", len(input), e.InputLimit)
	}
	e.setInput(input)
	return err
}

// renewSentinel drops one that the fuzzer may have killed just as we answered.
func (e *Engine) renewSentinel() {
	if atomic.SwapUint32(&e.block.Run.Killed, 0) != 0 && e.fuzzer.sentinel.exposed {
		e.fuzzer.sentinel.stop()
	}
}

// requestWithin reports whether the fuzzer asks, or hangs up, in time.
func requestWithin(timeout time.Duration) bool {
	for deadline := time.Now().Add(timeout); ; timeout = max(0, time.Until(deadline)) {
		if ready, err := unix.Poll([]unix.PollFd{{Fd: control.FDFuzzerIn, Events: unix.POLLIN}}, int(timeout.Milliseconds())); !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}

// expired starts the fuzzer's clock, and reports whether it has run out. The
// fuzzer kills the pid that it is told, so that must never be a template's.
func (f *fuzzer) expired() bool {
	if !f.announced {
		f.announced = true
		if f.sentinel.ensure() != nil || WriteWords(uint32(f.sentinel.pid)) != nil {
			f.gone = true
		}
		f.sentinel.exposed = true
	}
	// While we owe a status, the fuzzer's pipe can only become readable by closing.
	f.gone = f.gone || requestWithin(0)
	return f.gone || f.sentinel.killed()
}

func (f *fuzzer) answer(status unix.WaitStatus) error {
	if f.announced {
		f.announced = false
		return WriteWords(uint32(status))
	}
	if err := f.sentinel.ensure(); err != nil {
		return err
	}
	return WriteWords(uint32(f.sentinel.pid), uint32(status))
}

// ReadWord reads from the fuzzer.
func ReadWord() (uint32, error) {
	var word [4]byte
	for {
		n, err := unix.Read(control.FDFuzzerIn, word[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if n != len(word) {
			return 0, io.EOF
		}
		return binary.NativeEndian.Uint32(word[:]), nil
	}
}

// WriteWords writes to the fuzzer, all at once.
func WriteWords(words ...uint32) error {
	var data []byte
	for _, word := range words {
		data = binary.NativeEndian.AppendUint32(data, word)
	}
	_, err := unix.Write(control.FDFuzzerOut, data)
	return err
}
