// Package byhand runs a bundle as the program itself, for a person or a script.
package byhand

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/profiler"
)

// Run runs the program once, on this process's descriptors, and logs its
// findings. With a coverage map it records edges there, and a finding is a
// death by signal. It returns the status that this process should end with.
func Run(p runner.Spec, coverageID int) (status unix.WaitStatus, err error) {
	defaults := runner.AfterReturnDefault(&p.Bundle.Manifest, p.Settings.Store)
	if coverageID != runner.NoSegment {
		defaults = "allocator_may_return_null=1"
		p.Env = runner.WithVariables(p.Env, runner.UndefinedFindings(&p.Bundle.Manifest, p.Getenv)...)
	}
	h, err := runner.OpenHost(p, defaults)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	trace, err := engine.OpenTrace(h)
	if err != nil {
		return 0, err
	}
	c := judge.Case{Store: setupOf(storeOf(h.Spec)), Final: true}
	offset, replayable := stdinOffset(p.Argv)
	c.RunsOnce = !replayable
	if replayable {
		c.Oracles = h.Spec.Oracles()
	} else if named := h.Spec.NamedOracles(); len(named) > 0 {
		h.Spec.Warn(fmt.Sprintf("-fsanitize=%s does not check this run, since a pipe cannot be read twice: give the input as a file", named[0].Stock.Flag))
	}
	isPrivate := coverageID != runner.NoSegment || h.Spec.Settings.Files == config.PrivateFiles
	run := func(step judge.Step) judge.Run {
		if step.Purpose == judge.First {
			return h.RunStandalone(step, runner.Standalone{Files: runner.InheritedFiles(), Live: true, Private: isPrivate, CoverageID: coverageID})
		}
		return h.RunStandalone(step, runner.Standalone{Files: stdinFrom(offset), CoverageID: runner.NoSegment})
	}
	v, runs := runSteps(&c, run)
	if v.Err != nil {
		return 0, v.Err
	}
	trace.Append(traceLine(&v, &runs[0]))
	for _, k := range v.Kept {
		if k.Run.Purpose == judge.Isolate {
			h.Spec.Warn("the program crashed when its heap was laid out otherwise: it may depend on where its blocks lie")
			continue
		}
		what := "died with no report of its own"
		if k.Reason != judge.OracleDied {
			what = "made a report that it did not repeat"
		}
		h.Spec.Warn(fmt.Sprintf("the %s oracle %s: run the program under that sanitizer to see why", k.Run.Variant.Name, what))
	}

	status = runs[0].Status
	if v.Evidence != nil && v.Evidence.Purpose != judge.First {
		h.Reporter.Log(h.Reporter.OfRun(v.Evidence))
		status = findingStatus(h.Spec)
	}
	if h.Spec.Settings.ShallowOnce {
		err = consultTheRest(h, c, &v, runs, run)
	}
	switch {
	case v.Outcome == judge.Crash && coverageID != runner.NoSegment:
		return v.Status, err
	case v.Outcome == judge.OutOfMemory && runs[0].TooBig:
		fmt.Fprintf(os.Stderr, "sanshift: out of memory: the program passed %d MiB of resident memory: raise SANSHIFT_RSS_LIMIT_MB\n", h.Spec.RSSLimit()>>20)
		return v.Status, err
	default:
		return status, err
	}
}

// consultTheRest logs the findings of the oracles after the one that has given the verdict.
func consultTheRest(h *runner.Host, c judge.Case, first *judge.Verdict, runs []judge.Run, run func(judge.Step) judge.Run) error {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r judge.Run) bool { return r.Purpose == judge.Consult })
	for v := *first; v.Evidence != nil && v.Evidence.Purpose == judge.Consult; {
		c.Oracles = c.Oracles[slices.Index(c.Oracles, v.Evidence.Variant)+1:]
		if v, _ = runSteps(&c, run, slices.Clone(runs)...); v.Err != nil {
			return v.Err
		} else if v.Evidence != nil {
			h.Reporter.Log(h.Reporter.OfRun(v.Evidence))
		}
	}
	return nil
}

// runSteps goes on from the runs that it is given.
func runSteps(c *judge.Case, run func(judge.Step) judge.Run, runs ...judge.Run) (judge.Verdict, []judge.Run) {
	for {
		step, v, done := judge.Next(c, runs)
		if done {
			return v, runs
		}
		runs = append(runs, run(step))
	}
}

func storeOf(spec *runner.Spec) *traits.Variant {
	return cmp.Or(variants.Named(spec.Settings.Store), variants.Default) // no variant is named "auto"
}

// setupOf takes the largest heap class, since the input may be a pipe and cannot run again.
func setupOf(v *traits.Variant) judge.Setup {
	return judge.Setup{Variant: v, HeapGiB: slices.Max(variants.Default.HeapClasses)}
}

func findingStatus(spec *runner.Spec) unix.WaitStatus {
	if spec.ASan.On("abort_on_error") {
		return unix.WaitStatus(unix.SIGABRT)
	}
	return unix.WaitStatus(spec.ASan.Int("exitcode") & 0xff << 8)
}

func traceLine(v *judge.Verdict, first *judge.Run) profiler.Stats {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &usage) // the arguments are valid
	line := profiler.Stats{
		Executions: 1, Checked: 1, ExecNs: uint64(first.Took), RSSBytes: uint64(usage.Maxrss) << 10, PageFaults: uint64(usage.Minflt),
		Choice: profiler.Choice{Store: profiler.Store(first.Variant.Name), Reset: profiler.Fork, HeapGiB: first.HeapGiB},
	}
	switch v.Outcome {
	case judge.Crash:
		line.Crashes = 1
	case judge.OutOfMemory:
		line.OutOfMemory = 1
	case judge.OK, judge.Timeout:
	}
	return line
}

// stdinOffset says where stdin stands, or -1 if it cannot be read again. The
// input can then be replayed only if an argument names a file.
func stdinOffset(argv []string) (offset int64, replayable bool) {
	if info, err := os.Stdin.Stat(); err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		if offset, err := os.Stdin.Seek(0, io.SeekCurrent); err == nil {
			return offset, true
		}
	}
	return -1, slices.ContainsFunc(argv[1:], func(arg string) bool {
		info, err := os.Stat(arg)
		return err == nil && info.Mode().IsRegular()
	})
}

// stdinFrom are the descriptors of a second run.
func stdinFrom(offset int64) map[int]uintptr {
	if _, err := os.Stdin.Seek(offset, io.SeekStart); offset < 0 || err != nil {
		return map[int]uintptr{}
	}
	return map[int]uintptr{0: 0}
}
