package fuzzers

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

func TestNothingOutlivesTheFuzzer(t *testing.T) {
	t.Parallel()
	for _, signal := range []unix.Signal{unix.SIGINT, unix.SIGKILL} {
		dir := t.TempDir()
		kit.Write(t, dir, "in/seed", "work 10")
		fuzzer := kit.Command{Dir: dir, Argv: []string{"SANSHIFT_TRACE=trace", "afl-fuzz", "-V", "120", "-t", "200", "-i", "in", "-o", "out", "--", kit.Workload(t), "@@"}}.Prepare(t.Context())
		kit.Check(t, fuzzer.Start())
		kit.Eventually(t, "a sample was taken", func() bool { info, err := os.Stat(filepath.Join(dir, "trace")); return err == nil && info.Size() > 0 })
		processes := aflclient.Tree(fuzzer.Process.Pid)
		kit.Check(t, fuzzer.Process.Signal(signal))
		_ = fuzzer.Wait() // it was signalled
		kit.WantAllGone(t, processes)
		if len(processes) < 5 {
			t.Errorf("saw only %v", processes)
		}
	}
}

func TestNothingOutlivesTheParent(t *testing.T) {
	t.Parallel()
	for _, reset := range []string{"fork", "rewind"} {
		for _, signal := range []unix.Signal{unix.SIGTERM, unix.SIGKILL} {
			f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}, Env: []string{"SANSHIFT_RESET=" + reset}})
			f.WantExit("exit 0", 0)
			_, before := kit.VariantsOf(f.Cmd.Process.Pid)
			var running sync.WaitGroup
			running.Go(func() { _, _ = f.Target.Run([]byte("hang 1")) }) // it ends with the parent
			kit.Eventually(t, "the worker forked", func() bool { _, now := kit.VariantsOf(f.Cmd.Process.Pid); return len(now) >= max(2, len(before)+1) })
			processes := f.Descendants()
			kit.Check(t, f.Cmd.Process.Signal(signal))
			kit.WantAllGone(t, processes)
			running.Wait()
		}
	}
}

func TestByHandNothingOutlivesTheParent(t *testing.T) {
	t.Parallel()
	for _, signal := range []unix.Signal{unix.SIGTERM, unix.SIGKILL} {
		cmd := kit.Command{Stdin: "hang 0", Argv: []string{kit.Workload(t)}}.Prepare(t.Context())
		kit.Check(t, cmd.Start())
		kit.Eventually(t, "the variant started", func() bool { started, _ := kit.VariantsOf(cmd.Process.Pid); return started != nil })
		processes := aflclient.Tree(cmd.Process.Pid)
		kit.Check(t, cmd.Process.Signal(signal))
		if err := cmd.Wait(); err == nil || err.Error() != "signal: "+signal.String() {
			t.Errorf("got %v", err)
		}
		kit.WantAllGone(t, processes)
	}
}

// harass kills templates and children at random moments, until the context ends. An input that is killed again and again
// counts as a crash, so after each kill it waits for another to begin.
func harass(ctx context.Context, f kit.Fuzzed) (sent int) {
	random, lastHit := rand.New(rand.NewPCG(1, 2)), int64(-1)
	for ; ctx.Err() == nil; time.Sleep(time.Duration(40_000+random.IntN(1000)) * time.Microsecond) {
		templates, children := kit.VariantsOf(f.Cmd.Process.Pid)
		victims := append(children, templates...)
		if f.Begun.Load() > lastHit && len(victims) > 0 && unix.Kill(victims[random.IntN(len(victims))], unix.SIGKILL) == nil {
			sent, lastHit = sent+1, f.Begun.Load()
		}
	}
	return sent
}

func TestChildrenMayBeKilledAtAnyMoment(t *testing.T) {
	t.Parallel()
	for _, reset := range []string{"fork", "rewind"} {
		f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}, Env: []string{"SANSHIFT_RESET=" + reset}})
		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
		sent := make(chan int)
		go func() { sent <- harass(ctx, f) }()
		for i := 0; ctx.Err() == nil; i++ {
			f.WantExit(fmt.Sprint("exit ", i%100), i%100)
			if i%50 == 0 {
				f.WantCrash("index 10")
			}
		}
		cancel()
		if <-sent < 5 {
			t.Error("hardly anything was killed")
		}
	}
}

