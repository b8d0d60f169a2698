package bucket

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// folder needs of a file system only that it renames atomically.
type folder struct {
	remoteClock
	root string
	// wasThere is set once the mark has been seen.
	wasThere atomic.Bool
}

func newFolder(root string) (Bucket, error) {
	root, err := filepath.Abs(root)
	return &folder{root: root}, err
}

func (f *folder) String() string { return f.root }

// present keeps a file system that has gone from passing for an empty one, and its mount point from being filled.
func (f *folder) present() error {
	_, err := os.Stat(filepath.Join(f.root, Mark))
	if err == nil {
		f.wasThere.Store(true)
	} else if f.wasThere.Load() {
		return fmt.Errorf("its %s has gone (%s)", Mark, errors.Unwrap(err).Error())
	}
	return nil
}

func (f *folder) Put(_ context.Context, key string, content []byte) error {
	if err := f.present(); err != nil {
		return err
	}
	final := filepath.Join(f.root, key)
	partial := filepath.Join(filepath.Dir(final), "."+rand.Text())
	defer os.Remove(partial)
	err := writeDurably(partial, content)
	if err == nil {
		err = os.Rename(partial, final)
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS) || errors.Is(err, unix.ENOTDIR) {
		return fmt.Errorf("%w (%w): choose a folder that every worker may write to", ErrRefused, err)
	} else if err != nil {
		return err
	}
	var written unix.Stat_t
	if err := unix.Stat(final, &written); err != nil {
		return err
	}
	f.hear(time.Unix(written.Ctim.Unix()))
	return f.present()
}

func writeDurably(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}

func readFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return readAtMost(file, info.Size(), limit)
}

func (f *folder) Get(_ context.Context, key string, limit int64) ([]byte, error) {
	content, err := readFile(filepath.Join(f.root, key), limit)
	if gone := f.present(); gone != nil {
		return nil, gone
	}
	return content, err
}

func (f *folder) List(_ context.Context, below, after string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		if f.walk(below, after, yield) {
			if err := f.present(); err != nil {
				yield(Object{}, err)
			}
		}
	}
}

// walk reads no folder that lies wholly before the key.
func (f *folder) walk(below, after string, yield func(Object, error) bool) (more bool) {
	entries, err := os.ReadDir(filepath.Join(f.root, below))
	if errors.Is(err, fs.ErrNotExist) {
		err = f.present()
	}
	if err != nil {
		yield(Object{}, err)
		return false
	}
	more = true
	for i := 0; i < len(entries) && more; i++ {
		switch entry, key := entries[i], path.Join(below, entries[i].Name()); {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir():
			more = (key+"/" < after && !strings.HasPrefix(after, key+"/")) || f.walk(key, after, yield)
		case key > after && entry.Type().IsRegular():
			if info, err := entry.Info(); err == nil {
				more = yield(Object{key, info.Size()}, nil)
			} else if !errors.Is(err, fs.ErrNotExist) {
				yield(Object{}, err)
				return false
			}
		}
	}
	return more
}

func (f *folder) Delete(_ context.Context, key string) error {
	if err := os.Remove(filepath.Join(f.root, key)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for key = path.Dir(key); strings.Contains(key, "/") && unix.Rmdir(filepath.Join(f.root, key)) == nil; {
		key = path.Dir(key)
	}
	return nil
}
