// Package corpus reads plain folders of inputs. It never changes them.
package corpus

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// File is an input on disk. Modified is in nanoseconds since 1970.
type File struct {
	Path           string
	Size, Modified int64
}

// ErrBadFile is the cause of each error that concerns one input, and so need not stop the others.
var ErrBadFile = errors.New("is left out")

// BadFile makes such an error.
func BadFile(path string, cause error) error {
	if inner, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = inner.Err
	}
	return fmt.Errorf("%q %w: %w", path, ErrBadFile, cause)
}

// List finds the inputs in and below a folder, in the order of their names. Like AFL++, it passes over hidden names.
// A folder below that cannot be read is listed as a file, so that reading it tells the user.
func List(folder string) (files []File, err error) {
	root, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return nil, err
	}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, walkErr error) error {
		isHidden := path != root && strings.HasPrefix(entry.Name(), ".")
		info, statErr := os.Stat(path)
		switch {
		case path == root && walkErr != nil:
			return walkErr
		case isHidden && entry.IsDir():
			return filepath.SkipDir
		case !isHidden && statErr == nil && (info.Mode().IsRegular() || walkErr != nil):
			files = append(files, File{path, info.Size(), info.ModTime().UnixNano()})
		}
		return nil
	})
	return files, err
}

// Read returns the input, unless it has more bytes than the limit.
func (f File) Read(limit int) (input []byte, err error) {
	if f.Size <= int64(limit) {
		if input, err = os.ReadFile(f.Path); err != nil {
			return nil, BadFile(f.Path, err)
		}
	}
	if f.Size > int64(limit) || len(input) > limit {
		return nil, BadFile(f.Path, fmt.Errorf("it is over %d bytes: raise --max-input-bytes", limit))
	}
	return input, nil
}

// Sequence reads a folder's inputs in the order of their names.
func Sequence(folder string) (inputs [][]byte, err error) {
	files, err := List(folder)
	if err == nil && len(files) == 0 {
		err = errors.New("it holds no inputs")
	}
	for i := 0; i < len(files) && err == nil; i++ {
		inputs = append(inputs, nil)
		inputs[i], err = os.ReadFile(files[i].Path)
	}
	if err != nil {
		return nil, BadFile(folder, err)
	}
	return inputs, nil
}

// Contains reports whether a path is the folder, or lies in it. The path need not exist yet.
func Contains(folder, path string) bool {
	outer, err := os.Stat(folder)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	for path, _ = filepath.Abs(path); err == nil; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(outer, info) {
			return true
		}
		if path == "/" {
			break
		}
	}
	return false
}

// Overlap reports whether one of two paths lies in the other.
func Overlap(a, b string) bool { return Contains(a, b) || Contains(b, a) }
