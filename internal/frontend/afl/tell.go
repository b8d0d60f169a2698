package afl

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func isNull(file *os.File) bool {
	info, err := file.Stat()
	null, _ := os.Stat(os.DevNull)
	return err == nil && os.SameFile(info, null)
}

// Tell prints one line. A fuzzer discards its target's stderr, so under one the line goes to the fuzzer's.
func Tell(message string) {
	to := os.Stderr
	if Present() && isNull(to) {
		if fuzzers := stderrOf(fuzzerPid()); fuzzers != nil {
			defer fuzzers.Close()
			to = fuzzers
		}
	}
	_, _ = fmt.Fprintln(to, "sanshift:", message)
}

func stderrOf(pid int) *os.File {
	// The very descriptor shares its offset, so in a log file nothing is overwritten.
	if process, err := unix.PidfdOpen(pid, 0); err == nil {
		defer unix.Close(process)
		if fd, err := unix.PidfdGetfd(process, 2, 0); err == nil {
			return os.NewFile(uintptr(fd), "stderr")
		}
	}
	file, _ := os.OpenFile(fmt.Sprintf("/proc/%d/fd/2", pid), os.O_WRONLY|os.O_APPEND|unix.O_NOCTTY, 0)
	return file
}
