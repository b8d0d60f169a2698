package tune

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/report"
)

func TestNoiseIsSeldomTakenForAGain(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	standing := func(truth float64) (count int) {
		for range 1000 {
			var ratios []float64
			for range 12 {
				ratios = append(ratios, truth*math.Exp(0.15*random.NormFloat64()))
			}
			if gainOf(ratios).stands() {
				count++
			}
		}
		return count
	}
	if none, slight, clear := standing(1), standing(1.004), standing(1.4); none > 15 || slight > 15 || clear < 990 {
		t.Errorf("of 1,000: %d with no gain, %d with a slight one, %d with a clear one", none, slight, clear)
	}
}

func TestOnlyCloseRowsThatFindAsMuchContend(t *testing.T) {
	row := func(store string, speed float64, crashes int) *Row {
		return &Row{Settings: map[string]string{"store": store}, PerSecond: Spread{Median: speed}, Crashes: crashes}
	}
	rows := []*Row{row("auto", 100, 1), row("minshadow", 101, 1), row("token", 150, 1), row("token-lite", 200, 0), row("rbtree", 300, 0), row("asan", 5, 1)}
	r := &race{plan: &plan{}, baseline: rows[0], Tuning: &Tuning{Rows: rows, Defaults: rows[0].Settings}}
	if left := r.contenders(0); len(left) != 1 || left[0] != rows[1] {
		t.Errorf("got %v", left)
	}
	r.mayFindLess = true
	if left := r.contenders(0); len(left) != 1 || left[0] != rows[4] {
		t.Errorf("got %v", left)
	}
}

func TestASettingThatGainsNothingIsLeftOut(t *testing.T) {
	row := func(store, reset string, speed float64) *Row {
		return &Row{Settings: map[string]string{"store": store, "reset": reset}, PerSecond: Spread{Median: speed}}
	}
	rows := []*Row{row("auto", "auto", 100), row("rbtree", "fork", 820), row("auto", "fork", 800)}
	r := &race{plan: &plan{}, baseline: rows[0], Tuning: &Tuning{Rows: rows, Defaults: rows[0].Settings}}
	if first := r.contenders(0)[0]; first != rows[2] {
		t.Errorf("got %v", first)
	}
}

func TestTheTableAgreesWithTheAnswer(t *testing.T) {
	row := func(store string, speed float64, gain *Gain) *Row {
		return &Row{Settings: map[string]string{"store": store}, PerSecond: Spread{speed, speed, speed}, gain: gain}
	}
	lucky, steady := row("token", 150, nil), row("minshadow", 130, &Gain{Ratio: 1.05, Low: 0.9, High: 1.2})
	rows := []*Row{row("auto", 100, nil), steady, lucky, row("rbtree", 101, nil)}
	r := &race{plan: &plan{mayFindLess: true}, baseline: rows[0], Tuning: &Tuning{Rows: rows, Defaults: rows[0].Settings}}
	if r.rival() != lucky {
		t.Fatalf("got %v", r.rival())
	}
	lucky.gain = (&Gain{Ratio: 0.8, Low: 0.7, High: 0.9})
	if r.rival() != nil {
		t.Errorf("got %v", r.rival())
	}
	r.conclude()
	if r.Rows[0] != steady || math.Abs(r.Relative(steady)-r.Gain.Ratio) > 1e-9 || steady.Note != "no gain to count on" || r.Rows[3] != lucky || len(r.Changes) > 0 {
		t.Errorf("got %+v", r.Tuning)
	}
}

func TestAMomentHasOneCause(t *testing.T) {
	in := func(frames ...frame) moment {
		return moment{stackSample: stackSample{Activity: runner.Activity{Running: true}, call: noCall, stack: []report.Frame{{}}}, frames: append(frames, frame{function: "main", owner: inProgram})}
	}
	ours, libc := func(name string) frame { return frame{function: name, owner: inRuntime} }, frame{function: "memset"}
	faulted, early := in(libc), in()
	faulted.faulted, early.InStartUp = true, true
	rewound := circumstances{measurement{rewound: 1, pageFaults: 100}, false}
	forked := circumstances{measurement{pageFaults: 100}, true}
	for i, c := range []struct {
		circumstances
		moment
		want string
	}{
		{rewound, in(), causeProgram},
		{rewound, in(libc, ours("__asan_memset")), causeProgram},
		{rewound, in(ours("first_poisoned"), ours("__asan_memset")), causeChecks},
		{rewound, in(libc, ours("heap_allocate")), causeAllocator},
		{rewound, in(ours("handle_call"), libc), causeCalls},
		{rewound, in(ours("pages_restore"), ours("finish_input")), causeReset},
		{rewound, in(ours("await_request"), ours("finish_input")), causeHandOver},
		{rewound, faulted, causeAllocator},
		{forked, faulted, causeReset},
		{rewound, early, causeProgram},
		{forked, early, causeStartUp},
		{forked, moment{stackSample: stackSample{Activity: runner.Activity{Running: true}}}, causeReset},
		{forked, moment{stackSample: stackSample{Activity: runner.Activity{Second: true}}}, causeSecond},
	} {
		if got := c.causeOf(c.moment); got != c.want {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
}
