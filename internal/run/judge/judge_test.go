package judge

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/report"
)

var errOurs = errors.New("our own failure")

func reportOf(bug string) string {
	return fmt.Sprintf("==1==ERROR: AddressSanitizer: %s on address 0x10\n    #0 0x10 (/prog+0x10)\nSUMMARY: AddressSanitizer: %[1]s (/prog+0x10)\n", bug)
}

const killed = unix.WaitStatus(unix.SIGKILL)

var oneStack = [][]report.Frame{{{PC: 1}}}

// seen names what a run can show.
var seen = map[string]Run{
	"clean":             {},
	"other":             {Map: 1},
	"new":               {Answer: abi.AnswerNew},
	"audit":             {Answer: abi.AnswerAudit},
	"stray":             {Strays: abi.Strays{Count: 1}},
	"overrun":           {Cause: abi.CauseFinding, Report: reportOf("heap-buffer-overflow"), Overran: true},
	"bug+stray":         {Cause: abi.CauseFinding, Report: reportOf("heap-buffer-overflow"), Strays: abi.Strays{Count: 1}},
	"bug":               {Cause: abi.CauseFinding, Status: 1 << 8, Report: reportOf("heap-buffer-overflow")},
	"shallow":           {Cause: abi.CauseFinding, Report: reportOf("intra-object-overflow"), ShallowKey: 1},
	"duplicate":         {Status: unix.WaitStatus(unix.SIGABRT), CrashSite: 1, Duplicate: true},
	"bug+timeout":       {Cause: abi.CauseFinding, Status: killed, TimedOut: true},
	"bug+big":           {Cause: abi.CauseFinding, Status: killed, TooBig: true},
	"bug+cancel":        {Cause: abi.CauseFinding, Status: killed, Err: errOurs},
	"warning+bug":       {Cause: abi.CauseFinding, Report: "==1==WARNING: AddressSanitizer failed to allocate 0x4 bytes\n" + reportOf("SEGV") + "in out-of-memory.c"},
	"undefined":         {Cause: abi.CauseFinding, Report: "a.c:1:1: runtime error: overflow"},
	"uninit":            {Cause: abi.CauseFinding, Report: reportOf("use-of-uninitialized-value")},
	"leak":              {Cause: abi.CauseFinding, Leak: true},
	"suppressed":        {Cause: abi.CauseFinding, Status: 23 << 8, Leak: true, Report: "leaks", Match: LeakMatch{NewRule: true, AllIgnorable: true}},
	"half suppressed":   {Cause: abi.CauseFinding, Leak: true, Report: "leaks", Match: LeakMatch{NewRule: true}},
	"leak despite rule": {Cause: abi.CauseFinding, Leak: true, Report: "leaks", Match: LeakMatch{AllIgnorable: true}},
	"new leak":          {Cause: abi.CauseFinding, Leak: true, Report: "leaks", Match: LeakMatch{NewRule: true, AllIgnorable: true, FirstSeen: true}},
	"malformed":         {Cause: abi.CauseFinding, Stall: &explain.Stall{Bug: abi.BugAlignment}},
	"vast":              {Cause: abi.CauseOutOfMemory, Stall: &explain.Stall{Bug: abi.BugTooBig, Request: 1 << 50, Samples: oneStack}},
	"sampled hang":      {Status: killed, TimedOut: true, Stall: &explain.Stall{Samples: oneStack}},
	"sampled big":       {Status: killed, TooBig: true, Stall: &explain.Stall{Samples: oneStack}},
	"sampled full":      {Cause: abi.CauseHeapFull, Stall: &explain.Stall{Samples: oneStack}},
	"signal":            {Status: unix.WaitStatus(unix.SIGSEGV)},
	"signal+big":        {Status: unix.WaitStatus(unix.SIGSEGV), Cause: abi.CauseOutOfMemory},
	"refused":           {Cause: abi.CauseFinding, Report: reportOf("allocation-size-too-big")},
	"timeout":           {Status: killed, TimedOut: true},
	"lost":              {Status: killed},
	"big":               {Status: killed, TooBig: true},
	"full":              {Cause: abi.CauseHeapFull},
	"heavy":             {Cause: abi.CauseOverBudget},
	"failure":           {Cause: abi.CauseFailure, Failure: errOurs},
	"cannot start":      {Err: errOurs},
}

