package rewind

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

func TestAnInputThatIsHeldFromBeforeTheSnapshotIsFresh(t *testing.T) {
	t.Parallel()
	program := kit.BundleOf(t, "early", "sanshift-cc -O1 -w early.c")
	for _, how := range strings.Fields("dup opened late high moved stdin mapped helper") {
		for _, args := range [][]string{nil, {"@@"}} {
			t.Run(fmt.Sprint(how, args), func(t *testing.T) {
				env := []string{"HOLD=" + how, "SANSHIFT_RESET=rewind"}
				s := kit.Serve(t, forksrv.Options{Bundle: program, Args: args, Env: env}, "reset=rewind")
				f := kit.UnderFuzzer(t, aflclient.Options{Argv: append([]string{program}, args...), Env: env})
				// One of them deletes its file.
				for i, input := range strings.Split("abcdefghijkl", "") {
					f.WantExit(input, int(input[0]))
					if s.Want(input, forksrv.OK).ExitCode != int(input[0]) {
						t.Fatalf("input %d is stale", i)
					}
				}
				if stats := s.Stats(); (stats.Rewound == 12) != (how != "high") || s.Warnings.Len() > 0 {
					t.Errorf("got %+v\n%s", stats, s.Warnings)
				}
				f.WantCrash("B")
				s.Want("B", forksrv.Crash)
			})
		}
	}
}

func TestACrashAfterARefusedRequestIsACrash(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"asan", "minshadow"} {
		s := kit.Serve(t, kit.WithFile(kit.Silence(t)), "store="+store)
		for input, bug := range map[string]string{"null": "SEGV", "nulls": "SEGV", "refused": "heap-buffer-overflow"} {
			s.WantFindingOf(input, bug)
		}
		o := kit.WithFile(kit.Silence(t))
		o.Env = []string{"ASAN_OPTIONS=allocator_may_return_null=0"}
		kit.Serve(t, o, "store="+store).Want("null", forksrv.OutOfMemory)
	}
}

func TestTheInputsPathMayStandWithinAnArgument(t *testing.T) {
	t.Parallel()
	for _, arg := range []string{"@@:ro", "--in=@@,raw", "-i@@", "@@.png", "@@.png:ro"} {
		for _, fileInput := range []bool{false, true} {
			f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Silence(t), arg}, FileInput: fileInput})
			f.WantExit("clean", 0)
			f.WantCrash("overflow")
		}
		kit.Serve(t, forksrv.Options{Bundle: kit.Silence(t), Args: []string{arg}}).Want("overflow", forksrv.Crash)
	}
	dir := t.TempDir()
	kit.Write(t, dir, "in/seed", "overfloo")
	kit.Succeed(t, dir, "AFL_BENCH_UNTIL_CRASH=1", "afl-fuzz", "-s", "1", "-D", "-V", "100", "-i", "in", "-o", "out", "--", kit.Silence(t), "--in=@@,raw")
	if len(kit.CrashesIn(dir)) == 0 {
		t.Error("afl-fuzz found nothing")
	}
}

func TestAPointerCutTo32BitsFaults(t *testing.T) {
	t.Parallel()
	inputs := []string{"cut_small", "cut_signed", "cut_huge", "cut_stack"}
	// Stock ASan's huge blocks and stack lie at random, so a pointer cut from those may land in the program.
	stock := kit.Serve(t, kit.WithFile(kit.Silence(t)), "store=asan")
	stock.Want("cut_small", forksrv.Crash)
	stock.Want("cut_signed", forksrv.Crash)
	for _, settings := range []string{"store=minshadow", "store=rbtree", "store=token", "heap_gib=4", "heap_gib=16", "gate=pattern"} {
		s := kit.Serve(t, kit.WithFile(kit.Silence(t)), settings)
		for _, input := range inputs {
			s.Want(input, forksrv.Crash)
		}
	}
	stripped := kit.Serve(t, kit.WithFile(kit.BinaryOf(t, "silence", "gcc -O1 -w -s silence.c")))
	for _, input := range inputs {
		stripped.Want(input, forksrv.Crash)
		kit.WantBug(t, kit.Command{Stdin: input, Argv: []string{kit.Silence(t)}}.Run(t), "SEGV")
	}
}

