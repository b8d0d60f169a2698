package test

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
)

func alive(pid int) bool {
	fields := aflclient.Stat(pid)
	return fields != nil && fields[0] != "Z"
}

func wantAllGone(t *testing.T, pids []int) {
	t.Helper()
	eventually(t, fmt.Sprint("all of ", pids, " ended"), func() bool { return !slices.ContainsFunc(pids, alive) })
}

// variantsOf lists the templates below a parent, and the workers below those.
func variantsOf(parent int) (templates, workers []int) {
	for _, pid := range withoutKeepers(aflclient.Tree(parent)[1:]) {
		executable, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		switch fields := aflclient.Stat(pid); {
		case fields == nil || !strings.Contains(executable, "memfd:sanshift-"):
		case fields[1] == fmt.Sprint(parent):
			templates = append(templates, pid)
		default:
			workers = append(workers, pid)
		}
	}
	return templates, workers
}

// withoutKeepers leaves those out, since it is a matter of timing when a worker starts one.
func withoutKeepers(pids []int) []int {
	return slices.DeleteFunc(pids, func(pid int) bool {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
		return string(name) == "sanshift-holder\n"
	})
}

func TestNothingOutlivesTheFuzzer(t *testing.T) {
	t.Parallel()
	for _, signal := range []unix.Signal{unix.SIGINT, unix.SIGKILL} {
		dir := t.TempDir()
		write(t, dir, "in/seed", "work 10")
		fuzzer := command{dir: dir, argv: []string{"SANSHIFT_TRACE=trace", "afl-fuzz", "-V", "120", "-t", "200", "-i", "in", "-o", "out", "--", workload(t), "@@"}}.prepare(t.Context())
		check(t, fuzzer.Start())
		eventually(t, "a sample was taken", func() bool { info, err := os.Stat(filepath.Join(dir, "trace")); return err == nil && info.Size() > 0 })
		processes := aflclient.Tree(fuzzer.Process.Pid)
		check(t, fuzzer.Process.Signal(signal))
		_ = fuzzer.Wait() // it was signalled
		if wantAllGone(t, processes); len(processes) < 5 {
			t.Errorf("saw only %v", processes)
		}
	}
}

func TestNothingOutlivesTheParent(t *testing.T) {
	t.Parallel()
	for _, reset := range []string{"fork", "rewind"} {
		for _, signal := range []unix.Signal{unix.SIGTERM, unix.SIGKILL} {
			f := underFuzzer(t, aflclient.Options{Argv: []string{workload(t), "@@"}, Env: []string{"SANSHIFT_RESET=" + reset}})
			f.wantExit("exit 0", 0)
			_, before := variantsOf(f.Cmd.Process.Pid)
			var running sync.WaitGroup
			running.Go(func() { _, _ = f.Run([]byte("hang 1")) }) // it ends with the parent
			eventually(t, "the worker forked", func() bool { _, now := variantsOf(f.Cmd.Process.Pid); return len(now) >= max(2, len(before)+1) })
			processes := f.Descendants()
			check(t, f.Cmd.Process.Signal(signal))
			wantAllGone(t, processes)
			running.Wait()
		}
	}
}

func TestByHandNothingOutlivesTheParent(t *testing.T) {
	t.Parallel()
	for _, signal := range []unix.Signal{unix.SIGTERM, unix.SIGKILL} {
		cmd := command{stdin: "hang 0", argv: []string{workload(t)}}.prepare(t.Context())
		check(t, cmd.Start())
		eventually(t, "the variant started", func() bool { started, _ := variantsOf(cmd.Process.Pid); return started != nil })
		processes := aflclient.Tree(cmd.Process.Pid)
		check(t, cmd.Process.Signal(signal))
		if err := cmd.Wait(); err == nil || err.Error() != "signal: "+signal.String() {
			t.Errorf("got %v", err)
		}
		wantAllGone(t, processes)
	}
}

// harass signals children of the parent at random moments, until the context ends.
// The pauses let each input get its run: one that is killed again and again counts as a crash.
func harass(ctx context.Context, parent int, signal unix.Signal, templatesToo bool) (sent int) {
	random := rand.New(rand.NewPCG(1, 2))
	for ; ctx.Err() == nil; time.Sleep(time.Duration(40_000+random.IntN(1000)) * time.Microsecond) {
		templates, victims := variantsOf(parent)
		if templatesToo {
			victims = append(victims, templates...)
		}
		if len(victims) > 0 && unix.Kill(victims[random.IntN(len(victims))], signal) == nil {
			sent++
		}
	}
	return sent
}

