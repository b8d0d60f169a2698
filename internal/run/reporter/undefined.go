package reporter

import (
	"cmp"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/report"
)

// ExplainUndefined puts the stack into what UBSan has printed.
func (r *Reporter) ExplainUndefined(q *abi.Questions, f *abi.RawFinding) string {
	text := unix.ByteSliceToString(q.Text[:])
	if f.Size == 0 || f.Size > uint64(len(text)) {
		return text
	}
	return text[:f.Size] + explain.Stack(f, r.Bundle.Program) + text[f.Size:]
}

// WriteSource answers abi.AskSource. It does so with symbolize=0 too, since a suppression may depend on it.
func (r *Reporter) WriteSource(to []byte, v *traits.Variant, f report.Frame) {
	if places := r.Symbolizer(v).SourceFrames([]report.Frame{f})[0]; len(places) > 0 {
		f = places[0].Frame
	}
	text := fmt.Sprintf("%.2000s\n%.2000s:%d:%d\n\n", cmp.Or(f.Function, "??"), cmp.Or(f.File, "??"), f.Line, f.Column)
	setText(to, text)
}

func (r *Reporter) answerUndefined(v *traits.Variant, q *abi.Questions, f *abi.RawFinding) {
	if q.Question == abi.AskSource {
		r.WriteSource(q.Text[:], v, explain.FrameOf(f, r.Bundle.Program))
		return
	}
	raw, usual := r.New(v, int(f.Pid), r.ExplainUndefined(q, f)), r.ASan
	// As with clang, UBSAN_OPTIONS has the last word on where a report goes and how it looks. UBSan has refused a wrong list.
	if options, err := config.ParseASan(usual.String(), unix.ByteSliceToString(f.Object.Name[:])); err == nil {
		r.ASan = options
	}
	r.write(raw, "", f.Listeners)
	r.ASan, q.Text[0] = usual, 0
}
