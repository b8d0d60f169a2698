package symbols

import (
	"bytes"
	"debug/elf"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// debugRoot is where a system keeps the debug information of its programs and libraries.
const debugRoot = "/usr/lib/debug"

// mappedFile is mapped, so that the debug information of a large program costs only the pages that are read. Whoever keeps a section has to keep the file.
type mappedFile struct {
	*elf.File
	path  string
	image []byte
	// inflated are the compressed sections that have been read.
	inflated map[string][]byte
}

// openFile gives nil for anything but an ELF file. The path comes from the target, which may be corrupt, so it may even be a
// pipe's.
func openFile(path string) *mappedFile {
	opened, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f := &mappedFile{path: path, inflated: map[string][]byte{}}
	if f.image, err = unix.Mmap(int(opened.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE); err != nil {
		return nil
	}
	runtime.AddCleanup(f, func(image []byte) { _ = unix.Munmap(image) }, f.image)
	if f.File, err = elf.NewFile(bytes.NewReader(f.image)); err != nil {
		return nil
	}
	return f
}

// section is empty if there is none.
func (f *mappedFile) section(name string) []byte {
	switch s := f.Section(name); {
	case s == nil || s.Type == elf.SHT_NOBITS:
		return nil
	case s.Flags&elf.SHF_COMPRESSED != 0:
		if f.inflated[name] == nil {
			f.inflated[name], _ = s.Data() // what can be read is of use
		}
		return f.inflated[name]
	default:
		return f.image[s.Offset:][:s.Size]
	}
}

// debugFile is the one that the build id or the debug link names, or else the file itself.
func (f *mappedFile) debugFile() *mappedFile {
	const noteHead = 16
	if note := f.section(".note.gnu.build-id"); len(note) > noteHead+1 {
		if other := openFile(fmt.Sprintf("%s/.build-id/%x/%x.debug", debugRoot, note[noteHead:][:1], note[noteHead+1:])); other != nil {
			return other
		}
	}
	link := f.section(".gnu_debuglink")
	name, checksum, _ := bytes.Cut(link, []byte{0})
	if len(checksum) < crc32.Size {
		return f
	}
	folder, _ := filepath.Abs(filepath.Dir(f.path))
	for _, folder := range []string{folder, filepath.Join(folder, ".debug"), filepath.Join(debugRoot, folder)} {
		if other := openFile(filepath.Join(folder, string(name))); other != nil && other.checksum() == f.ByteOrder.Uint32(link[len(link)-crc32.Size:]) {
			return other
		}
	}
	return f
}

func (f *mappedFile) checksum() uint32 {
	defer runtime.KeepAlive(f)
	return crc32.ChecksumIEEE(f.image)
}
