package baseline

import (
	"bytes"
	"errors"
	"os"
)

// Held is a file that a snapshot can change through a descriptor or a mapping, even if it has no name.
type Held struct {
	file *os.File
	// offset is where a mapping lies in a process's memory.
	offset    int64
	isMapping bool
	content   []byte
}

// HoldFile takes over the file.
func HoldFile(file *os.File) (Held, error) {
	info, err := file.Stat()
	if err != nil {
		return Held{file: file}, err
	}
	content, err := contentOf(file, 0, info.Size())
	return Held{file: file, content: content}, err
}

// HoldMapping takes over a process's memory, as /proc has it. Pages beyond the end of the mapped file are left out.
func HoldMapping(memory *os.File, begin, end int64) Held {
	content, _ := contentOf(memory, begin, end-begin)
	return Held{memory, begin, true, content}
}

// Restore gives it its content back.
func (h Held) Restore(o Options) error {
	size := int64(len(h.content))
	if !h.isMapping {
		size++
	}
	if now, err := contentOf(h.file, h.offset, size); err == nil && bytes.Equal(now, h.content) {
		return nil
	} else if o.OnlyCompares {
		return ErrDiffers
	}
	_, err := h.file.WriteAt(h.content, h.offset)
	if !h.isMapping {
		err = errors.Join(err, h.file.Truncate(int64(len(h.content))))
	}
	return err
}

// Close lets go of it.
func (h Held) Close() error { return h.file.Close() }
