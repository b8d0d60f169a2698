package leaks

import (
	"fmt"
	"testing"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/report"
)

func named(frames []report.Frame) (places [][]explain.SourceFrame) {
	for _, f := range frames {
		f.Function, f.File = fmt.Sprint("ns::f", f.Offset, "(int)"), "/src/a.c"
		places = append(places, []explain.SourceFrame{{Frame: f}})
	}
	return places
}

// leaksOf writes a report, and reads it back. Offsets from 100 lie in libc.
func leaksOf(loss abi.Loss, stacks ...[]uint64) []Leak {
	f, list := &abi.RawFinding{}, &abi.LeakList{}
	f.Modules[0], f.Modules[1] = abi.LoadedModule{End: 100}, abi.LoadedModule{Begin: 100, End: 200}
	copy(f.Modules[1].Path[:], "/lib/libc.so.6")
	for i, stack := range stacks {
		list.Leaks[i] = abi.Leak{Loss: loss, Blocks: 1, Trace: abi.Trace{Depth: uint32(len(stack))}}
		copy(list.Leaks[i].Trace.PCs[:], stack)
		list.Count, list.Blocks, loss = list.Count+1, list.Blocks+1, abi.LossIndirect
	}
	return Parse(explain.Leaks(f, list, "prog", explain.Listing{}), named)
}

func TestCausesAreToldFromConsequences(t *testing.T) {
	for _, loss := range []abi.Loss{abi.LossDirect, abi.LossCycle} {
		if l := leaksOf(loss, []uint64{1, 2}, []uint64{3}, []uint64{3}); len(l) != 2 || !l[0].IsCause || l[1].IsCause || len(l[0].SourceFrames) != 2 || l[1].SourceFrames[0][0].Offset != 3 {
			t.Errorf("%+v", l)
		}
	}
}

func TestARuleReachesAsFarAsABugsID(t *testing.T) {
	rule := func(variant string, stack ...uint64) uint64 {
		return Rules{variant, "prog"}.ForStack(leaksOf(abi.LossDirect, stack)[0])
	}
	first := rule("a", 101, 1, 2, 3, 4)
	if rule("a", 101, 1, 2, 3, 5, 6) != first {
		t.Error("a fourth function of the program's counts")
	}
	for _, other := range []uint64{rule("a", 101, 1, 2, 9, 4), rule("a", 101, 1, 2), rule("a", 1, 2, 3, 4), rule("b", 101, 1, 2, 3, 4)} {
		if other == first {
			t.Error("another leak has the same rule")
		}
	}
}

func TestSuppressions(t *testing.T) {
	leak := leaksOf(abi.LossDirect, []uint64{101, 7, 999})[0]
	unknown, _ := ParseSuppressions("leak:<unknown module>")
	if frame, ok := unknown.Match(leak); !ok || frame.Module != "" {
		t.Errorf("a frame in no module gives %v, %v", frame, ok)
	}
	for pattern, offset := range map[string]uint64{"f7": 7, "^ns::f7(int)$": 7, "ns*7*t": 7, "libc.so": 101, "a.c$": 101, "^f7": 0, "f7$": 0, "f.": 0, "f[7]": 0} {
		s, err := ParseSuppressions("# comment\r\n\r\n leak:" + pattern + " \r\n")
		if frame, ok := s.Match(leak); err != nil || ok != (offset != 0) || frame.Offset != offset {
			t.Errorf("%s: %v, %v", pattern, frame, err)
		}
	}
	for _, bad := range []string{"leak:", "f7", "race:f7", "leak:\xff"} {
		if _, err := ParseSuppressions(bad); err == nil {
			t.Errorf("%q is taken", bad)
		}
	}
}