func TestACrashThatTakesSeveralInputsCanBeReplayed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ store, arg string }{{"minshadow", "-runs=1"}, {"rbtree", "@@"}, {"token", "-runs=1"}, {"asan", "-runs=1"}} {
		f, log := kit.Logged(t, aflclient.Options{Argv: []string{kit.Stateful(t), c.arg}, Env: []string{"SANSHIFT_STORE=" + c.store}})
		// The second time, the bug is known.
		for _, inputs := range []string{"Open Use Close Use!", "O C U"} {
			for input := range strings.FieldsSeq(inputs) {
				for i := range 100 {
					f.WantExit(fmt.Sprint("noise ", i), 0)
				}
				f.WantExit(input, 0)
			}
		}
		if got := kit.ContentsOf(t, f.Dir, "sequences", "*"); !slices.Equal(got, []string{"Open", "Close", "Use!"}) {
			t.Fatalf("%s: saved %q\n%s", c.store, got, log())
		}
		told := regexp.MustCompile(`its report is (\S+), and this repeats it: (.*)`).FindStringSubmatch(log())
		if told == nil || !strings.Contains(kit.Read(t, told[1]), "freed by thread") {
			t.Fatalf("%s: %s", c.store, log())
		}
		if r := kit.WantBug(t, kit.Run(t, "", "sh", "-c", told[2]), "heap-use-after-free"); !strings.HasSuffix(r.Stack[0].File, "stateful.c") || r.Freed == nil {
			t.Error(r.Text)
		}
	}
	kit.WantRefusal(t, kit.Run(t, "", "SANSHIFT_REPLAY="+t.TempDir(), kit.Stateful(t)), "holds no inputs", "SANSHIFT_REPLAY")
}

func TestAChildThatLeftItsSessionBlamesNoOtherInput(t *testing.T) {
	t.Parallel()
	for name, program := range map[string]string{"fork": kit.Silence(t), "rewind": kit.Silence(t), "auto": kit.BinaryOf(t, "silence", "gcc -O1 -w -s silence.c")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := kit.Serve(t, kit.WithFile(program), "reset="+name)
			for _, input := range []string{"detach", "detach_twice"} {
				// On a busy machine the child may get as far as its bug.
				_, err := s.Run(t.Context(), []byte(input))
				kit.Check(t, err)
				for range 5 {
					s.Want("nap", forksrv.OK)
				}
			}
			s.Want("detach_in_time", forksrv.Crash)
			if slices.Contains(kit.ContentsOf(t, s.Apart), "nap") {
				t.Error("a clean input was saved")
			}
		})
	}
}

func TestNoDescendantOutlivesAKilledTemplateOrParent(t *testing.T) {
	t.Parallel()
	for _, reset := range []string{"fork", "rewind"} {
		for _, victim := range []string{"template", "parent"} {
			f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Silence(t), "@@"}, Env: []string{"SANSHIFT_RESET=" + reset}})
			f.WantExit("clean", 0)
			parent := f.Cmd.Process.Pid
			var running sync.WaitGroup
			running.Go(func() { _, _ = f.Target.Run([]byte("family")) }) // it ends with the parent
			var family []int
			kit.Eventually(t, "the worker had a grandchild in a session of its own", func() bool {
				templates, _ := kit.VariantsOf(parent)
				for _, template := range templates {
					if family = kit.WithoutHolders(aflclient.Tree(template)); len(family) == 4 {
						fields := aflclient.Stat(family[3])
						return fields != nil && fields[3] == fmt.Sprint(family[3])
					}
				}
				return false
			})
			kit.Check(t, unix.Kill(map[string]int{"template": family[0], "parent": parent}[victim], unix.SIGKILL))
			kit.WantAllGone(t, family)
			kit.Check(t, f.Cmd.Process.Signal(unix.SIGTERM))
			running.Wait()
		}
	}
}

func TestADecoyKilledDuringARunMakesNoCrash(t *testing.T) {
	t.Parallel()
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}})
	f.WantExit("exit 1", 1)
	f.OnPid = func(pid int) { kit.Check(t, unix.Kill(pid, unix.SIGKILL)) }
	f.WantExit("slowbug 5000", 0)
	f.OnPid = nil
	// The input has not been seen to its end, so it is kept. One that the fuzzer has timed out is not.
	f.Timeout /= 100
	if r := f.Run("hang 0"); !r.TimedOut {
		t.Errorf("got %+v", r)
	}
	f.Timeout *= 100
	f.WantExit("exit 2", 2)
	if !slices.Equal(kit.ContentsOf(t, f.Dir, "unrepeated"), []string{"slowbug 5000"}) {
		t.Errorf("saved %q", kit.ContentsOf(t, f.Dir, "unrepeated"))
	}
}

func TestAnInputThatRunsOutOfMemoryIsSaved(t *testing.T) {
	t.Parallel()
	f, log := kit.Logged(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}, Env: []string{"SANSHIFT_RSS_LIMIT_MB=100"}})
	f.WantExit("touch 400", 1)
	if got := kit.ContentsOf(t, f.Dir, "out-of-memory"); !slices.Equal(got, []string{"touch 400"}) || !strings.Contains(log(), "ran out of memory") {
		t.Errorf("saved %q\n%s", got, log())
	}
}

func TestCoverageOutlivesTheServer(t *testing.T) {
	t.Parallel()
	s := kit.Serve(t, kit.WithFile(kit.Workload(t)))
	r := s.Want("work 3", forksrv.OK)
	want := slices.Clone(r.Coverage)
	kit.Check(t, s.Close())
	if !slices.Equal(r.Coverage, want) || slices.Max(want) == 0 {
		t.Errorf("got %v, want %v", r.Coverage, want)
	}
}
