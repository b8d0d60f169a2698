package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/aflclient"
)

func silence(t *testing.T) string { return bundleOf(t, "silence", "sanshift-cc -O1 -g -w silence.c") }

// contentsOf reads the files in the folders that match a pattern.
func contentsOf(t testing.TB, pattern ...string) (contents []string) {
	paths, _ := filepath.Glob(filepath.Join(append(pattern, "*")...))
	for _, path := range paths {
		contents = append(contents, read(t, path))
	}
	return contents
}

func (s server) wantFindingOf(input, bug string) {
	s.t.Helper()
	if r := s.want(input, forksrv.Crash).Report(); r == nil || r.Bug != bug {
		s.t.Errorf("%q: want %s, got %+v", input, bug, r)
	}
}

// logged starts a bundle whose warnings can be read.
func logged(t *testing.T, o aflclient.Options) (f fuzzed, log func() string) {
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	check(t, err)
	t.Cleanup(func() { check(t, stderr.Close()) })
	o.Stderr = stderr
	return underFuzzer(t, o), func() string { return read(t, stderr.Name()) }
}

func TestAnInputThatIsHeldFromBeforeTheSnapshotIsFresh(t *testing.T) {
	t.Parallel()
	program := bundleOf(t, "early", "sanshift-cc -O1 -w early.c")
	for _, how := range strings.Fields("dup opened late high moved stdin mapped helper") {
		for _, args := range [][]string{nil, {"@@"}} {
			t.Run(fmt.Sprint(how, args), func(t *testing.T) {
				env := []string{"HOLD=" + how, "SANSHIFT_RESET=rewind"}
				s := serve(t, forksrv.Options{Bundle: program, Args: args, Env: env}, "reset=rewind")
				f := underFuzzer(t, aflclient.Options{Argv: append([]string{program}, args...), Env: env})
				// One of them deletes its file.
				for i, input := range strings.Split("abcdefghijkl", "") {
					if f.wantExit(input, int(input[0])); s.want(input, forksrv.OK).ExitCode != int(input[0]) {
						t.Fatalf("input %d is stale", i)
					}
				}
				if stats := s.Stats(); (stats.Rewound == 12) != (how != "high") || s.warnings.Len() > 0 {
					t.Errorf("got %+v\n%s", stats, s.warnings)
				}
				f.wantCrash("B")
				s.want("B", forksrv.Crash)
			})
		}
	}
}

func TestACrashAfterARefusedRequestIsACrash(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"asan", "minshadow"} {
		s := serve(t, withFile(silence(t)), "store="+store)
		for input, bug := range map[string]string{"null": "SEGV", "nulls": "SEGV", "refused": "heap-buffer-overflow"} {
			s.wantFindingOf(input, bug)
		}
		o := withFile(silence(t))
		o.Env = []string{"ASAN_OPTIONS=allocator_may_return_null=0"}
		serve(t, o, "store="+store).want("null", forksrv.OutOfMemory)
	}
}

func TestTheInputsPathMayStandWithinAnArgument(t *testing.T) {
	t.Parallel()
	for _, arg := range []string{"@@:ro", "--in=@@,raw", "-i@@", "@@.png", "@@.png:ro"} {
		for _, fileInput := range []bool{false, true} {
			f := underFuzzer(t, aflclient.Options{Argv: []string{silence(t), arg}, FileInput: fileInput})
			f.wantExit("clean", 0)
			f.wantCrash("overflow")
		}
		serve(t, forksrv.Options{Bundle: silence(t), Args: []string{arg}}).want("overflow", forksrv.Crash)
	}
	dir := t.TempDir()
	write(t, dir, "in/seed", "overfloo")
	succeed(t, dir, "AFL_BENCH_UNTIL_CRASH=1", "afl-fuzz", "-s", "1", "-D", "-V", "100", "-i", "in", "-o", "out", "--", silence(t), "--in=@@,raw")
	if len(crashesIn(dir)) == 0 {
		t.Error("afl-fuzz found nothing")
	}
}

func TestAPointerCutTo32BitsFaults(t *testing.T) {
	t.Parallel()
	inputs := []string{"cut_small", "cut_signed", "cut_huge", "cut_stack"}
	// Stock ASan's huge blocks and stack lie at random, so a pointer cut from those may land in the program.
	stock := serve(t, withFile(silence(t)), "store=asan")
	stock.want("cut_small", forksrv.Crash)
	stock.want("cut_signed", forksrv.Crash)
	for _, settings := range []string{"store=minshadow", "store=rbtree", "store=token", "heap_gib=4", "heap_gib=16", "gate=pattern"} {
		s := serve(t, withFile(silence(t)), settings)
		for _, input := range inputs {
			s.want(input, forksrv.Crash)
		}
	}
	stripped := serve(t, withFile(binaryOf(t, "silence", "gcc -O1 -w -s silence.c")))
	for _, input := range inputs {
		stripped.want(input, forksrv.Crash)
		wantBug(t, command{stdin: input, argv: []string{silence(t)}}.run(t), "SEGV")
	}
}

func stateful(t *testing.T) string {
	return bundleOf(t, "stateful", "sanshift-cc -O1 -g -fsanitize=fuzzer harness/stateful.c")
}