func store(name string, reuse Reuse) Setup { return SetupOf(variants.Named(name), 1, reuse) }

func (s Step) String() string {
	purpose := []string{"first", "watch", "check", "confirm", "isolate", "consult", "prove", "count", "trial", "replay"}[s.Purpose]
	purpose += []string{"", " survey", " review", " again"}[s.Fill]
	for i, isSet := range []bool{s.WithNewRules, s.AnyRequest, s.LessMemory} {
		if isSet {
			purpose += []string{" with rules", " any request", " less memory"}[i]
		}
	}
	return fmt.Sprintf("%s %s/%d/%s", purpose, s.Variant.Name, s.HeapGiB, []string{"fresh", "reused", "replaying"}[s.Reuse])
}

// evaluate gives the verdict, with each step taken by the function.
func evaluate(c *Case, take func(Step) Run) (Verdict, []Run) {
	var runs []Run
	for {
		step, v, done := Next(c, runs)
		if done {
			return v, runs
		}
		r := take(step)
		r.Step = step
		if step.Purpose == Watch && r.Stall == nil {
			r.Stall = &explain.Stall{}
		}
		runs = append(runs, r)
	}
}

func TestTheRules(t *testing.T) {
	shadow, rewound := store("minshadow", Fresh), store("minshadow", Reused)
	oracles := variants.Oracles()[:1]
	filled := Case{Store: shadow, Oracles: variants.Oracles()[1:]}
	suspicion := func(review string) []string {
		return []string{"first minshadow/1/fresh: new", "consult memory/0/fresh: uninit", "consult survey memory/0/fresh: clean", "consult review memory/0/fresh: " + review}
	}
	suspected := Case{Store: shadow, Suspicion: &Suspicion{Setup: SetupOf(variants.Default, 16, Fresh), LargestRequest: 1 << 40}}
	differs := slices.Repeat([]string{"prove minshadow/1/fresh: other", "prove minshadow/1/reused: clean"}, proofRounds)
	for name, c := range map[string]struct {
		Case
		// story has each step that is expected, and what it shows.
		story              []string
		outcome            Outcome
		kept               []Reason
		proof              Proof
		fails              bool
		newLeak, hasStacks bool
	}{
		"a clean input runs once":    {Case: Case{Store: rewound}, story: []string{"first minshadow/1/reused: clean"}},
		"a fork's finding stands":    {Case: Case{Store: shadow}, story: []string{"first minshadow/1/fresh: bug"}, outcome: Crash},
		"so does a duplicate crash":  {Case: Case{Store: rewound}, story: []string{"first minshadow/1/reused: duplicate"}, outcome: Crash},
		"a finding beats the clock":  {Case: Case{Store: shadow}, story: []string{"first minshadow/1/fresh: bug+timeout"}, outcome: Crash},
		"a finding beats the limit":  {Case: Case{Store: shadow}, story: []string{"first minshadow/1/fresh: bug+big"}, outcome: Crash},
		"a signal beats the limit":   {Case: Case{Store: shadow}, story: []string{"first minshadow/1/fresh: signal+big"}, outcome: Crash},
		"a hang is not confirmed":    {Case: Case{Store: rewound}, story: []string{"first minshadow/1/reused: timeout"}, outcome: Timeout},
		"a refused request":          {Case: Case{Store: store("asan", Fresh)}, story: []string{"first asan/0/fresh: refused"}, outcome: OutOfMemory},
		"a bug after one":            {Case: Case{Store: store("asan", Fresh)}, story: []string{"first asan/0/fresh: warning+bug"}, outcome: Crash},
		"our failure is no crash":    {Case: Case{Store: shadow}, story: []string{"first minshadow/1/fresh: failure"}, fails: true},
		"by hand nothing runs again": {Case: Case{Store: store("token", Fresh), Final: true}, story: []string{"first token/0/fresh: bug"}, outcome: Crash},
		"a stray is judged in a sparse heap": {
			Case: Case{Store: rewound}, story: []string{"first minshadow/1/reused: stray", "isolate minshadow/4/fresh: overrun"}, outcome: Crash,
		},
		"where working code ends well": {Case: Case{Store: rewound}, story: []string{"first minshadow/1/reused: stray", "isolate minshadow/4/fresh: clean"}},
		"and another crash is only kept": {
			Case: Case{Store: rewound}, story: []string{"first minshadow/1/reused: stray", "isolate minshadow/4/fresh: signal"}, kept: []Reason{Unrepeated},
		},
		"a stray that has met poison needs no such run": {Case: Case{Store: shadow}, story: []string{"first minshadow/1/fresh: bug+stray"}, outcome: Crash},
		"unless it has missed that in the fork": {
			Case: Case{Store: rewound}, outcome: Crash,
			story: []string{"first minshadow/1/reused: bug+stray", "confirm minshadow/1/fresh: stray", "isolate minshadow/4/fresh: overrun"},
		},
		"a pipe's stray is not judged": {Case: Case{Store: shadow, Final: true, RunsOnce: true}, story: []string{"first minshadow/1/fresh: stray"}},
		"a rewound crash is confirmed": {
			Case: Case{Store: rewound}, story: []string{"first minshadow/1/reused: bug", "confirm minshadow/1/fresh: bug"}, outcome: Crash,
		},
		"but not by a finding that may be passed over": {
			Case: Case{Store: rewound}, story: []string{"first minshadow/1/reused: bug", "confirm minshadow/1/fresh: shallow"}, outcome: Crash, kept: []Reason{Unrepeated},
		},
		"or else kept": {
			Case: Case{Store: rewound}, story: []string{"first minshadow/1/reused: signal", "confirm minshadow/1/fresh: timeout"}, outcome: Timeout, kept: []Reason{Unrepeated},
		},
		"also after an error": {
			Case: Case{Store: rewound}, story: []string{"first minshadow/1/reused: bug", "confirm minshadow/1/fresh: cannot start"}, kept: []Reason{Undecided}, fails: true,
		},
		"the shadow confirms a token": {
			Case: Case{Store: store("token", Fresh)}, story: []string{"first token/0/fresh: bug", "confirm minshadow/1/fresh: clean"}, kept: []Reason{Unrepeated},
		},
		"unless the shadow has no room": {
			Case: Case{Store: store("token", Fresh)}, story: []string{"first token/0/fresh: bug", "confirm minshadow/1/fresh: failure", "confirm token/0/fresh: bug"}, outcome: Crash,
		},
		"a heavy input leaves the tree": {
			Case: Case{Store: store("rbtree", Reused)}, story: []string{"first rbtree/1/reused: heavy", "first minshadow/1/reused: clean"},
		},
		"a suppressed leak is not kept": {
			Case:  Case{Store: rewound},
			story: []string{"first minshadow/1/reused: leak", "confirm minshadow/1/fresh: suppressed", "confirm with rules minshadow/1/fresh: clean"},
		},
		"but another crash is": {
			Case: Case{Store: rewound}, kept: []Reason{Unrepeated},
			story: []string{"first minshadow/1/reused: signal", "confirm minshadow/1/fresh: suppressed", "confirm with rules minshadow/1/fresh: clean"},
		},
		"a suppression hides no other leak": {
			Case: Case{Store: shadow}, story: []string{"first minshadow/1/fresh: half suppressed", "first with rules minshadow/1/fresh: leak"}, outcome: Crash,
		},
		"not even one that does not repeat": {
			Case: Case{Store: shadow}, story: []string{"first minshadow/1/fresh: half suppressed", "first with rules minshadow/1/fresh: clean"}, kept: []Reason{Unrepeated},
		},
		"a leak that its rule misses stands": {Case: Case{Store: shadow}, story: []string{"first minshadow/1/fresh: leak despite rule"}, outcome: Crash},
		"a stock sanitizer takes no rules":   {Case: Case{Store: store("asan", Fresh)}, story: []string{"first asan/0/fresh: suppressed"}},
		"so its other leaks stand at once":   {Case: Case{Store: store("asan", Fresh)}, story: []string{"first asan/0/fresh: half suppressed"}, outcome: Crash},
		"a leak that counts once is saved": {
			Case: Case{Store: shadow}, story: []string{"first minshadow/1/fresh: new leak", "first with rules minshadow/1/fresh: clean"}, newLeak: true,
		},
		"a watched hang has its stacks":            {Case: suspected, story: []string{"watch minshadow/16/fresh: sampled hang"}, outcome: Timeout, hasStacks: true},
		"an input that does not stall is ordinary": {Case: suspected, story: []string{"watch minshadow/16/fresh: clean", "first minshadow/1/fresh: bug"}, outcome: Crash},
		"it may still hang unwatched":              {Case: suspected, story: []string{"watch minshadow/16/fresh: cannot start", "first minshadow/1/fresh: timeout"}, outcome: Timeout},
		"a watched crash is kept":                  {Case: suspected, story: []string{"watch minshadow/16/fresh: bug", "first minshadow/1/fresh: clean"}, kept: []Reason{Unrepeated}},
		"but not one that our limit has caused": {
			Case: suspected, story: []string{"watch minshadow/16/fresh: malformed", "watch any request minshadow/16/fresh: clean", "first minshadow/1/fresh: clean"},
		},
		"a request that no kernel serves is not the stall": {
			Case: suspected, story: []string{"watch minshadow/16/fresh: vast", "watch any request minshadow/16/fresh: sampled hang"}, outcome: Timeout, hasStacks: true,
		},
		"a brief peak is sampled on its way up": {
			Case: suspected, story: []string{"watch minshadow/16/fresh: big", "watch less memory minshadow/16/fresh: sampled big"}, outcome: OutOfMemory, hasStacks: true,
		},
		"a full heap explains a later hang": {
			Case: suspected, story: []string{"watch minshadow/16/fresh: sampled full", "first minshadow/1/fresh: timeout"}, outcome: OutOfMemory, hasStacks: true,
		},
		"a stock sanitizer is not watched": {
			Case: Case{Store: store("asan", Fresh), Suspicion: &Suspicion{Setup: store("asan", Fresh)}}, story: []string{"first asan/0/fresh: timeout"}, outcome: Timeout,
		},
		"and so is a leak that does not repeat": {
			Case: Case{Store: rewound}, story: []string{"first minshadow/1/reused: leak", "confirm minshadow/1/fresh: clean"}, kept: []Reason{Unrepeated},
		},
		"a leak hides no oracle's finding from triage": {
			Case: Case{Store: shadow, Oracles: oracles, OraclesAfterLeak: true}, story: []string{"first minshadow/1/fresh: leak", "consult undefined/0/fresh: undefined"}, outcome: Crash,
		},
		"a refuted suspicion is dropped": {Case: filled, story: suspicion("clean")},
		"two reviews make a finding":     {Case: filled, story: append(suspicion("uninit"), "consult again memory/0/fresh: uninit"), outcome: Crash},
		"one is kept":                    {Case: filled, story: append(suspicion("uninit"), "consult again memory/0/fresh: clean"), kept: []Reason{Unrepeated}},
		"a slow review refutes nothing":  {Case: filled, story: suspicion("timeout"), kept: []Reason{Unrepeated}},
		"a full heap grows": {
			Case: Case{Store: shadow, HasReference: true}, outcome: Crash,
			story: []string{"first minshadow/1/fresh: full", "first minshadow/4/fresh: full", "first minshadow/8/fresh: full", "first minshadow/16/fresh: full", "first asan/0/fresh: bug"},
		},
		"as far as it can":                   {Case: Case{Store: SetupOf(variants.Default, 16, Fresh)}, story: []string{"first minshadow/16/fresh: full"}, outcome: OutOfMemory},
		"a kill from outside":                {Case: Case{Store: shadow}, story: []string{"first minshadow/1/fresh: lost", "first minshadow/1/fresh: clean"}},
		"a program that kills itself":        {Case: Case{Store: shadow}, story: slices.Repeat([]string{"first minshadow/1/fresh: lost"}, 1+maxLosses), outcome: Crash},
		"a gate lets a seen pattern through": {Case: Case{Store: rewound, Gated: true}, story: []string{"first plain/1/reused: clean"}},
		"and passes on a new one": {
			Case: Case{Store: rewound, Gated: true}, outcome: Crash,
			story: []string{"first plain/1/reused: new", "check minshadow/1/reused: bug", "confirm minshadow/1/fresh: bug"},
		},
		"and a crash to a fork": {
			Case: Case{Store: rewound, Gated: true}, story: []string{"first plain/1/reused: signal", "check minshadow/1/fresh: clean"}, kept: []Reason{Unrepeated},
		},
		"an oracle reports": {
			Case: Case{Store: shadow, Oracles: oracles}, story: []string{"first minshadow/1/fresh: new", "consult undefined/0/fresh: undefined"}, outcome: Crash,
		},
		"an oracle skips a pattern that it has seen": {Case: Case{Store: shadow, Oracles: oracles}, story: []string{"first minshadow/1/fresh: clean"}},
		"a crash that does not repeat hides no oracle's finding": {
			Case:  Case{Store: rewound, Oracles: oracles},
			story: []string{"first minshadow/1/reused: bug", "confirm minshadow/1/fresh: clean", "consult undefined/0/fresh: undefined"}, outcome: Crash,
		},
		"an oracle that is to run every input skips none": {
			Case:  Case{Store: shadow, Oracles: variants.Oracles(), Always: oracles},
			story: []string{"first minshadow/1/fresh: clean", "consult undefined/0/fresh: undefined"}, outcome: Crash,
		},
		"an oracle hangs": {Case: Case{Store: shadow, Oracles: oracles}, story: []string{"first minshadow/1/fresh: new", "consult undefined/0/fresh: timeout"}},
		"an oracle dies": {
			Case: Case{Store: shadow, Oracles: oracles}, story: []string{"first minshadow/1/fresh: audit", "consult undefined/0/fresh: bug"}, kept: []Reason{OracleDied},
		},
		"counting finds a bug": {
			Case: Case{Store: shadow, Count: true}, outcome: Crash,
			story: []string{"first minshadow/1/fresh: clean", "count counter/1/fresh: bug", "confirm minshadow/1/fresh: bug"},
		},
		"that the store cannot see": {
			Case: Case{Store: store("token-lite", Fresh), Count: true}, kept: []Reason{BeyondStore},
			story: []string{"first token-lite/0/fresh: clean", "count counter/1/fresh: bug"},
		},
		"an inspection confirms itself": {
			Case: Case{Store: store("inspect", Reused)}, story: []string{"first inspect/1/reused: signal", "confirm inspect/1/fresh: signal"}, outcome: Crash,
		},
		"behind a gate": {
			Case: Case{Store: shadow, Gated: true, Count: true}, story: []string{"first plain/1/fresh: clean", "count counter/1/fresh: bug"}, kept: []Reason{BehindGate},
		},
		"a trial finds a bug": {
			Case: Case{Store: shadow, Count: true, Challenger: new(store("rbtree", Fresh))}, kept: []Reason{Unrepeated},
			story: []string{
				"first minshadow/1/fresh: clean", "count counter/1/fresh: failure", "trial minshadow/1/fresh: timeout", "trial rbtree/1/fresh: bug", "confirm rbtree/1/fresh: clean",
			},
		},
		"a proof agrees": {Case: Case{Store: rewound, Prove: true}, story: []string{"first minshadow/1/reused: clean", "prove minshadow/1/fresh: clean"}, proof: Agreed},
		"its fork finds a bug": {
			Case: Case{Store: rewound, Prove: true}, outcome: Crash,
			story: []string{"first minshadow/1/reused: clean", "prove minshadow/1/fresh: bug", "confirm minshadow/1/fresh: bug"},
		},
		"forks disagree": {
			Case: Case{Store: rewound, Prove: true}, proof: Random,
			story: []string{"first minshadow/1/reused: clean", "prove minshadow/1/fresh: other", "prove minshadow/1/fresh: clean"},
		},
		"a mismatch does not repeat": {
			Case: Case{Store: rewound, Prove: true}, proof: Doubtful,
			story: []string{"first minshadow/1/reused: clean", "prove minshadow/1/fresh: other", "prove minshadow/1/fresh: other", "prove minshadow/1/reused: other"},
		},
		"it does": {
			Case: Case{Store: rewound, Prove: true}, proof: Differed,
			story: append([]string{"first minshadow/1/reused: clean", "prove minshadow/1/fresh: other"}, differs...),
		},
	} {
		t.Run(name, func(t *testing.T) {
			story := c.story
			v, _ := evaluate(&c.Case, func(s Step) Run {
				if len(story) == 0 || !strings.HasPrefix(story[0], s.String()+": ") {
					t.Fatalf("got the step %v, with %q to come", s, story)
				}
				r, known := seen[strings.TrimPrefix(story[0], s.String()+": ")]
				story = story[1:]
				if !known {
					t.Fatal("no such run")
				}
				return r
			})
			var kept []Reason
			for _, k := range v.Kept {
				kept = append(kept, k.Reason)
			}
			if len(story) > 0 || v.Outcome != c.outcome || !slices.Equal(kept, c.kept) || v.Proof != c.proof || (v.Err != nil) != c.fails {
				t.Errorf("got %+v, with %q to come", v, story)
			}
			if v.NewLeak != c.newLeak || (v.Stall != nil && v.Stall.Samples != nil) != c.hasStacks || (v.Outcome == OK && v.Status != 0) {
				t.Errorf("got %+v", v)
			}
		})
	}
}

