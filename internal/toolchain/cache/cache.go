// Package cache keeps what has been compiled or unpacked in ~/.cache/sanshift, below a cap.
package cache

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Cache may be deleted at any time at which nothing is being built or run.
type Cache struct{ root string }

// Open gives the user's.
func Open() (Cache, error) {
	folder, err := os.UserCacheDir()
	if err != nil {
		return Cache{}, fmt.Errorf("no cache folder: %w: set XDG_CACHE_HOME", err)
	}
	return Cache{filepath.Join(folder, "sanshift")}, nil
}

// Libraries gives a folder for a bundle's shared libraries, which stays until the lock is closed.
// The function puts there what is missing, and reports whether anything was.
func (c Cache) Libraries(key string, fill func(folder string) (added bool, err error)) (folder string, lock io.Closer, err error) {
	folder = filepath.Join(c.root, librariesKind, key)
	held, err := share(folder)
	if err != nil {
		return "", nil, err
	}
	added, err := fill(folder)
	if err != nil {
		return "", nil, errors.Join(err, held.Close())
	}
	markUsed(folder)
	// A machine that only runs bundles has no build to prune its cache.
	if added {
		_ = os.Remove(c.prunedMark()) // there may be none
		if release, err := c.Hold(); err == nil {
			release()
		}
	}
	return folder, held, nil
}

// share makes a folder, and takes the lock that all its users hold.
func share(path string) (*os.File, error) {
	_ = os.MkdirAll(path, 0o755) // opening will tell
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_SH); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

// markUsed leaves alone what a link leads to, which is the user's.
func markUsed(path string) {
	_ = unix.Lutimes(path, nil) // a cache that is only readable has no need of that
}

// Cached returns the path of a file in the cache, calling create if it is
// missing. Of several processes that ask at once, one creates and the rest wait.
func (c Cache) Cached(name string, create func(out string) error) (string, error) {
	path := filepath.Join(c.root, name)
	if c.Holds(name) {
		markUsed(path)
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
	defer os.Remove(c.prunedMark())
	return path, os.Rename(partial, path)
}

// Holds reports whether the cache has a file.
func (c Cache) Holds(name string) bool {
	_, err := os.Stat(filepath.Join(c.root, name))
	return err == nil
}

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
