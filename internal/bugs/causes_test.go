package bugs

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/report"
)

const parser = `int get(char *p, int i) { return p[i]; }
int look(int i) { return table[i]; }
void item(char *record) {
  switch (record[0]) {
  case 1:
    row = get(record, 2);
    column = get(record, 4);
    break;
  case 2:
    width = get(record, 2);
    height = record[9];
  }
}
`

// stackAt takes lines of the parser. Any later one is a long function of its own.
func stackAt(lines ...int) (stack []Frame) {
	for _, line := range lines {
		f := Frame{Frame: report.Frame{Function: fmt.Sprint("f", line), File: "/src/p.c", Line: line}, StartLine: line - 10}
		if line <= 13 {
			f.StartLine = min(line, 3)
			f.Function = []string{"get", "look", "item"}[f.StartLine-1]
		}
		stack = append(stack, f)
	}
	return stack
}

func blockAt(line int) Object { return Object{Allocated: []report.Frame{stackAt(line)[0].Frame}} }

func freedAt(line int) Object {
	o := blockAt(90)
	o.Freed = blockAt(line).Allocated
	return o
}

func TestBugsShareACauseIfOneFixWouldCureThem(t *testing.T) {
	type bug struct {
		kind   string
		object Object
		stack  []Frame
	}
	const overflow, afterFree = "heap-buffer-overflow", "heap-use-after-free"
	input, table := blockAt(90), Object{Global: "table"}
	for name, c := range map[string]struct {
		a, b  bug
		share bool
	}{
		"a helper's two callers":        {bug{overflow, input, stackAt(1, 20, 50)}, bug{overflow, input, stackAt(1, 30, 50)}, false},
		"two cases of a switch":         {bug{overflow, input, stackAt(1, 7, 50)}, bug{overflow, input, stackAt(1, 10, 50)}, false},
		"two cases of a short function": {bug{overflow, input, stackAt(4, 50)}, bug{overflow, input, stackAt(6, 50)}, false},
		"two reads of one case":         {bug{overflow, input, stackAt(1, 6, 50)}, bug{overflow, input, stackAt(1, 7, 50)}, true},
		"one stretch of lines":          {bug{overflow, input, stackAt(1, 10, 50)}, bug{overflow, input, stackAt(11, 60)}, true},
		"one stretch, and two objects":  {bug{overflow, input, stackAt(1, 10, 50)}, bug{overflow, table, stackAt(11, 60)}, false},
		"two uses of the input":         {bug{overflow, input, stackAt(20, 50)}, bug{overflow, input, stackAt(30, 50)}, false},
		"a long function's two callers": {bug{overflow, input, stackAt(20, 50)}, bug{overflow, input, stackAt(20, 60)}, true},
		"a global that is named there":  {bug{overflow, table, stackAt(2, 50)}, bug{overflow, table, stackAt(2, 60)}, true},
		"a global that is handed over":  {bug{overflow, table, stackAt(1, 50)}, bug{overflow, table, stackAt(1, 60)}, false},
		"a wild index":                  {bug{overflow, input, stackAt(1, 20, 50)}, bug{"SEGV", Object{}, stackAt(1, 20, 50)}, true},
		"a shift in a helper":           {bug{"invalid-shift-base", Object{}, stackAt(1, 20)}, bug{"invalid-shift-base", Object{}, stackAt(1, 30)}, true},
		"one dangling pointer":          {bug{afterFree, freedAt(70), stackAt(20)}, bug{"double-free", freedAt(70), stackAt(30)}, true},
		"two dangling pointers":         {bug{afterFree, freedAt(70), stackAt(20)}, bug{afterFree, freedAt(80), stackAt(30)}, false},
	} {
		causes := func(b bug) []string {
			return CausesOf(b.kind, Circumstances{Stack: b.stack, Object: b.object, Source: func(string) []string { return strings.Split(parser, "\n") }})
		}
		a, b := causes(c.a), causes(c.b)
		if slices.ContainsFunc(a, func(key string) bool { return slices.Contains(b, key) }) != c.share {
			t.Errorf("%s: got %q and %q", name, a, b)
		}
	}
}

func TestTheWorstFaultComesFirst(t *testing.T) {
	var all []*Bug
	for i, text := range []string{
		"memory-leak", "invalid-shift-base", "use-of-uninitialized-value", "ABRT", "heap-buffer-overflow READ a", "SEGV READ b",
		"heap-use-after-free READ", "stack-buffer-overflow WRITE b",
	} {
		words := append(strings.Fields(text), "")
		all = append(all, &Bug{ID: fmt.Sprint(i), Type: words[0], Description: Description{Access: words[1], Causes: strings.Fields(strings.Join(words[2:], ""))}})
		all[i].Seen(time.Unix(int64(i+1), 0))
	}
	ids := ""
	for _, fault := range Faults(all, func(r *Bug) *Bug { return r }) {
		for _, r := range fault {
			ids += r.ID
		}
		ids += " "
	}
	if ids != "6 75 4 3 2 1 0 " {
		t.Errorf("got %q", ids)
	}
}
