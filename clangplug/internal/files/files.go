// Package files holds what the wrapper, the recorded link and the builder all do with files: telling objects from
// archives and libraries, scratch files, response files and fake roots.
package files

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"regexp"

	"github.com/sanshift/sanshift/internal/toolchain/scratch"
)

// FileType is what a linker takes a file for.
type FileType int

const (
	// The types. LLVM bitcode counts as an object, and a linker script as Other.
	Other FileType = iota
	Object
	archive
	Library
)

// TypeOf goes by a file's first bytes, as a linker does. A file that cannot be read is Other.
func TypeOf(path string) FileType {
	file, err := os.Open(path)
	if err != nil {
		return Other
	}
	defer file.Close()
	head := make([]byte, elf.EI_NIDENT+2)
	_, _ = file.ReadAt(head, 0) // what a short file lacks stays zero
	isELF, kind := string(head[:4]) == elf.ELFMAG, elf.Type(binary.LittleEndian.Uint16(head[elf.EI_NIDENT:]))
	switch magic := string(head[:len(ArchiveMagic)]); {
	case magic == ArchiveMagic || magic == thinArchiveMagic:
		return archive
	case isELF && kind == elf.ET_REL, IsBitcode(head):
		return Object
	case isELF && kind == elf.ET_DYN:
		return Library
	default:
		return Other
	}
}

// IsBitcode goes by the first bytes of a file.
func IsBitcode(content []byte) bool { return bytes.HasPrefix(content, []byte("BC\xc0\xde")) }

// IsFile reports whether the path leads to a regular file.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

var systemFolder = regexp.MustCompile(`^(/usr)?/lib(32|64|x32)?(/|$)`)

// IsSystemFolder reports whether a path lies in one of the system's folders of libraries.
func IsSystemFolder(path string) bool { return systemFolder.MatchString(Absolute(path)) }

var rustLibrary = regexp.MustCompile(`/lib/rustlib/[^/]+/lib/[^/]+\.rlib$`)

// IsRustLibrary reports whether a path is that of a part of Rust's prebuilt standard library.
func IsRustLibrary(path string) bool { return rustLibrary.MatchString(path) }

// Absolute is filepath.Abs, but leaves the path as it is if the working folder is gone.
func Absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

// Find gives the path of the file in the first folder that has it, or "".
func Find(name string, folders []string) string {
	for _, folder := range folders {
		if path := filepath.Join(folder, name); IsFile(path) {
			return path
		}
	}
	return ""
}

// ScratchFolder makes a temporary folder. Its path is absolute, so tools can use it from any working folder.
func ScratchFolder() (folder string, remove func(), err error) {
	folder, removeAll, err := scratch.New("")
	return folder, func() { _ = removeAll() }, err // the next build sweeps up what stays
}

// WriteTemp makes a file with a new name, as os.CreateTemp does, and returns its path.
func WriteTemp(folder, pattern string, content []byte) (string, error) {
	file, err := os.CreateTemp(folder, pattern)
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}

// Digest is a 128-bit hash of the pieces, in hex.
func Digest(pieces ...[]byte) string {
	sum := sha256.New()
	for _, piece := range pieces {
		sum.Write(binary.AppendUvarint(nil, uint64(len(piece))))
		sum.Write(piece)
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}
