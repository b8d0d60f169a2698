package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// FakeRoot is a scratch folder that stands for the root of the file system. A tool that
// runs in it finds a carried file by the same relative path as it once found the original.
type FakeRoot struct {
	root *os.Root
	// folder is the working folder that is mirrored.
	folder string
}

func NewFakeRoot(scratch, folder string) (*FakeRoot, error) {
	path, err := os.MkdirTemp(scratch, "sanshift-")
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(Absolute(path))
	if err != nil {
		return nil, err
	}
	f := &FakeRoot{root, folder}
	return f, f.MakeFolder(".")
}

func (f *FakeRoot) Remove() error { return errors.Join(f.root.Close(), os.RemoveAll(f.root.Name())) }

// inside is a path from the mirror's root. It is not tidied, since a tool
// will walk through each folder that it names.
func (f *FakeRoot) inside(path string) string {
	if !filepath.IsAbs(path) {
		path = f.folder + "/" + path
	}
	return "." + path
}

// Path is the real path of what mirrors another.
func (f *FakeRoot) Path(of string) string { return f.root.Name() + f.inside(of)[1:] }

func (f *FakeRoot) MakeFolder(path string) error { return f.root.MkdirAll(f.inside(path), 0o755) }

// Create makes a file that is not there yet.
func (f *FakeRoot) Create(path string, content []byte) error {
	if err := f.MakeFolder(FolderOf(path)); err != nil {
		return err
	}
	file, err := f.root.OpenFile(f.inside(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// Symlink makes a file that is not there yet, as a link to a real one.
func (f *FakeRoot) Symlink(path, target string) error {
	if err := f.MakeFolder(FolderOf(path)); err != nil {
		return err
	}
	return f.root.Symlink(target, f.inside(path))
}

// FolderOf is filepath.Dir without the tidying.
func FolderOf(path string) string { return path[:strings.LastIndexByte(path, '/')+1] + "." }

// UnlessExists forgives a second file at one path, as two spellings of it give.
func UnlessExists(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
