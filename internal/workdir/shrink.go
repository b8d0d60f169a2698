package workdir

import (
	"os"
	"path/filepath"

	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// Shrunk is the folder of the inputs that have been taken out of the queue.
func (h Home) Shrunk() string { return h.path("shrunk") }

// ReadyToShrink brings together a queue that a kill has left in two folders.
func (h Home) ReadyToShrink() error {
	if !exists(h.path(resumingName)) && !exists(h.path(spareName)) {
		return nil
	}
	return h.rejoinQueue()
}

// Shrink moves inputs out of the queue. The campaign can be resumed wherever that is interrupted.
func (h Home) Shrink(needless []corpus.File) error {
	if len(needless) > 0 {
		if err := h.forgetNumbers(); err != nil {
			return err
		}
	}
	for _, file := range needless {
		content, err := os.ReadFile(file.Path)
		if err == nil {
			err = move(file.Path, filepath.Join(h.Shrunk(), ContentName(content)))
		}
		if err != nil {
			return err
		}
	}
	return h.renumber()
}

// Unshrink puts back all that Shrink has ever moved out, and counts it.
func (h Home) Unshrink() (count int, err error) {
	if err := h.ReadyToShrink(); err != nil {
		return 0, err
	}
	if err := h.forgetState(); err != nil {
		return 0, err
	}
	count, err = h.openQueue().takeBack(filesIn(h.Shrunk()))
	_ = os.Remove(h.Shrunk()) // unless something is left
	return count, err
}