func TestChildrenMayBeKilledAtAnyMoment(t *testing.T) {
	t.Parallel()
	for _, reset := range []string{"fork", "rewind"} {
		f := underFuzzer(t, aflclient.Options{Argv: []string{workload(t), "@@"}, Env: []string{"SANSHIFT_RESET=" + reset}})
		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
		sent := make(chan int)
		go func() { sent <- harass(ctx, f.Cmd.Process.Pid, unix.SIGKILL, true) }()
		for i := 0; ctx.Err() == nil; i++ {
			if f.wantExit(fmt.Sprint("exit ", i%100), i%100); i%50 == 0 {
				f.wantCrash("index 10")
			}
		}
		if cancel(); <-sent < 5 {
			t.Error("hardly anything was killed")
		}
	}
}

func TestADecoyThatSomeoneElseKilledIsNoTimeout(t *testing.T) {
	t.Parallel()
	f := underFuzzer(t, aflclient.Options{Argv: []string{workload(t), "@@"}})
	f.wantExit("exit 1", 1)
	templates, workers := variantsOf(f.Cmd.Process.Pid)
	others := slices.DeleteFunc(withoutKeepers(f.Descendants()[1:]), func(pid int) bool { return slices.Contains(templates, pid) || slices.Contains(workers, pid) })
	if len(others) != 1 {
		t.Fatalf("the decoy is one of %v", others)
	}
	check(t, unix.Kill(others[0], unix.SIGKILL))
	wantAllGone(t, others)
	f.wantExit("sleep 100", 0)
}

func TestStoppedChildrenAreReplaced(t *testing.T) {
	t.Parallel()
	for reset, pick := range map[string]int{"fork": 0, "rewind": 1} {
		f := underFuzzer(t, aflclient.Options{Argv: []string{workload(t), "@@"}, Env: []string{"SANSHIFT_RESET=" + reset}})
		for range 3 {
			f.wantExit("exit 1", 1)
		}
		templates, workers := variantsOf(f.Cmd.Process.Pid)
		stopped := [][]int{templates, workers}[pick][0]
		check(t, unix.Kill(stopped, unix.SIGSTOP))
		f.wantExit("exit 2", 2)
		wantAllGone(t, []int{stopped})
	}
}

func TestAStoppedParentCarriesOn(t *testing.T) {
	t.Parallel()
	for _, reset := range []string{"fork", "rewind"} {
		f := underFuzzer(t, aflclient.Options{Argv: []string{workload(t), "@@"}, Env: []string{"SANSHIFT_RESET=" + reset}})
		f.wantExit("exit 1", 1)
		check(t, f.Cmd.Process.Signal(unix.SIGSTOP))
		// For longer than it would wait for a child.
		timer := time.AfterFunc(2500*time.Millisecond, func() { _ = f.Cmd.Process.Signal(unix.SIGCONT) }) // a failure hangs the test
		defer timer.Stop()
		f.wantExit("exit 2", 2)
		f.wantCrash("index 10")
		f.wantExit("exit 3", 3)
	}
}

func TestACampaignResumesWhenItsParentIsKilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "seeds/junk", "some junk")
	write(t, dir, "seeds/known", "zebras")
	var stderr strings.Builder
	cmd := command{dir: dir, argv: fuzzLine(hashed(t))}.prepare(t.Context())
	cmd.Stderr = &stderr
	check(t, cmd.Start())
	parents := func() []int {
		return slices.DeleteFunc(aflclient.Tree(cmd.Process.Pid), func(pid int) bool {
			executable, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
			return executable != hashed(t)
		})
	}
	logged := func(text string) func() bool {
		return func() bool {
			log, _ := os.ReadFile(filepath.Join(dir, "out/main.log"))
			return strings.Contains(string(log), text) && strings.Contains(string(log), "Fuzzing test case")
		}
	}
	eventually(t, "the fuzzing began", logged(""))
	processes := aflclient.Tree(cmd.Process.Pid)
	// The bundle also runs as CmpLog, which afl-fuzz may not ask again for long.
	for _, pid := range parents() {
		_ = unix.Kill(pid, unix.SIGKILL) // a decoy goes with its parent
	}
	eventually(t, "the fuzzing resumed", logged("Resuming"))
	processes = append(processes, aflclient.Tree(cmd.Process.Pid)...)
	check(t, cmd.Process.Signal(unix.SIGTERM))
	_ = cmd.Wait() // the status is checked
	if cmd.ProcessState.ExitCode() != 3 || len(listedBugs(t, dir, "out/bugs")) != 1 || !strings.Contains(stderr.String(), "resuming the main instance") {
		t.Errorf("%v\n%s", cmd.ProcessState, &stderr)
	}
	wantAllGone(t, processes)
}

