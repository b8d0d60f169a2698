// Package corpus reads folders of inputs. It never changes them.
package corpus

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// File is an input on disk.
type File struct {
	Path           string
	Size, Modified int64
}

// List finds the inputs in and below a folder. Like AFL++, it passes over hidden names.
func List(folder string) (files []File, err error) {
	root, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return nil, err
	}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		hidden := err == nil && path != root && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return filepath.SkipDir
		}
		if info, statErr := os.Stat(path); statErr == nil && info.Mode().IsRegular() && !hidden {
			files = append(files, File{path, info.Size(), info.ModTime().UnixNano()})
		}
		return err
	})
	return files, err
}

// Read returns the input, unless it has more bytes than the limit.
func (f File) Read(limit int) ([]byte, error) {
	if f.Size > int64(limit) {
		return nil, fmt.Errorf("%s is over %d bytes: raise --max-input-bytes", f.Path, limit)
	}
	return os.ReadFile(f.Path)
}

// LibFuzzerHome is the folder that a campaign's instances of libFuzzer share, and LibFuzzerMark the file by which it is known.
const (
	LibFuzzerHome = "libfuzzer"
	LibFuzzerMark = ".campaign"
)

// Instances lists the fuzzers' folders in a campaign's folder, which may be one itself.
func Instances(folder string) []string {
	entries, _ := os.ReadDir(folder)
	homes := []string{folder}
	for _, entry := range entries {
		homes = append(homes, filepath.Join(folder, entry.Name()))
	}
	return slices.DeleteFunc(homes, func(home string) bool {
		_, err := os.Stat(filepath.Join(home, "plot_data"))
		_, markErr := os.Stat(filepath.Join(home, LibFuzzerMark))
		return err != nil && markErr != nil
	})
}

// Load reads every input of a folder that must not be empty. Of a campaign's folder it reads the queues.
func Load(folder string, limit int) (inputs [][]byte, err error) {
	var folders []string
	for _, instance := range Instances(folder) {
		folders = append(folders, filepath.Join(instance, "queue"))
	}
	if folders == nil {
		folders = []string{folder}
	}
	var files []File
	for _, folder := range folders {
		more, err := List(folder)
		if files = append(files, more...); err != nil {
			return nil, fmt.Errorf("%w: give -i a folder of inputs", err)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no inputs: put at least one file there", folder)
	}
	for _, file := range files {
		input, err := file.Read(limit)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

// Sequence reads a folder's inputs in the order of their names.
func Sequence(folder string) (inputs [][]byte, err error) {
	files, err := List(folder)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no inputs", folder)
	}
	for i := 0; i < len(files) && err == nil; i++ {
		inputs = append(inputs, nil)
		inputs[i], err = os.ReadFile(files[i].Path)
	}
	return inputs, err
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
