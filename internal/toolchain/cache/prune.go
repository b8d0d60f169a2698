package cache

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	capVariable   = "SANSHIFT_CACHE_MB"
	defaultCapMiB = 4096
	// A compile uses the plugin and other parts without holding the cache, so those stay for this long in any case.
	partsStay     = time.Hour
	librariesKind = "libraries"
)

// Hold keeps the cache from being pruned. Of those who hold it, the last to release it brings it down to its cap.
func (c Cache) Hold() (release func(), err error) {
	capMiB, err := strconv.ParseUint(cmp.Or(os.Getenv(capVariable), strconv.Itoa(defaultCapMiB)), 10, 40)
	if err != nil {
		return nil, fmt.Errorf("%s is %q: give a whole number of MiB", capVariable, os.Getenv(capVariable))
	}
	folder, err := share(c.root)
	if err != nil {
		return nil, fmt.Errorf("cannot use the cache: %w: set XDG_CACHE_HOME to a writable folder", err)
	}
	return func() {
		defer folder.Close()
		if unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil && c.markPruned(capMiB) {
			for _, e := range surplus(c.entries(), int64(capMiB)<<20) {
				_ = os.RemoveAll(e.path) // a cache that is only readable does not grow either
			}
		}
	}, nil
}

// prunedMark holds the cap to which the cache was last pruned. Whoever adds to the cache removes it, since another may be the last to release.
func (c Cache) prunedMark() string { return filepath.Join(c.root, "pruned") }

// markPruned reports whether there is anything to do.
func (c Cache) markPruned(capMiB uint64) bool {
	mark := strconv.FormatUint(capMiB, 10)
	if last, _ := os.ReadFile(c.prunedMark()); string(last) == mark {
		return false
	}
	_ = os.WriteFile(c.prunedMark(), []byte(mark), 0o644) // without it, the next one only looks again
	return true
}

// cachedItem is a file, or a folder of libraries.
type cachedItem struct {
	path string
	size int64
	used time.Time
	// isNeeded is set if some process may be using it now.
	isNeeded bool
}

func (c Cache) entries() (all []cachedItem) {
	for _, kind := range []string{"objects", "parts", librariesKind} {
		files, _ := os.ReadDir(filepath.Join(c.root, kind)) // there may be none yet
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				path := filepath.Join(c.root, kind, file.Name())
				isNeeded := (kind == "parts" && time.Since(info.ModTime()) <= partsStay) || (file.IsDir() && isShared(path))
				all = append(all, cachedItem{path, sizeOf(path), info.ModTime(), isNeeded})
			}
		}
	}
	return all
}

func sizeOf(path string) (size int64) {
	_ = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error { // what has gone takes no room
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	})
	return size
}

func isShared(path string) bool {
	folder, err := os.Open(path)
	if err != nil {
		return false
	}
	defer folder.Close()
	return unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
}

// surplus picks the entries that have gone unused for longest, until the others fit.
func surplus(all []cachedItem, limit int64) (picked []cachedItem) {
	var total int64
	for _, e := range all {
		total += e.size
	}
	slices.SortFunc(all, func(a, b cachedItem) int { return a.used.Compare(b.used) })
	for _, e := range all {
		if total > limit && !e.isNeeded {
			picked, total = append(picked, e), total-e.size
		}
	}
	return picked
}
