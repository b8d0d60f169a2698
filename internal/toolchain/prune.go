package toolchain

import (
	"cmp"
	"errors"
	"fmt"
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
	partsStay = time.Hour
)

// Hold keeps the cache from being pruned. Of those who hold it, the last to release it brings it down to its cap.
func (t *Toolchain) Hold() (release func(), err error) {
	capMiB, err := strconv.ParseUint(cmp.Or(os.Getenv(capVariable), strconv.Itoa(defaultCapMiB)), 10, 40)
	if err != nil {
		return nil, fmt.Errorf("%s is %q: give a whole number of MiB", capVariable, os.Getenv(capVariable))
	}
	folder, err := os.Open(t.cache)
	if errors.Is(err, os.ErrNotExist) && os.MkdirAll(t.cache, 0o755) == nil {
		folder, err = os.Open(t.cache)
	}
	if err == nil {
		err = unix.Flock(int(folder.Fd()), unix.LOCK_SH)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the cache: %w: set XDG_CACHE_HOME to a writable folder", err)
	}
	return func() {
		defer folder.Close()
		if unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil && t.markPruned(capMiB) {
			for _, e := range surplus(t.entries(), int64(capMiB)<<20, time.Now()) {
				_ = os.Remove(e.path) // a cache that is only readable does not grow either
			}
		}
	}, nil
}

// prunedMark holds the cap to which the cache was last pruned. Whoever adds to the cache removes it, since another may be the last to release.
func (t *Toolchain) prunedMark() string { return filepath.Join(t.cache, "pruned") }

// markPruned reports whether there is anything to do.
func (t *Toolchain) markPruned(capMiB uint64) bool {
	mark := strconv.FormatUint(capMiB, 10)
	if last, _ := os.ReadFile(t.prunedMark()); string(last) == mark {
		return false
	}
	_ = os.WriteFile(t.prunedMark(), []byte(mark), 0o644) // without it, the next one only looks again
	return true
}

type entry struct {
	path   string
	size   int64
	used   time.Time
	isPart bool
}

func (t *Toolchain) entries() (all []entry) {
	for _, kind := range []string{"objects", "parts"} {
		files, _ := os.ReadDir(filepath.Join(t.cache, kind)) // there may be none yet
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				all = append(all, entry{filepath.Join(t.cache, kind, file.Name()), info.Size(), info.ModTime(), kind == "parts"})
			}
		}
	}
	return all
}

// surplus picks the entries that have gone unused for longest, until the others fit.
func surplus(all []entry, limit int64, now time.Time) (picked []entry) {
	var total int64
	for _, e := range all {
		total += e.size
	}
	slices.SortFunc(all, func(a, b entry) int { return a.used.Compare(b.used) })
	for _, e := range all {
		if total > limit && (!e.isPart || now.Sub(e.used) > partsStay) {
			picked, total = append(picked, e), total-e.size
		}
	}
	return picked
}
