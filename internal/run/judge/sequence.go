package judge

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/sanshift/sanshift/report"
)

// Shortening a sequence stops at the first of these.
const (
	maxReplays    = 200
	maxReplayTime = 10 * time.Second
)

// signatureFrames is how many frames tell the crashes of sequences apart.
const signatureFrames = 3

// Signature is the same for two crashes of one bug in one variant.
func (r *Run) Signature() string {
	parsed, err := report.Parse(r.Report)
	if err != nil {
		return fmt.Sprint(r.Cause, " ", r.Status.Signal())
	}
	signature := parsed.Bug
	// The top of an abort's stack is always libc's.
	own := slices.DeleteFunc(parsed.Stack, func(f report.Frame) bool { return filepath.Base(f.Module) == "libc.so.6" })
	for _, frame := range own[:min(len(own), signatureFrames)] {
		signature += fmt.Sprintf(" %s+%#x", frame.Module, frame.Offset)
	}
	return signature
}

func (h *evaluation) replay(s Setup, after [][]byte) *Run {
	return h.run(Step{Purpose: Replay, Setup: h.confirmer(s).with(Replaying), After: after})
}

// decideSequence judges a sequence that was kept: a crash of any of its inputs is its own.
func (h *evaluation) decideSequence() {
	r := h.replay(h.Store, h.After)
	h.conclude(r)
	if !h.over() {
		h.Err = r.Failure
	}
}

// explainByEarlierInputs looks into a crash in a harness's loop that a fresh process did not repeat. It only asks for replays:
// keepTheRest later keeps the shortest that has crashed.
func (h *evaluation) explainByEarlierInputs() {
	at := slices.IndexFunc(h.runs[:h.used], func(r Run) bool { return len(r.Earlier) > 0 && r.ending() == crashed })
	if at < 0 {
		return
	}
	setup, earlier := h.runs[at].Setup, h.runs[at].Earlier
	whole := h.replay(setup, earlier)
	if whole.ending() != crashed || !whole.ofThisInput() {
		return
	}
	signature, replays, spent := whole.Signature(), 1, whole.Cost
	more := func() bool { return !h.over() && replays < maxReplays && spent < maxReplayTime }
	if h.Explained[signature] {
		return
	}
	shorten(earlier, more, func(candidate [][]byte) bool {
		r := h.replay(setup, candidate)
		replays, spent = replays+1, spent+r.Cost
		return r.ending() == crashed && r.ofThisInput() && r.Signature() == signature
	})
}

// shorten leaves out ever smaller parts of a sequence, until no single input can go. None is left out last: alone, the input is clean.
func shorten(inputs [][]byte, more func() bool, crashes func([][]byte) bool) {
	for size := len(inputs) / 2; size > 0 && more(); {
		before := len(inputs)
		for at := 0; at < len(inputs) && more(); {
			candidate := slices.Concat(inputs[:at], inputs[min(at+size, len(inputs)):])
			if len(candidate) > 0 && crashes(candidate) {
				inputs = candidate
			} else {
				at += size
			}
		}
		if size > 1 || len(inputs) == before {
			size = min(size/2, len(inputs))
		}
	}
}
