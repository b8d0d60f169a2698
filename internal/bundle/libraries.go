package bundle

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/sanshift/sanshift/internal/toolchain/cache"
)

// CachedLibraries returns a folder in the user's cache that holds the bundle's
// shared libraries, or nothing if the cache cannot be written. It stays until the bundle is closed.
func (b *Bundle) CachedLibraries() string {
	key := xxh3.New()
	for _, entry := range b.archive.File {
		if strings.HasPrefix(entry.Name, "libraries/") {
			_, _ = fmt.Fprintln(key, entry.Name, entry.UncompressedSize64, entry.CRC32)
		}
	}
	users, err := cache.Open()
	if err != nil {
		return ""
	}
	folder, lock, err := users.Libraries(fmt.Sprintf("%016x", key.Sum64()), b.unpackInto)
	if err == nil {
		*b.locks = append(*b.locks, lock)
	}
	return folder
}

// UnpackLibraries gives the libraries a folder, because the loader finds them by
// name. If that is not the cached one it is temporary, and the caller removes it.
func (b *Bundle) UnpackLibraries() (folder string, temporary bool, err error) {
	if folder = b.CachedLibraries(); folder != "" {
		return folder, false, nil
	}
	if folder, err = os.MkdirTemp("", "sanshift-"); err != nil {
		return "", false, fmt.Errorf("cannot unpack the shared libraries: %w: set TMPDIR to a writable folder", err)
	}
	if _, err := b.unpackInto(folder); err != nil {
		return "", false, errors.Join(err, os.RemoveAll(folder))
	}
	return folder, true, nil
}

func (b *Bundle) unpackInto(folder string) (added bool, err error) {
	for _, name := range b.libraryEntries() {
		path := filepath.Join(folder, name)
		if _, err := os.Stat(path); err == nil {
			continue
		}
		if err := WriteExecutable(path, func(to io.Writer) error { return b.copy(to, "libraries/"+name) }); err != nil {
			return added, err
		}
		added = true
	}
	return added, nil
}
