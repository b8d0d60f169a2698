package bundle

import (
	"archive/zip"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Origin stands for the folder of the program.
const Origin = "$ORIGIN"

// Path is where the bundle lies now.
func (b *Bundle) Path() (string, error) {
	return os.Readlink(fmt.Sprint("/proc/self/fd/", b.file.Fd()))
}

// OwnPath is what the program is to take for its executable's, when its bundle lies at the path.
// A bundle that was built into another folder has left the program's files behind. One that was moved has taken them along.
func (m *Manifest) OwnPath(path string) string {
	written, _ := filepath.EvalSymlinks(m.Written)
	program, err := filepath.EvalSymlinks(m.Source.Path)
	if err != nil || path != written || filepath.Dir(path) == filepath.Dir(program) {
		return path
	}
	return program
}

// OriginFolders are those that the program searches for libraries, when its executable has the path.
func (m *Manifest) OriginFolders(ownPath string) (folders []string) {
	for _, folder := range m.OriginPath {
		folders = append(folders, filepath.Dir(ownPath)+strings.TrimPrefix(folder, Origin))
	}
	return folders
}

// LibrariesIn finds the files that the loader would take from the folders, if all are the same as the bundle's copies.
func (b *Bundle) LibrariesIn(folders []string) (files []Source) {
	for _, name := range b.Libraries {
		at := slices.IndexFunc(folders, func(folder string) bool { return SourceOf(filepath.Join(folder, name)).Modified != 0 })
		if at < 0 {
			return nil
		}
		file := SourceOf(filepath.Join(folders[at], name))
		if !b.holds("libraries/"+name, file.Path) {
			return nil
		}
		files = append(files, file)
	}
	return files
}

func (b *Bundle) holds(entry, path string) bool {
	sum := crc32.NewIEEE()
	size, err := copyFile(sum, path)
	return err == nil && slices.ContainsFunc(b.archive.File, func(f *zip.File) bool {
		return f.Name == entry && f.CRC32 == sum.Sum32() && f.UncompressedSize64 == uint64(size)
	})
}
