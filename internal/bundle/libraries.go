package bundle

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"
)

// UnpackLibraries returns a folder that holds the bundle's shared libraries,
// because the loader finds libraries by name. The folder is kept in the user's
// cache. Where that cannot be written it is temporary, and the caller removes it.
func (b *Bundle) UnpackLibraries() (folder string, temporary bool, err error) {
	key := xxh3.New()
	for _, entry := range b.archive.File {
		if strings.HasPrefix(entry.Name, "libraries/") {
			_, _ = fmt.Fprintln(key, entry.Name, entry.UncompressedSize64, entry.CRC32)
		}
	}
	if cache, err := os.UserCacheDir(); err == nil {
		folder = filepath.Join(cache, "sanshift", "libraries", fmt.Sprintf("%016x", key.Sum64()))
		if os.MkdirAll(folder, 0o755) == nil && b.unpackInto(folder) == nil {
			return folder, false, nil
		}
	}
	if folder, err = os.MkdirTemp("", "sanshift-"); err != nil {
		return "", false, fmt.Errorf("cannot unpack the shared libraries: %w: set TMPDIR to a writable folder", err)
	}
	if err := b.unpackInto(folder); err != nil {
		return "", false, errors.Join(err, os.RemoveAll(folder))
	}
	return folder, true, nil
}

func (b *Bundle) unpackInto(folder string) error {
	for _, name := range b.libraryEntries() {
		path := filepath.Join(folder, name)
		if _, err := os.Stat(path); err == nil {
			continue
		}
		if err := WriteExecutable(path, func(to io.Writer) error { return b.copy(to, "libraries/"+name) }); err != nil {
			return err
		}
	}
	return nil
}