func TestADecoyThatSomeoneElseKilledIsNoTimeout(t *testing.T) {
	t.Parallel()
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}})
	f.WantExit("exit 1", 1)
	templates, workers := kit.VariantsOf(f.Cmd.Process.Pid)
	others := slices.DeleteFunc(kit.WithoutHolders(f.Descendants()[1:]), func(pid int) bool { return slices.Contains(templates, pid) || slices.Contains(workers, pid) })
	if len(others) != 1 {
		t.Fatalf("the decoy is one of %v", others)
	}
	kit.Check(t, unix.Kill(others[0], unix.SIGKILL))
	kit.WantAllGone(t, others)
	f.WantExit("sleep 100", 0)
}

func TestStoppedChildrenAreReplaced(t *testing.T) {
	t.Parallel()
	for reset, pick := range map[string]int{"fork": 0, "rewind": 1} {
		f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}, Env: []string{"SANSHIFT_RESET=" + reset}})
		for range 3 {
			f.WantExit("exit 1", 1)
		}
		templates, workers := kit.VariantsOf(f.Cmd.Process.Pid)
		stopped := [][]int{templates, workers}[pick][0]
		kit.Check(t, unix.Kill(stopped, unix.SIGSTOP))
		f.WantExit("exit 2", 2)
		kit.WantAllGone(t, []int{stopped})
	}
}

func TestAStoppedParentCarriesOn(t *testing.T) {
	t.Parallel()
	for _, reset := range []string{"fork", "rewind"} {
		f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}, Env: []string{"SANSHIFT_RESET=" + reset}})
		f.WantExit("exit 1", 1)
		kit.Check(t, f.Cmd.Process.Signal(unix.SIGSTOP))
		// For longer than it would wait for a child.
		timer := time.AfterFunc(2500*time.Millisecond, func() { _ = f.Cmd.Process.Signal(unix.SIGCONT) }) // a failure hangs the test
		defer timer.Stop()
		f.WantExit("exit 2", 2)
		f.WantCrash("index 10")
		f.WantExit("exit 3", 3)
	}
}

func TestACampaignResumesWhenItsParentIsKilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/junk", "some junk")
	kit.Write(t, dir, "seeds/known", "zebras")
	var stderr strings.Builder
	cmd := kit.Command{Dir: dir, Argv: kit.FuzzLine(kit.Hashed(t))}.Prepare(t.Context())
	cmd.Stderr = &stderr
	kit.Check(t, cmd.Start())
	parents := func() []int {
		return slices.DeleteFunc(aflclient.Tree(cmd.Process.Pid), func(pid int) bool {
			executable, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
			return executable != kit.Hashed(t)
		})
	}
	logged := func(text string) func() bool {
		return func() bool {
			log, _ := os.ReadFile(filepath.Join(dir, "out/main.log"))
			return strings.Contains(string(log), text) && strings.Contains(string(log), "Fuzzing test case")
		}
	}
	kit.Eventually(t, "the fuzzing began", logged(""))
	processes := aflclient.Tree(cmd.Process.Pid)
	// The bundle also runs as CmpLog, which afl-fuzz may not ask again for long.
	for _, pid := range parents() {
		_ = unix.Kill(pid, unix.SIGKILL) // a decoy goes with its parent
	}
	kit.Eventually(t, "the fuzzing resumed", logged("Resuming"))
	processes = append(processes, aflclient.Tree(cmd.Process.Pid)...)
	kit.Check(t, cmd.Process.Signal(unix.SIGTERM))
	_ = cmd.Wait() // the status is checked
	if cmd.ProcessState.ExitCode() != 3 || len(kit.ListedBugs(t, dir, "out/bugs")) != 1 || !strings.Contains(stderr.String(), "resuming the main instance") {
		t.Errorf("%v\n%s", cmd.ProcessState, &stderr)
	}
	kit.WantAllGone(t, processes)
}

