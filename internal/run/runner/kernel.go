package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// What is done about the ways in which hosts configure their kernels.

// MemoryFile makes a file for data that lasts until Close.
func (h *Host) MemoryFile(name string) (*os.File, error) {
	return h.memoryFile(name, unix.MFD_NOEXEC_SEAL)
}

// memoryFile says what the file is for, as vm.memfd_noexec may demand. Kernels before 6.3 know no such flag.
func (h *Host) memoryFile(name string, use int) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|use)
	if errors.Is(err, unix.EINVAL) {
		fd, err = unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	}
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), name)
	h.OnClose(file.Close)
	return file, nil
}

// namelessCopy unpacks a variant into memory or, where that may not be executed, into a file that is deleted at once.
func (h *Host) namelessCopy(variant string) (*os.File, error) {
	if file, err := h.memoryFile("sanshift-"+variant, unix.MFD_EXEC); err == nil {
		return file, h.Spec.Bundle.CopyVariant(file, variant)
	}
	cache, _ := os.UserCacheDir()
	path, _ := h.Spec.Bundle.Path()
	for _, folder := range []string{os.TempDir(), cache, filepath.Dir(path)} {
		var system unix.Statfs_t
		if unix.Statfs(folder, &system) != nil || system.Flags&unix.ST_NOEXEC != 0 {
			continue
		}
		if file, err := os.CreateTemp(folder, ".sanshift-"); err == nil {
			return h.fillAndReopen(file, variant)
		}
	}
	return nil, fmt.Errorf("cannot unpack the %s variant where it may run: set vm.memfd_noexec below 2, or TMPDIR to a writable folder without noexec", variant)
}

// fillAndReopen closes the file for writing, or it could not be executed.
func (h *Host) fillAndReopen(written *os.File, variant string) (*os.File, error) {
	file, err := os.Open(written.Name())
	if err == nil {
		h.OnClose(file.Close)
	}
	return file, errors.Join(err, os.Remove(written.Name()), written.Chmod(0o700), h.Spec.Bundle.CopyVariant(written, variant), written.Close())
}

// The kernel leaves room for the whole stack, and puts libraries below that. Beyond
// hugeStack, with 32 bits of randomness, they can land where the shadow must lie.
const (
	hugeStack    = 1 << 40
	boundedStack = 64 << 20
)

var stackLimit sync.Mutex

// withBoundedStack has the processes that a function starts inherit a limit that is not huge.
func withBoundedStack(start func()) {
	stackLimit.Lock()
	defer stackLimit.Unlock()
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_STACK, &limit) == nil && limit.Cur > hugeStack && unix.Setrlimit(unix.RLIMIT_STACK, &unix.Rlimit{Cur: boundedStack, Max: limit.Max}) == nil {
		defer unix.Setrlimit(unix.RLIMIT_STACK, &limit) //nolint:errcheck // it is within the hard limit
	}
	start()
}