func TestAProofRepeatsTheInputsBeforeItsOwn(t *testing.T) {
	c := Case{Store: store("minshadow", Reused), Prove: true, Recent: [][]byte{[]byte("spoil")}}
	v, _ := evaluate(&c, func(s Step) Run {
		r := Run{Survived: len(s.After)}
		if s.Reuse == Reused && (s.Purpose == First || len(s.After) > 0) {
			r.Map = 1
		}
		return r
	})
	if v.Proof != Differed {
		t.Errorf("got %+v", v)
	}
}

func TestASequenceIsShortened(t *testing.T) {
	earlier := make([][]byte, 999)
	for i := range earlier {
		earlier[i] = fmt.Append(nil, i)
	}
	c := Case{Store: store("token", Reused), Explained: map[string]bool{}}
	take := func(s Step) Run {
		has := func(input string) bool {
			return slices.ContainsFunc(s.After, func(other []byte) bool { return string(other) == input })
		}
		var r Run
		if s.Purpose == First || (has("17") && has("700")) {
			r = seen["bug"]
		}
		r.Survived = len(s.After)
		if s.Purpose == First {
			r.Earlier = earlier
		}
		return r
	}
	v, runs := evaluate(&c, take)
	if len(v.Kept) != 2 || v.Kept[0].Reason != Unrepeated || fmt.Sprintf("%s", v.Kept[1].Inputs([]byte("last"))) != "[17 700 last]" || len(runs) > 60 {
		t.Fatalf("got %+v after %d runs", v, len(runs))
	}
	if last := runs[len(runs)-1].String(); last != "replay minshadow/1/replaying" {
		t.Errorf("got %s", last)
	}
	c.Explained[v.Kept[1].Run.Signature()] = true
	if v, runs = evaluate(&c, take); len(v.Kept) != 1 || len(runs) != 3 {
		t.Errorf("a known crash gave %+v after %d runs", v, len(runs))
	}
}

func TestACleanInputAllocatesNothing(t *testing.T) {
	c := &Case{Store: store("minshadow", Reused)}
	runs := []Run{{Step: Step{Setup: c.Store}}}
	if average := testing.AllocsPerRun(100, func() { Next(c, runs) }); average != 0 {
		t.Errorf("%v allocations", average)
	}
}
