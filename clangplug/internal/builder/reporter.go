package builder

import (
	"debug/elf"
	"fmt"
	"os"

	"github.com/pierrec/lz4/v4"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/internal/bundle"
)

// packedReporter is the object by which a checked program carries a copy of this executable, to write its reports.
// child/alone/unpack.c reads it.
func (b Builder) packedReporter() (cObject, error) {
	self, err := os.Executable()
	if err != nil {
		return cObject{}, err
	}
	size, err := loadedSize(self)
	if err != nil {
		return cObject{}, err
	}
	packed, err := b.Cached("parts/"+files.Digest(fmt.Append(nil, bundle.SourceOf(self)))+"-reporter.lz4", func(out string) error {
		image, err := os.ReadFile(self)
		if err != nil {
			return err
		}
		block := make([]byte, lz4.CompressBlockBound(int(size)))
		used, err := lz4.CompressBlockHC(image[:size], block, lz4.Level5, nil, nil)
		if err != nil {
			return err
		}
		// Fuzzers tell what a file is by texts in it, such as LLVMFuzzerTestOneInput, and this executable has them all.
		for i := range block {
			block[i] = ^block[i]
		}
		return os.WriteFile(out, block[:used], 0o644)
	})
	return childObject("reporter", fmt.Sprintf("-DPACKED_PATH=%q", fmt.Sprintf("%q", files.Absolute(packed))), fmt.Sprint("-DUNPACKED_SIZE=", size)), err
}

// loadedSize is how much of an executable is needed to run it. Its symbols and debug information come after that.
func loadedSize(path string) (size uint64, err error) {
	file, err := elf.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for _, segment := range file.Progs {
		size = max(size, segment.Off+segment.Filesz)
	}
	return size, nil
}