func TestAFullDiskOnlyCostsTheTrace(t *testing.T) {
	t.Parallel()
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	check(t, err)
	defer stderr.Close()
	f := underFuzzer(t, aflclient.Options{Argv: []string{workload(t), "@@"}, Env: []string{"SANSHIFT_TRACE=/dev/full", "SANSHIFT_SAMPLE_EVERY=5"}, Stderr: stderr})
	for range 20 {
		f.wantExit("exit 1", 1)
	}
	if text := read(t, stderr.Name()); strings.Count(text, "the trace is losing lines") != 1 {
		t.Errorf("got %q", text)
	}
}

func TestTheBundleMayBeReplacedDuringACampaign(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	succeed(t, dir, "cp", workload(t), "bundle")
	f := underFuzzer(t, aflclient.Options{Argv: []string{filepath.Join(dir, "bundle"), "@@"}})
	f.wantExit("exit 1", 1)
	succeed(t, dir, "sanshift", "build", "--stores", "minshadow", greet(t)+".plain", "-o", "bundle")
	f.wantExit("hoard 17", 0) // which needs a variant that has not been unpacked yet
	f.wantCrash("index 10")
}

func forbid(t *testing.T) string { return makeOnce(t, "forbid", `clang forbid.c -o "$OUT"`) }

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
		"container":               {[]string{forbid(t), "container"}, true},
		"no code in memory files": {[]string{forbid(t), "memfd"}, true},
		"no flags for them":       {[]string{forbid(t), "flags"}, true},
		"an older kernel":         {[]string{forbid(t), "dispatch"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir, err := os.MkdirTemp(shared, "")
			check(t, err)
			check(t, os.Chmod(dir, 0o777))
			f := underFuzzer(t, aflclient.Options{Argv: append(c.prefix, workload(t)), Folder: dir, Env: []string{"SANSHIFT_TRACE=trace", "SANSHIFT_RESET=rewind"}})
			for range 20 {
				f.wantExit("exit 4", 4)
			}
			f.wantCrash("index 10")
			check(t, f.Close())
			if last := readTrace(t, filepath.Join(dir, "trace"))[0]; (last.Rewound == 20) != c.rewinds || (last.NotRewound == "") != c.rewinds {
				t.Errorf("got %+v", last)
			}
			if r := wantBug(t, command{stdin: "index 10", argv: append(c.prefix, workload(t))}.run(t), "heap-buffer-overflow"); r.Stack[0].Function != "main" {
				t.Error(r.Text)
			}
		})
	}
}

func TestWithoutACacheAKilledBundleLeavesNoFolder(t *testing.T) {
	t.Parallel()
	temporary := t.TempDir()
	entries := func() int { all, _ := os.ReadDir(temporary); return len(all) }
	f := underFuzzer(t, aflclient.Options{Argv: []string{strippedWorkload(t)}, Env: []string{"XDG_CACHE_HOME=/proc", "TMPDIR=" + temporary}})
	if f.wantCrash("index 10"); entries() != 1 {
		t.Fatalf("%d folders were made", entries())
	}
	check(t, f.Cmd.Process.Kill())
	eventually(t, "the folder was removed", func() bool { return entries() == 0 })
}

func TestAnAddressSpaceLimitIsNamed(t *testing.T) {
	t.Parallel()
	wantRefusal(t, run(t, "", "bash", "-c", "ulimit -v 8000000; exec "+workload(t)), "minshadow variant", "ulimit -v")
}
