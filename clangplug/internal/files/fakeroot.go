package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// FakeRoot is a scratch folder that stands for "/". It lets a linker or an assembler run again long after a build: a
// saved file is put at its old path below the fake root, and the tool runs in the old working folder below it, so
// every relative path leads where it once did.
type FakeRoot struct {
	root *os.Root
	// folder is the old working folder.
	folder string
}

// NewFakeRoot makes an empty fake root inside scratch. Relative paths count from the folder.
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

// Remove deletes the fake root and all in it.
func (f *FakeRoot) Remove() error { return errors.Join(f.root.Close(), os.RemoveAll(f.root.Name())) }

// inside makes an old path relative to the fake root. It keeps each "..", because a tool that opens "a/../b" needs
// the folder a to exist.
func (f *FakeRoot) inside(path string) string {
	if !filepath.IsAbs(path) {
		path = f.folder + "/" + path
	}
	return "." + path
}

// Path is the real path of the file that stands for an old path.
func (f *FakeRoot) Path(of string) string { return f.root.Name() + f.inside(of)[1:] }

// MakeFolder makes a folder and its parents.
func (f *FakeRoot) MakeFolder(path string) error { return f.root.MkdirAll(f.inside(path), 0o755) }

// Create writes a new file. It fails if the path exists.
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

// Symlink makes a new link to a real file. It fails if the path exists.
func (f *FakeRoot) Symlink(path, target string) error {
	if err := f.MakeFolder(FolderOf(path)); err != nil {
		return err
	}
	return f.root.Symlink(target, f.inside(path))
}

// FolderOf is like filepath.Dir, but keeps each "..".
func FolderOf(path string) string { return path[:strings.LastIndexByte(path, '/')+1] + "." }

// UnlessExists drops the error that a file exists, which arises when two paths name the same file.
func UnlessExists(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
