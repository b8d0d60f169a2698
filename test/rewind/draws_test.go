package rewind

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/profiler"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

func drawsBundle(t *testing.T) string {
	return kit.BundleOf(t, "draws", "sanshift-c++ -std=c++17 -O1 -w draws.cpp -pthread")
}

// drawing is what draws.cpp prints. Two runs have the same before, or after, only if they share that part of their start-up.
type drawing struct{ before, drawn, after uint64 }

func drawer(t *testing.T, way string, env []string, settings ...string) (kit.Server, func() drawing) {
	out, err := os.OpenFile(filepath.Join(t.TempDir(), "out"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	kit.Check(t, err)
	t.Cleanup(func() { kit.Check(t, out.Close()) })
	s := kit.Serve(t, forksrv.Options{Bundle: drawsBundle(t), Args: []string{way}, Env: env, Stdout: out}, append(settings, "reset=rewind")...)
	return s, func() (d drawing) {
		kit.Check(t, out.Truncate(0))
		s.Want("0", forksrv.OK)
		_, err := fmt.Sscan(kit.Read(t, out.Name()), &d.before, &d.drawn, &d.after)
		kit.Check(t, err)
		return d
	}
}

// awaitTwo runs inputs until two in a row are as wanted, and gives the second.
func awaitTwo(t *testing.T, what string, run func() drawing, are func(a, b drawing) bool) drawing {
	t.Helper()
	last := run()
	kit.Eventually(t, what, func() bool {
		earlier := last
		last = run()
		return are(earlier, last)
	})
	return last
}

func shareAStartUp(a, b drawing) bool { return a.after == b.after }

func TestEachInputDrawsItsOwn(t *testing.T) {
	t.Parallel()
	for _, way := range strings.Fields(`getrandom getentropy /dev/urandom /proc/sys/kernel/random/uuid random_device
		system_clock gettimeofday timespec_get system_call`) {
		s, run := drawer(t, way, nil)
		run() // this start-up is only timed
		befores, draws := map[uint64]bool{}, map[uint64]bool{}
		for range 6 {
			d := run()
			befores[d.before], draws[d.drawn] = true, true
		}
		if len(draws) != 6 || len(befores) != 1 || s.Stats().Rewound != 7 || s.Warnings.Len() > 0 {
			t.Errorf("%s: 6 inputs had %d draws and %d start-ups: %+v\n%s", way, len(draws), len(befores), s.Stats(), s.Warnings)
		}
	}
}

// awaitNextSecond goes by the clock that time reads.
func awaitNextSecond(t *testing.T) int64 {
	var began, now unix.Timespec
	kit.Check(t, unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &began))
	kit.Eventually(t, "a second is over", func() bool {
		return unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) == nil && now.Sec > began.Sec
	})
	return now.Sec
}

func TestASnapshotThatHoldsTheTimeEndsWithItsSecond(t *testing.T) {
	t.Parallel()
	s, run := drawer(t, "time", nil)
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{drawsBundle(t), "time"}, Env: []string{"SANSHIFT_RESET=rewind"}})
	for range 2 {
		awaitTwo(t, "inputs share a start-up", run, shareAStartUp)
		// After so many, the child answers the fuzzer itself.
		for range 20 {
			f.WantExit("0", 0)
		}
		second := awaitNextSecond(t)
		f.WantExit(fmt.Sprint(second), 0)
		f.WantExit(fmt.Sprint(2*second), 1)
		if got := run().drawn; int64(got) < second {
			t.Errorf("in second %d, an input was told of %d", second, got)
		}
	}
	if stats := s.Stats(); stats.Rewound != stats.Executions || s.Warnings.Len() > 0 {
		t.Errorf("got %+v\n%s", stats, s.Warnings)
	}
}

func TestTimeEndsAStartUpThatTakesMostOfItsSecond(t *testing.T) {
	t.Parallel()
	_, run := drawer(t, "time", []string{"SLOW=1"})
	awaitTwo(t, "inputs share only what precedes time", func() drawing {
		awaitNextSecond(t)
		return run()
	}, func(a, b drawing) bool { return a.before == b.before && a.drawn != b.drawn })
}

func TestAServerDrawsForManyInputsButNotForAll(t *testing.T) {
	t.Parallel()
	_, run := drawer(t, "getrandom", []string{"SERVER=1"}, "socket=tcp:80")
	held := awaitTwo(t, "inputs share a start-up", run, shareAStartUp)
	// So few inputs cannot wear a child out.
	for deadline := time.Now().Add(2 * time.Minute); run().drawn == held.drawn; time.Sleep(time.Second / 2) {
		if time.Now().After(deadline) {
			t.Fatal("the snapshot never expires")
		}
	}
}

func TestAFrozenStartUpIsNoticedDespiteThreads(t *testing.T) {
	t.Parallel()
	s, run := drawer(t, "unseen", nil)
	for i := 0; i < 500 && s.Warnings.Len() == 0; i++ {
		run()
	}
	if shareAStartUp(run(), run()) || s.Stats().Reset != profiler.Rewind || !strings.Contains(s.Warnings.String(), "now runs the program's start-up") {
		t.Errorf("got %+v\n%s", s.Stats(), s.Warnings)
	}
}

func TestACampaignSaysWhyItIsUnsteady(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/one", "0")
	o := kit.Succeed(t, dir, "BRANCHES=1", "sanshift", "fuzz", drawsBundle(t), "-i", "seeds", "-o", "out", "-t", "60000", "-E", "200", "--", "/dev/urandom")
	if !regexp.MustCompile(`rewound  stability \d+%, likely because of background threads or random numbers\n`).MatchString(o.Stderr) {
		t.Error(o)
	}
}
