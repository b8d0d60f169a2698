package runner

import (
	"encoding/binary"
	"slices"

	"github.com/sanshift/sanshift/internal/abi"
)

// loopRecordSize bounds the inputs of one child's loop: the loop ends when its record is full.
const loopRecordSize = 8 << 20

// loopRecord is where a harness's loop notes the inputs that it has run.
type loopRecord struct {
	*abi.LoopRecord
	memory []byte
}

func (p *Pool) newLoopRecord(mailbox int) (r loopRecord, err error) {
	r.LoopRecord = &p.block.Mailboxes[mailbox].Loop
	if r.memory, r.ID, err = p.Host.attach(NoSegment, loopRecordSize); err == nil {
		r.Size = loopRecordSize
	}
	return r, err
}

func (r loopRecord) inputs() (inputs [][]byte) {
	if r.LoopRecord == nil {
		return nil
	}
	for rest := slices.Clone(r.memory[:min(int(r.Used), len(r.memory))]); len(rest) >= 4; {
		end := min(4+int(binary.NativeEndian.Uint32(rest)), len(rest))
		inputs, rest = append(inputs, rest[4:end]), rest[end:]
	}
	return inputs
}
