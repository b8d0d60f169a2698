package rewind

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

// These tests are of the short cuts that make it fast, and none of them is timed.

func TestALoopCheckedByRangeRunsAsUnderStockASan(t *testing.T) {
	t.Parallel()
	loops := kit.BundleOf(t, "loops", "sanshift-cc -O2 -g loops.c")
	ours, stock := kit.Serve(t, kit.WithFile(loops), "store=minshadow"), kit.Serve(t, kit.WithFile(loops), "store=asan")
	for shape := range 10 {
		for _, count := range []int{2, 9, 64, 256, 1021, 8161} {
			input := fmt.Sprint(shape, count, 0)
			got, want := ours.Want(input, forksrv.OK), stock.Want(input, forksrv.OK)
			if got.ExitCode != want.ExitCode || !bytes.Equal(got.Coverage, want.Coverage) {
				t.Errorf("%s: got status %d, want %d, or another map", input, got.ExitCode, want.ExitCode)
			}
		}
		if r := ours.Want(fmt.Sprint(shape, 1024, 1), forksrv.Crash); r.Report().Bug != "heap-buffer-overflow" {
			t.Errorf("shape %d: got %+v", shape, r.Report())
		}
	}
}

func TestADuplicateCrashIsNotConfirmedAgain(t *testing.T) {
	t.Parallel()
	program := kit.BundleOf(t, "crasher", "sanshift-cc -O1 -g crasher.c")
	tally, trace := filepath.Join(t.TempDir(), "tally"), filepath.Join(t.TempDir(), "trace")
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{program, "@@", tally}, Env: []string{"SANSHIFT_TRACE=" + trace, "SANSHIFT_SAMPLE_EVERY=93", "SANSHIFT_FILES=real"}})
	runsOf := func(input string, signal unix.Signal) int {
		kit.Check(t, os.WriteFile(tally, nil, 0o644))
		if r := f.Run(input); r.Status.Signal() != signal {
			t.Fatalf("%q: got %+v, want %v", input, r, signal)
		}
		return len(kit.Read(t, tally))
	}
	for _, c := range []struct {
		input  string
		signal unix.Signal
		// The first crash by a signal only has the next worker catch it.
		confirmed int
	}{{"o", unix.SIGABRT, 1}, {"d", unix.SIGFPE, 2}, {"a", unix.SIGABRT, 2}, {"o+", unix.SIGABRT, 1}} {
		for i := range 30 {
			if runs := runsOf(c.input, c.signal); (runs == 2) != (i < c.confirmed) {
				t.Fatalf("crash %d of %q ran %d times", i+1, c.input, runs)
			}
		}
		f.WantExit("clean", 0)
	}
	if stats := kit.ReadTrace(t, trace)[0]; stats.Crashes != stats.Executions-3 {
		t.Errorf("got %+v", stats)
	}
}

func TestFuzzBeginsBeforeALargeBundleIsWhole(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/1", "a seed")
	kit.Write(t, dir, "large.c", fmt.Sprintf("char large[] = %q;", strings.Repeat(time.Now().String(), 20_000)))
	kit.Succeed(t, dir, "sanshift-cc", "-O1", filepath.Join(kit.Testdata, "counts.c"), "large.c", "-o", "prog")
	o := kit.Succeed(t, dir, kit.FuzzLine("prog", "--time", "3")...)
	if !strings.Contains(o.Stderr, "fuzzing begins now") {
		t.Error(o)
	}
	wantBuilt(t, filepath.Join(dir, "out/prog.fuzz"), func(b *bundle.Bundle) bool { return b.Pending == nil && b.Has("token") && b.Inspection != nil })
}

func TestAStaleBundleIsRebuiltWithItsOptions(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/1", "a seed")
	kit.Shell(t, dir, "sanshift-cc -O1 -g "+filepath.Join(kit.Testdata, "counts.c")+" -o prog; sanshift build -q prog --stores rbtree --plugin-edges 9000; touch -d tomorrow prog")
	if o := kit.Succeed(t, dir, kit.FuzzLine("prog.fuzz", "-E", "50")...); !strings.Contains(o.Stderr, "prog has changed since prog.fuzz was built") {
		t.Error(o)
	}
	wantBuilt(t, filepath.Join(dir, "out/prog.fuzz"), func(b *bundle.Bundle) bool { return b.Has("rbtree") && !b.Has("token") && b.MapSize > 9000 })
}

func wantBuilt(t *testing.T, path string, holds func(*bundle.Bundle) bool) {
	t.Helper()
	b, err := bundle.Open(path, path)
	kit.Check(t, err)
	defer b.Close()
	if !holds(b) {
		t.Errorf("got %v, %v pending, and a map of %d", b.Variants, b.Pending, b.MapSize)
	}
}
