// Package scratch makes temporary folders that do not pile up when their owners are killed.
package scratch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	prefix = "sanshift-scratch-"
	// A new folder has this long to be locked.
	grace      = 10 * time.Second
	sweepEvery = time.Minute
)

// New makes a folder in another, or in the system's if that is empty. Its owner holds a lock on
// it, and those beside it that nobody holds are removed.
func New(parent string) (folder string, remove func() error, err error) {
	parent, _ = filepath.Abs(cmp.Or(parent, os.TempDir()))
	sweep(parent)
	var lock *os.File
	if folder, err = os.MkdirTemp(parent, prefix); err == nil {
		lock, err = os.Open(folder)
	}
	if err != nil {
		return "", nil, fmt.Errorf("no place for temporary files: %w: set TMPDIR", err)
	}
	_ = unix.Flock(int(lock.Fd()), unix.LOCK_SH) // where there are no locks, nothing is swept either
	return folder, func() error { return errors.Join(os.RemoveAll(folder), lock.Close()) }, nil
}

// swept has the time of this process's last sweep of each folder.
var swept sync.Map

// sweep is rare, since the folder may have many entries of others.
func sweep(parent string) {
	if last, ok := swept.Load(parent); ok && time.Since(last.(time.Time)) < sweepEvery {
		return
	}
	swept.Store(parent, time.Now())
	entries, _ := os.ReadDir(parent) // making the new folder will tell
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if folder, err := os.Open(filepath.Join(parent, entry.Name())); err == nil {
			if info, err := folder.Stat(); err == nil && time.Since(info.ModTime()) > grace && unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
				_ = os.RemoveAll(folder.Name()) // it may be another user's
			}
			_ = folder.Close() // it was only read
		}
	}
}

// IsOne reports whether a path is named as New names its folders.
func IsOne(path string) bool { return strings.HasPrefix(filepath.Base(path), prefix) }