func TestACrashThatTakesSeveralInputsCanBeReplayed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ store, arg string }{{"minshadow", "-runs=1"}, {"rbtree", "@@"}, {"token", "-runs=1"}, {"asan", "-runs=1"}} {
		f, log := logged(t, aflclient.Options{Argv: []string{stateful(t), c.arg}, Env: []string{"SANSHIFT_STORE=" + c.store}})
		// The second time, the bug is known.
		for _, inputs := range []string{"Open Use Close Use!", "O C U"} {
			for input := range strings.FieldsSeq(inputs) {
				for i := range 100 {
					f.wantExit(fmt.Sprint("noise ", i), 0)
				}
				f.wantExit(input, 0)
			}
		}
		if got := contentsOf(t, f.dir, "sequences", "*"); !slices.Equal(got, []string{"Open", "Close", "Use!"}) {
			t.Fatalf("%s: saved %q\n%s", c.store, got, log())
		}
		told := regexp.MustCompile(`its report is (\S+), and this repeats it: (.*)`).FindStringSubmatch(log())
		if told == nil || !strings.Contains(read(t, told[1]), "freed by thread") {
			t.Fatalf("%s: %s", c.store, log())
		}
		if r := wantBug(t, run(t, "", "sh", "-c", told[2]), "heap-use-after-free"); !strings.HasSuffix(r.Stack[0].File, "stateful.c") || r.Freed == nil {
			t.Error(r.Text)
		}
	}
	wantRefusal(t, run(t, "", "SANSHIFT_REPLAY="+t.TempDir(), stateful(t)), "holds no inputs", "SANSHIFT_REPLAY")
}

func TestAChildThatLeftItsSessionBlamesNoOtherInput(t *testing.T) {
	t.Parallel()
	for name, program := range map[string]string{"fork": silence(t), "rewind": silence(t), "auto": binaryOf(t, "silence", "gcc -O1 -w -s silence.c")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, withFile(program), "reset="+name)
			for _, input := range []string{"detach", "detach_twice"} {
				// On a busy machine the child may get as far as its bug.
				_, err := s.Run(t.Context(), []byte(input))
				check(t, err)
				for range 5 {
					s.want("nap", forksrv.OK)
				}
			}
			if s.want("detach_in_time", forksrv.Crash); slices.Contains(contentsOf(t, s.apart), "nap") {
				t.Error("a clean input was saved")
			}
		})
	}
}

func TestNoDescendantOutlivesAKilledTemplateOrParent(t *testing.T) {
	t.Parallel()
	for _, reset := range []string{"fork", "rewind"} {
		for _, victim := range []string{"template", "parent"} {
			f := underFuzzer(t, aflclient.Options{Argv: []string{silence(t), "@@"}, Env: []string{"SANSHIFT_RESET=" + reset}})
			f.wantExit("clean", 0)
			parent := f.Cmd.Process.Pid
			var running sync.WaitGroup
			running.Go(func() { _, _ = f.Run([]byte("family")) }) // it ends with the parent
			var family []int
			eventually(t, "the worker had a grandchild in a session of its own", func() bool {
				templates, _ := variantsOf(parent)
				for _, template := range templates {
					if family = withoutKeepers(aflclient.Tree(template)); len(family) == 4 {
						fields := aflclient.Stat(family[3])
						return fields != nil && fields[3] == fmt.Sprint(family[3])
					}
				}
				return false
			})
			check(t, unix.Kill(map[string]int{"template": family[0], "parent": parent}[victim], unix.SIGKILL))
			wantAllGone(t, family)
			check(t, f.Cmd.Process.Signal(unix.SIGTERM))
			running.Wait()
		}
	}
}

func TestADecoyKilledDuringARunMakesNoCrash(t *testing.T) {
	t.Parallel()
	f := underFuzzer(t, aflclient.Options{Argv: []string{workload(t), "@@"}})
	f.wantExit("exit 1", 1)
	f.OnPid = func(pid int) { check(t, unix.Kill(pid, unix.SIGKILL)) }
	f.wantExit("slowbug 5000", 0)
	f.OnPid = nil
	// The input has not been seen to its end, so it is kept. One that the fuzzer has timed out is not.
	f.Timeout /= 100
	if r := f.run("hang 0"); !r.TimedOut {
		t.Errorf("got %+v", r)
	}
	f.Timeout *= 100
	if f.wantExit("exit 2", 2); !slices.Equal(contentsOf(t, f.dir, "unrepeated"), []string{"slowbug 5000"}) {
		t.Errorf("saved %q", contentsOf(t, f.dir, "unrepeated"))
	}
}

func TestAnInputThatRunsOutOfMemoryIsSaved(t *testing.T) {
	t.Parallel()
	f, log := logged(t, aflclient.Options{Argv: []string{workload(t), "@@"}, Env: []string{"SANSHIFT_RSS_LIMIT_MB=100"}})
	f.wantExit("touch 400", 1)
	if got := contentsOf(t, f.dir, "out-of-memory"); !slices.Equal(got, []string{"touch 400"}) || !strings.Contains(log(), "ran out of memory") {
		t.Errorf("saved %q\n%s", got, log())
	}
}

func TestCoverageOutlivesTheServer(t *testing.T) {
	t.Parallel()
	s := serve(t, withFile(workload(t)))
	r := s.want("work 3", forksrv.OK)
	want := slices.Clone(r.Coverage)
	if check(t, s.Close()); !slices.Equal(r.Coverage, want) || slices.Max(want) == 0 {
		t.Errorf("got %v, want %v", r.Coverage, want)
	}
}
