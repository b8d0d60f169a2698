package clangplug

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// mirror is a scratch folder that stands for the root of the file system. A tool that
// runs in it finds a carried file by the same relative path as it once found the original.
type mirror struct {
	root *os.Root
	// folder is the working folder that is mirrored.
	folder string
}

func newMirror(scratch, folder string) (*mirror, error) {
	path, err := os.MkdirTemp(scratch, "sanshift-")
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(absolute(path))
	if err != nil {
		return nil, err
	}
	m := &mirror{root, folder}
	return m, m.makeFolder(".")
}

func (m *mirror) remove() error { return errors.Join(m.root.Close(), os.RemoveAll(m.root.Name())) }

// inside is a path from the mirror's root. It is not tidied, since a tool
// will walk through each folder that it names.
func (m *mirror) inside(path string) string {
	if !filepath.IsAbs(path) {
		path = m.folder + "/" + path
	}
	return "." + path
}

// path is the real path of what mirrors another.
func (m *mirror) path(of string) string { return m.root.Name() + m.inside(of)[1:] }

func (m *mirror) makeFolder(path string) error { return m.root.MkdirAll(m.inside(path), 0o755) }

// create makes a file that is not there yet.
func (m *mirror) create(path string, content []byte) error {
	if err := m.makeFolder(folderOf(path)); err != nil {
		return err
	}
	file, err := m.root.OpenFile(m.inside(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// link makes a file that is not there yet, as a link to a real one.
func (m *mirror) link(path, target string) error {
	if err := m.makeFolder(folderOf(path)); err != nil {
		return err
	}
	return m.root.Symlink(target, m.inside(path))
}

// folderOf is filepath.Dir without the tidying.
func folderOf(path string) string { return path[:strings.LastIndexByte(path, '/')+1] + "." }

// unlessExists forgives a second file at one path, as two spellings of it give.
func unlessExists(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
