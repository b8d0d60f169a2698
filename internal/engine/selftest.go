package engine

import (
	"errors"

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
	h.block.Options.AbortOnError = 0
	for index := uint32(15); index <= 16; index++ {
		h.block.Options.SelfTest = index
		status, err := h.runOnce(h.unseen(h.detectingVariant()))
		switch {
		case err != nil:
			return err
		case index == 15 && status != 0:
			return errors.New("does not reach main: run the bundle by hand to see why")
		case index == 16 && h.block.Run.Verdict != control.VerdictFinding:
			return errors.New("misses a planted overflow: build the program with the system's malloc")
		}
	}
	return nil
}
