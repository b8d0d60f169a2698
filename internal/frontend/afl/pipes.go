package afl

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
)

// Present reports whether this process has a fuzzer's two pipes.
func Present() bool {
	flags, err := unix.FcntlInt(abi.FDFuzzerOut, unix.F_GETFL, 0)
	_, otherErr := unix.FcntlInt(abi.FDFuzzerIn, unix.F_GETFL, 0)
	return err == nil && otherErr == nil && flags&unix.O_ACCMODE != unix.O_RDONLY
}

// pipeAsksWithin waits until the pipe of requests can be read, and reads nothing.
func pipeAsksWithin(timeout time.Duration) bool {
	for deadline := time.Now().Add(timeout); ; timeout = max(0, time.Until(deadline)) {
		if ready, err := unix.Poll([]unix.PollFd{{Fd: abi.FDFuzzerIn, Events: unix.POLLIN}}, int(timeout.Milliseconds())); !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}

func (*requests) HasUnread() bool {
	unread, _ := unix.IoctlGetInt(abi.FDFuzzerOut, unix.TIOCINQ)
	return unread > 0
}

// readWord reads from the fuzzer.
func readWord() (uint32, error) {
	var word [4]byte
	for {
		n, err := unix.Read(abi.FDFuzzerIn, word[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if n != len(word) {
			return 0, io.EOF
		}
		return binary.NativeEndian.Uint32(word[:]), nil
	}
}

// writeWords writes to the fuzzer, all at once.
func writeWords(words ...uint32) error {
	var data []byte
	for _, word := range words {
		data = binary.NativeEndian.AppendUint32(data, word)
	}
	_, err := unix.Write(abi.FDFuzzerOut, data)
	return err
}

// requests is the way by which requests come: the pipes, or the futex while that is active.
type requests struct {
	futex *aflFutex // nil unless the fuzzer has been told that we use it
	// early is a request that came in the place of an answer to the hello.
	early *uint32
}

func (l *requests) AsksWithin(timeout time.Duration) bool {
	if l.futex.isActive() {
		return l.futex.asksWithin(timeout) || l.hungUp()
	}
	return l.early != nil || pipeAsksWithin(timeout)
}

// hungUp may be asked while the futex is active or a status is owed. The pipe can then only become readable by closing.
func (l *requests) hungUp() bool { return pipeAsksWithin(0) }

// take waits for the next request, which says whether the last timed out.
func (l *requests) take(ctx context.Context) (word uint32, err error) {
	for !l.AsksWithin(50*time.Millisecond) && ctx.Err() == nil {
	}
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case l.early != nil:
		word, l.early = *l.early, nil
		return word, nil
	case !l.futex.isActive():
		return readWord()
	case l.hungUp():
		return 0, io.EOF
	default:
		return 0, nil
	}
}
