package fuzzers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// libFuzzer runs instances of the bundle itself, which share one home. Each ends at a new crash, and is started again.
// It then abandons the inputs that crash in the same way.
type libFuzzer struct {
	setup Options
	home  workdir.Home
	// flags are all that follow the corpus on its command line, and args those of them that are the harness's own.
	flags, args []string
	checks      string
	// undefined is the variable, if any, that makes UBSan's reports findings.
	undefined []string
	isNudging atomic.Bool

	mutex sync.Mutex
	// executions are those of the processes that have ended.
	executions int
	// fuzzing is when each instance last got through its corpus.
	fuzzing map[string]time.Time
}

func newLibFuzzer(s Options, manifest *bundle.Manifest) (_ Fuzzer, err error) {
	if !manifest.Has(variants.LibFuzzer.Name) {
		return nil, fmt.Errorf("%s holds no libFuzzer: link a harness with -fsanitize=fuzzer, and if it is one, %s", s.Job.Bundle, manifest.Rebuild())
	}
	home, _ := filepath.Abs(string(s.Folder.LibFuzzerHome()))
	f := &libFuzzer{setup: s, home: workdir.Home(home), fuzzing: map[string]time.Time{}}
	f.checks = strings.TrimSuffix(config.LibFuzzer.ASanDefaults()+":"+manifest.ASanOptions, ":")
	f.undefined = runner.UndefinedFindings(manifest, s.Job.Getenv)
	f.flags, f.args, err = libFuzzerFlags(s.Options, s.Job.Args)
	return f, err
}

func (*libFuzzer) String() string          { return "libFuzzer" }
func (f *libFuzzer) Homes() []workdir.Home { return []workdir.Home{f.home} }

func (f *libFuzzer) Terms() Terms {
	// libFuzzer saves an input as slow after 10 seconds. It sets a slow seed aside itself, so that limit need not be short.
	const slow = 10
	limits := slices.DeleteFunc(slices.Clone(f.flags), func(flag string) bool {
		return !strings.HasPrefix(flag, "-max_len=") && !strings.Contains(flag, "_limit_mb=")
	})
	return Terms{
		Name: config.LibFuzzer, Args: f.args, ASanOptions: f.checks, LibFuzzerFlags: limits,
		MaxSeed:           max(defaultMaxSeed, config.LibFuzzerFlag(f.flags, "max_len")),
		SeedLimit:         max(timeoutOf(f.setup.Options), slow*time.Second),
		HangsAfter:        time.Duration(min(cmp.Or(config.LibFuzzerFlag(f.flags, "timeout"), slow), slow)) * time.Second,
		SeesMoreThanEdges: config.LibFuzzerFlag(f.flags, "use_value_profile") != 0,
	}
}

func (f *libFuzzer) Prepare() error {
	if err := errors.Join(f.setup.Folder.Claim(string(f.setup.Folder.LibFuzzerHome())), f.setup.claimLogs()); err != nil {
		return err
	}
	for i, flag := range f.flags {
		if path, isDictionary := strings.CutPrefix(flag, "-dict="); isDictionary {
			path, err := cleanDictionary(path, f.setup.Folder.Scratch())
			f.flags[i] = "-dict=" + path
			if err != nil {
				return err
			}
		}
	}
	return errors.Join(saved.Whole(f.setup.Folder.CrashKeys(), nil), f.home.ReadyForLibFuzzer())
}

func (f *libFuzzer) Add(input []byte) error {
	// It reads its queue again only if that has changed in a later second than it last did so.
	if !f.isNudging.Swap(true) {
		time.AfterFunc(2*time.Second, func() {
			f.isNudging.Store(false)
			_ = os.Chtimes(f.home.Queue(), time.Time{}, time.Now()) // the campaign may be over
		})
	}
	return f.home.Enqueue(input)
}

