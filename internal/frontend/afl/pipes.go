package afl

import (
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

// pipes is the fuzzer, as far as it can be seen without reading.
type pipes struct{}

func (pipes) AsksWithin(timeout time.Duration) bool {
	for deadline := time.Now().Add(timeout); ; timeout = max(0, time.Until(deadline)) {
		if ready, err := unix.Poll([]unix.PollFd{{Fd: abi.FDFuzzerIn, Events: unix.POLLIN}}, int(timeout.Milliseconds())); !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}

func (pipes) HasUnread() bool {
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
