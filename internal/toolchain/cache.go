package toolchain

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Cached returns the path of a file in the cache, calling create if it is
// missing. Of several processes that ask at once, one creates and the rest wait.
func (t *Toolchain) Cached(name string, create func(out string) error) (string, error) {
	path := filepath.Join(t.cache, name)
	if t.Holds(name) {
		_ = os.Chtimes(path, time.Time{}, time.Now()) // the last use, which a cache that is only readable has no need of
		return path, nil
	}
	lock, err := lockFile(path + ".lock")
	if err != nil {
		return "", fmt.Errorf("cannot write to the cache: %w: set XDG_CACHE_HOME to a writable folder", err)
	}
	defer lock.Close()
	defer os.Remove(lock.Name())
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	// A latecomer may hold a new lock file, so the partial file has a name of its own.
	partial := fmt.Sprintf("%s.%d-%d", path, os.Getpid(), lock.Fd())
	defer os.Remove(partial)
	if err := create(partial); err != nil {
		return "", err
	}
	defer os.Remove(t.prunedMark())
	return path, os.Rename(partial, path)
}

// Holds reports whether the cache has a file.
func (t *Toolchain) Holds(name string) bool { return exists(filepath.Join(t.cache, name)) }

func lockFile(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
