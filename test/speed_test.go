package test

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
)

// These tests are of the short cuts that make it fast, and none of them is timed.

func TestALoopCheckedByRangeRunsAsUnderStockASan(t *testing.T) {
	t.Parallel()
	loops := bundleOf(t, "loops", "sanshift-cc -O2 -g loops.c")
	ours, stock := serve(t, withFile(loops), "store=minshadow"), serve(t, withFile(loops), "store=asan")
	for shape := range 10 {
		for _, count := range []int{2, 9, 64, 256, 1021, 8161} {
			input := fmt.Sprint(shape, count, 0)
			got, want := ours.want(input, forksrv.OK), stock.want(input, forksrv.OK)
			if got.ExitCode != want.ExitCode || !bytes.Equal(got.Coverage, want.Coverage) {
				t.Errorf("%s: got status %d, want %d, or another map", input, got.ExitCode, want.ExitCode)
			}
		}
		if r := ours.want(fmt.Sprint(shape, 1024, 1), forksrv.Crash); r.Report().Bug != "heap-buffer-overflow" {
			t.Errorf("shape %d: got %+v", shape, r.Report())
		}
	}
}

func TestADuplicateCrashIsNotConfirmedAgain(t *testing.T) {
	t.Parallel()
	program := bundleOf(t, "crasher", "sanshift-cc -O1 -g crasher.c")
	tally, trace := filepath.Join(t.TempDir(), "tally"), filepath.Join(t.TempDir(), "trace")
	f := underFuzzer(t, aflclient.Options{Argv: []string{program, "@@", tally}, Env: []string{"SANSHIFT_TRACE=" + trace, "SANSHIFT_SAMPLE_EVERY=93"}})
	runsOf := func(input string, signal unix.Signal) int {
		check(t, os.WriteFile(tally, nil, 0o644))
		if r := f.run(input); r.Status.Signal() != signal {
			t.Fatalf("%q: got %+v, want %v", input, r, signal)
		}
		return len(read(t, tally))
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
		f.wantExit("clean", 0)
	}
	if stats := readTrace(t, trace)[0]; stats.Crashes != stats.Executions-3 {
		t.Errorf("got %+v", stats)
	}
}

func TestFuzzBeginsBeforeALargeBundleIsWhole(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "seeds/1", "a seed")
	write(t, dir, "large.c", fmt.Sprintf("char large[] = %q;", strings.Repeat(time.Now().String(), 20_000)))
	succeed(t, dir, "sanshift-cc", "-O1", filepath.Join(testdata, "counts.c"), "large.c", "-o", "prog")
	o := succeed(t, dir, fuzzLine("prog", "--time", "3")...)
	if !strings.Contains(o.stderr, "fuzzing begins now") {
		t.Error(o)
	}
	wantBuilt(t, filepath.Join(dir, "out/prog.fuzz"), func(b *bundle.Bundle) bool { return b.Pending == nil && b.Has("token") && b.Inspection != nil })
}

func TestAStaleBundleIsRebuiltWithItsOptions(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "seeds/1", "a seed")
	shell(t, dir, "sanshift-cc -O1 -g "+filepath.Join(testdata, "counts.c")+" -o prog; sanshift build -q prog --stores rbtree --plugin-edges 9000; touch -d tomorrow prog")
	if o := succeed(t, dir, fuzzLine("prog.fuzz", "-E", "50")...); !strings.Contains(o.stderr, "prog has changed since prog.fuzz was built") {
		t.Error(o)
	}
	wantBuilt(t, filepath.Join(dir, "out/prog.fuzz"), func(b *bundle.Bundle) bool { return b.Has("rbtree") && !b.Has("token") && b.MapSize > 9000 })
}

func wantBuilt(t *testing.T, path string, holds func(*bundle.Bundle) bool) {
	t.Helper()
	b, err := bundle.Open(path, path)
	check(t, err)
	defer b.Close()
	if !holds(b) {
		t.Errorf("got %v, %v pending, and a map of %d", b.Variants, b.Pending, b.MapSize)
	}
}