func (f *libFuzzer) Run(ctx context.Context, instance string) error {
	if err := saved.Folder(f.home.Inbox(instance)); err != nil {
		return err
	}
	job := f.setup.Job
	program, _ := filepath.Abs(job.Bundle)
	argv := slices.Concat([]string{program, f.home.Queue(), "-artifact_prefix=" + f.home.Inbox(instance) + "/"}, f.flags)
	env := runner.WithVariables(job.Environment(), config.VariableOf("unrepeated")+"="+string(f.home), runner.CountVariable+"="+f.setup.Folder.Count(instance),
		runner.CrashKeysVariable+"="+f.setup.Folder.CrashKeys(), "ASAN_OPTIONS="+runner.FuzzingOptions+":"+f.checks+":"+job.Getenv("ASAN_OPTIONS")+":symbolize=0:log_path=stderr")
	for _, variable := range f.undefined {
		env = runner.WithVariables(env, variable+":symbolize=0:log_path=stderr")
	}
	for last := ""; ctx.Err() == nil; {
		started, said := time.Now(), libFuzzerLog{}
		mayAbandon := f.setup.Folder.IsAbandoning()
		failure := f.setup.runProcess(ctx, f, instance, argv, env, func(line string) { f.read(instance, &said, line) })
		f.addUp(instance, said.executions)
		// What a process sees after it has abandoned an input may be a consequence of that.
		isDoubtful := mayAbandon && failure != nil && !f.repeats(ctx, instance, program, env, failure)
		if isDoubtful {
			f.setup.Folder.StopAbandoning()
		}
		found, err := f.home.Collect(instance, said.report.String(), isDoubtful)
		if err != nil || found == "" {
			return errors.Join(err, failure)
		}
		if found == last && !f.HasFuzzed(instance, started) && ctx.Err() == nil {
			return fmt.Errorf("the harness fails on an input with which libFuzzer begins, such as the empty one: fix that first (%s has the report)", f.setup.Folder.Log(instance))
		}
		last = found
	}
	return nil
}

// repeats reports whether the crash that has ended an instance ends a new process in the same way.
// A stall would keep the instance waiting as long again, and is left to the campaign's triage.
func (f *libFuzzer) repeats(ctx context.Context, instance, program string, env []string, failure error) bool {
	input, hasInput := f.home.CrashIn(instance)
	if !hasInput {
		return true
	}
	cmd := exec.CommandContext(ctx, program, slices.Concat(f.flags, []string{"-runs=1", input})...)
	cmd.Env = runner.WithVariables(slices.Clone(env), runner.CrashKeysVariable+"=", runner.CountVariable+"=")
	first, _ := errors.AsType[*exec.ExitError](failure)
	again, _ := errors.AsType[*exec.ExitError](cmd.Run())
	return first != nil && again != nil && first.String() == again.String()
}

// libFuzzerLog is what one process has said so far.
type libFuzzerLog struct {
	executions int
	report     strings.Builder
}

var (
	countLine   = regexp.MustCompile(`^#(\d+)\t(\w+)|^stat::number_of_executed_units: (\d+)`)
	reportStart = regexp.MustCompile(`==\d+== ?ERROR: |: runtime error: `)
)

func (f *libFuzzer) read(instance string, said *libFuzzerLog, line string) {
	if reportStart.MatchString(line) {
		said.report.Reset()
		said.report.WriteString(line)
	} else if said.report.Len() > 0 && said.report.Len() < triage.MaxReport {
		said.report.WriteString(line)
	}
	found := countLine.FindStringSubmatch(line)
	if found == nil {
		return
	}
	count, _ := strconv.Atoi(found[1] + found[3])
	f.mutex.Lock()
	defer f.mutex.Unlock()
	said.executions = max(count, said.executions)
	if found[2] == "INITED" {
		f.fuzzing[instance] = time.Now()
	}
}

func (f *libFuzzer) HasFuzzed(instance string, since time.Time) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.fuzzing[instance].After(since)
}

// addUp follows the end of a process. What it has said is later than its file.
func (f *libFuzzer) addUp(instance string, said int) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.executions += max(f.setup.readCount(instance).Executions, said)
	_ = os.Remove(f.setup.Folder.Count(instance)) // it may not have got as far
}

func (f *libFuzzer) Progress() Progress {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	p := Progress{Executions: f.executions}
	for _, instance := range workdir.InstanceNames(f.setup.Instances) {
		p.Executions += f.setup.readCount(instance).Executions
	}
	return p
}

func (*libFuzzer) Check(time.Time) error { return nil }
