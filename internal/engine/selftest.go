package engine

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/sanshift/sanshift/internal/control"
)

// SelfTest runs the pinned store's variant twice, on the last byte of a block
// and on the one after. It fails unless just the second is a finding.
func SelfTest(p Program) (err error) {
	h, err := openHost(p, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.close()) }()
	stderr, err := h.memoryFile("sanshift-stderr")
	if err != nil {
		return err
	}
	h.block.Options.AbortOnError = 0
	for index := uint32(15); index <= 16; index++ {
		h.block.Options.SelfTest = index
		l := h.unseen(h.detectingVariant())
		l.files[2] = stderr.Fd()
		status, err := h.runOnce(l)
		switch {
		case err != nil:
			return err
		case index == 15 && status != 0:
			said, _ := io.ReadAll(io.NewSectionReader(stderr, 0, 300))
			return fmt.Errorf("does not reach main: mend what it complains of: %q", bytes.TrimSpace(said))
		case index == 16 && h.block.Run.Cause != control.CauseFinding:
			return errors.New("misses a planted overflow: build the program with the system's malloc")
		}
	}
	return nil
}
