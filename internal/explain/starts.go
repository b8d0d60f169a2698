package explain

import (
	"debug/elf"
	"io"
	"slices"
)

// startOfFunction finds where the function around a site begins, in a module without symbols too.
func (s *Symbolizer) startOfFunction(at site) uint64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	starts, read := s.starts[at.module]
	if !read {
		starts = functionStarts(s.path(at.module))
		s.starts[at.module] = starts
	}
	if after, _ := slices.BinarySearch(starts, at.offset+1); after > 0 {
		return starts[after-1]
	}
	return at.offset
}

// functionStarts reads the sorted table by which an unwinder finds functions, in the one encoding that linkers write.
func functionStarts(path string) (starts []uint64) {
	const usualHead, headSize, entrySize = "\x01\x1b\x03\x3b", 12, 8
	file, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type != elf.PT_GNU_EH_FRAME {
			continue
		}
		table, err := io.ReadAll(segment.Open())
		if err != nil || len(table) < headSize || string(table[:len(usualHead)]) != usualHead {
			return nil
		}
		for table = table[headSize:]; len(table) >= entrySize; table = table[entrySize:] {
			starts = append(starts, segment.Vaddr+uint64(int32(file.ByteOrder.Uint32(table))))
		}
	}
	return starts
}
