package afl

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
)

// hello is what a target tells the fuzzer first.
type hello struct {
	mapSize     int
	sharedInput bool
	dictionary  []byte
	newDialect  bool
	futex       bool
}

// The bits of the dialect that every AFL++ understands.
const (
	oldOptions     = 0x80000001
	oldMapSize     = 0x40000000
	oldDictionary  = 0x10000000
	oldCmpLog      = 0x02000000 // we log as AFL++ 4 expects
	oldSharedInput = 0x01000000
)

// The words of the dialect of AFL++ 4.20 and later.
const (
	newVersion     = 0x41464c01
	newMapSize     = 0x1
	newSharedInput = 0x2
	newFutex       = 0x4
	newDictionary  = 0x800
)

// fuzzerConstants reads the strings in the fuzzer's executable, which tell its release.
func fuzzerConstants() []byte {
	file, err := elf.Open(fmt.Sprintf("/proc/%d/exe", fuzzerPid()))
	if err != nil {
		return nil
	}
	defer file.Close()
	// AFL's tools are small, and a fuzzer of another kind may be huge.
	constants := file.Section(".rodata")
	if constants == nil || constants.Size > 512<<10 {
		return nil
	}
	text, _ := constants.Data()
	return text
}

// speaksNewDialect goes by the fuzzer's executable, because the target speaks
// first, and an older fuzzer would misread the new hello.
func speaksNewDialect(constants []byte) bool {
	return os.Getenv(futexVariable) != "" || bytes.Contains(constants, []byte("new fork server model"))
}

// timeoutStatus is the status of a run whose decoy was killed. Most fuzzers know a timeout by their
// own clock, and if that has not run out, they would take a signal for a crash. But AFL 2.5x and its
// forks, which know of no input segment, count one only if the run has also died of their SIGKILL.
func timeoutStatus(constants []byte) unix.WaitStatus {
	if bytes.Contains(constants, []byte(coverageVariable)) && !bytes.Contains(constants, []byte(inputVariable)) {
		return unix.WaitStatus(unix.SIGKILL)
	}
	return 0
}

func bitIf(on bool, bit uint32) uint32 {
	if on {
		return bit
	}
	return 0
}

// send reports whether the fuzzer will put inputs in shared memory.
func (h hello) send(ctx context.Context, l *requests) (sharedInput bool, err error) {
	if h.newDialect {
		return h.sharedInput, h.sendNew()
	}
	offers := bitIf(h.sharedInput, oldSharedInput) | bitIf(h.dictionary != nil, oldDictionary)
	if err := writeWords(oldOptions | oldCmpLog | oldMapSize | uint32(h.mapSize-1)<<1 | offers); err != nil {
		return false, err
	}
	word, err := l.take(ctx)
	if err != nil {
		return false, err
	}
	// AFL 2.5x knows no offers, and LibAFL answers only if it takes one.
	if word&oldOptions != oldOptions {
		l.early = &word
		return false, nil
	}
	if word&offers&oldDictionary != 0 {
		err = h.sendDictionary()
	}
	return word&offers&oldSharedInput != 0, err
}

func (h hello) sendNew() error {
	if err := writeWords(newVersion); err != nil {
		return err
	}
	if answer, err := readWord(); err != nil {
		return err
	} else if answer != ^uint32(newVersion) {
		return fmt.Errorf("the fuzzer answered the hello with %#x: use AFL++ 4.04 or later", answer)
	}
	err := writeWords(newMapSize|bitIf(h.sharedInput, newSharedInput)|bitIf(h.futex, newFutex)|bitIf(h.dictionary != nil, newDictionary), uint32(h.mapSize))
	if err == nil && h.dictionary != nil {
		err = h.sendDictionary()
	}
	if err != nil {
		return err
	}
	return writeWords(newVersion)
}

// sendDictionary needs only one write, since a dictionary is smaller than a pipe.
func (h hello) sendDictionary() error {
	if err := writeWords(uint32(len(h.dictionary))); err != nil {
		return err
	}
	_, err := unix.Write(abi.FDFuzzerOut, h.dictionary)
	return err
}
