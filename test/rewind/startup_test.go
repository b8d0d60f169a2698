package rewind

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/profiler"
	"github.com/sanshift/sanshift/test/kit"
)

// starter runs inputs in a folder of its own, and collects the first run's output.
func starter(t *testing.T, env []string, args []string, settings ...string) (kit.Server, func(input string) observed) {
	dir := t.TempDir()
	kit.Write(t, dir, "settings", "abcd")
	out, err := os.OpenFile(filepath.Join(dir, "out"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	kit.Check(t, err)
	t.Cleanup(func() { kit.Check(t, out.Close()) })
	bundle := kit.BundleOf(t, "start-up", "AFL_LLVM_DENYLIST=racing.txt sanshift-cc -O1 -w start_up.c -pthread -ldl")
	s := kit.Serve(t, forksrv.Options{Bundle: bundle, Args: args, Env: append(env, "FOLDER="+dir), Stdout: out}, settings...)
	return s, func(input string) observed {
		kit.Check(t, out.Truncate(0))
		r := s.Want(input, forksrv.OK)
		text, started := strings.CutPrefix(kit.Read(t, out.Name()), "started\n")
		if !started {
			t.Fatalf("%s: the start-up's output is missing from %q", input, text)
		}
		text, _, _ = strings.Cut(text, "started\n")
		return observed{text, string(r.Coverage), r.ExitCode}
	}
}

// wantStartUpSkipped goes by the processor's count of cycles, which the start-up reads.
func wantStartUpSkipped(t *testing.T, s kit.Server, run func(string) observed) {
	t.Helper()
	drawn := map[string]bool{}
	for range 10 {
		drawn[run("dice").output] = true
	}
	if stats := s.Stats(); len(drawn) > 3 || stats.Reset != profiler.Rewind || stats.Rewound < stats.Executions*9/10 || s.Warnings.Len() > 0 {
		t.Errorf("%d start-ups for 10 inputs: %+v\n%s", len(drawn), stats, s.Warnings)
	}
}

func TestALateSnapshotRunsAsAFreshProcess(t *testing.T) {
	t.Parallel()
	for seed, c := range []struct{ env, args, store string }{
		{"", "@@", "minshadow"}, {"", "", "token"}, {"POOL=1", "@@", "minshadow"}, {"POOL=1 CHANNELS=1", "", "rbtree"}, {"CHANNELS=1", "@@", "minshadow"},
		{"POOL=1 ASAN_OPTIONS=detect_leaks=1:detect_stack_use_after_return=1", "@@", "minshadow"},
	} {
		env, args, random := strings.Fields(c.env), strings.Fields(c.args), rand.New(rand.NewPCG(uint64(seed), 0))
		_, forked := starter(t, env, args, "store="+c.store, "reset=fork")
		s, rewound := starter(t, env, args, "store="+c.store, "reset=rewind")
		kinds, fresh := []string{"works", "idle", "tidies", "exits"}, map[string]observed{}
		for _, kind := range kinds {
			fresh[kind] = forked(kind)
		}
		for i := range 200 {
			kind := kinds[random.IntN(len(kinds))]
			if got, want := rewound(kind), fresh[kind]; got != want {
				t.Fatalf("%+v, run %d, %s: got %q and status %d, want %q and %d; same coverage: %v", c, i, kind,
					got.output, got.exitCode, want.output, want.exitCode, got.coverage == want.coverage)
			}
		}
		s.Want("overflows", forksrv.Crash)
		wantStartUpSkipped(t, s, rewound)
	}
}

func TestWhatOutlivesAnInputInAThreadOfTheSnapshotEndsTheChild(t *testing.T) {
	t.Parallel()
	s, run := starter(t, []string{"POOL=1"}, nil, "reset=rewind")
	for _, kind := range []string{"locks", "schedules"} {
		kit.Eventually(t, "a start-up is skipped", func() bool {
			first := run("dice")
			return run("dice").output == first.output
		})
		before := s.Stats().Rewound
		run(kind)
		if s.Stats().Rewound != before {
			t.Errorf("%s was rewound", kind)
		}
	}
}

func TestAStartUpThatDependsOnTheInputIsRunAgain(t *testing.T) {
	t.Parallel()
	_, sized := starter(t, []string{"SIZE=1"}, []string{"@@"}, "reset=rewind")
	s, setting := starter(t, nil, []string{"@@"}, "reset=rewind", "files=real")
	for i := range 30 {
		input := strings.Repeat("x", i%9+1)
		if got := strings.Fields(sized(input).output); got[1] != string(rune('0'+len(input))) {
			t.Errorf("%s: got %q", input, got)
		}
		value := strings.Repeat(string(rune('a'+i%26)), 4)
		setting("set " + value)
		if !strings.HasPrefix(setting("works").output, value) {
			t.Errorf("run %d has not seen %s", i, value)
		}
	}
	if stats := s.Stats(); stats.Reset != profiler.Rewind {
		t.Errorf("got %+v\n%s", stats, s.Warnings)
	}
}

func TestChannelsThatASnapshotCannotHoldAreMadeAgain(t *testing.T) {
	t.Parallel()
	for env, kinds := range map[string][]string{"CHANNELS=1": {"works", "idle", "closes"}, "CHANNELS=1 UNREAD=1 POOL=1": {"works", "idle"}} {
		_, forked := starter(t, strings.Fields(env), nil, "reset=fork")
		s, rewound := starter(t, strings.Fields(env), nil, "reset=rewind")
		for i := range 30 {
			kind := kinds[i%len(kinds)]
			if got, want := rewound(kind), forked(kind); got != want {
				t.Fatalf("%s, run %d, %s: got %q, want %q", env, i, kind, got.output, want.output)
			}
		}
		wantStartUpSkipped(t, s, rewound)
	}
}

func TestClocksGoOnFromALateSnapshot(t *testing.T) {
	t.Parallel()
	s, run := starter(t, nil, nil, "reset=rewind")
	wantStartUpSkipped(t, s, run)
	time.Sleep(300 * time.Millisecond)
	var output string
	for range 5 {
		output += run("clock").output
	}
	if strings.Contains(output, "early") || !strings.Contains(output, "fresh") {
		t.Errorf("got %q", output)
	}
}