func TestAFullDiskOnlyCostsTheTrace(t *testing.T) {
	t.Parallel()
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	kit.Check(t, err)
	defer stderr.Close()
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}, Env: []string{"SANSHIFT_TRACE=/dev/full", "SANSHIFT_SAMPLE_EVERY=5"}, Stderr: stderr})
	for range 20 {
		f.WantExit("exit 1", 1)
	}
	if text := kit.Read(t, stderr.Name()); strings.Count(text, "the trace is losing lines") != 1 {
		t.Errorf("got %q", text)
	}
}

func TestTheBundleMayBeReplacedDuringACampaign(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Succeed(t, dir, "cp", kit.Workload(t), "bundle")
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{filepath.Join(dir, "bundle"), "@@"}})
	f.WantExit("exit 1", 1)
	kit.Succeed(t, dir, "sanshift", "build", "--stores", "minshadow", kit.Greet(t)+".plain", "-o", "bundle")
	f.WantExit("hoard 17", 0) // which needs a variant that has not been unpacked yet
	f.WantCrash("index 10")
}

func TestRunsUnderRestrictions(t *testing.T) {
	t.Parallel()
	// Its home cannot be written, and it has no clang.
	stranger := []string{"env", "-u", "XDG_CACHE_HOME", "HOME=/proc", "PATH=/nowhere"}
	if os.Geteuid() == 0 {
		stranger = append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}, stranger...)
	}
	for name, c := range map[string]struct {
		prefix  []string
		rewinds bool
	}{
		"another user": {stranger, true},
		// This moves the kernel's mappings far down.
		"unlimited stack":         {[]string{"prlimit", "--stack=unlimited"}, true},
		"container":               {[]string{kit.Forbid(t), "container"}, true},
		"no code in memory files": {[]string{kit.Forbid(t), "memfd"}, true},
		"no flags for them":       {[]string{kit.Forbid(t), "flags"}, true},
		"an older kernel":         {[]string{kit.Forbid(t), "dispatch"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir, err := os.MkdirTemp(kit.Shared, "")
			kit.Check(t, err)
			kit.Check(t, os.Chmod(dir, 0o777))
			f := kit.UnderFuzzer(t, aflclient.Options{Argv: append(c.prefix, kit.Workload(t)), Folder: dir, Env: []string{"SANSHIFT_TRACE=trace", "SANSHIFT_RESET=rewind"}})
			for range 20 {
				f.WantExit("exit 4", 4)
			}
			f.WantCrash("index 10")
			kit.Check(t, f.Close())
			if last := kit.ReadTrace(t, filepath.Join(dir, "trace"))[0]; (last.Rewound == 20) != c.rewinds || (last.NotRewound == "") != c.rewinds {
				t.Errorf("got %+v", last)
			}
			if r := kit.WantBug(t, kit.Command{Stdin: "index 10", Argv: append(c.prefix, kit.Workload(t))}.Run(t), "heap-buffer-overflow"); r.Stack[0].Function != "main" {
				t.Error(r.Text)
			}
		})
	}
}

func TestWithoutACacheAKilledBundleLeavesNoFolder(t *testing.T) {
	t.Parallel()
	temporary := t.TempDir()
	entries := func() int { all, _ := os.ReadDir(temporary); return len(all) }
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.StrippedWorkload(t)}, Env: []string{"XDG_CACHE_HOME=/proc", "TMPDIR=" + temporary}})
	f.WantCrash("index 10")
	if entries() != 1 {
		t.Fatalf("%d folders were made", entries())
	}
	kit.Check(t, f.Cmd.Process.Kill())
	kit.Eventually(t, "the folder was removed", func() bool { return entries() == 0 })
}

func TestAnAddressSpaceLimitIsNamed(t *testing.T) {
	t.Parallel()
	kit.WantRefusal(t, kit.Run(t, "", "bash", "-c", "ulimit -v 8000000; exec "+kit.Workload(t)), "minshadow variant", "ulimit -v")
}
