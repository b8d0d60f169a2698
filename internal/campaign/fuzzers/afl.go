package fuzzers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/workdir"
)

// afl runs AFL++'s main instance and its secondaries, each in a home of its name.
type afl struct {
	setup   Options
	program string
	names   []string
	// startedBundle is only used by Check.
	startedBundle bool

	mutex sync.Mutex
	seeds *workdir.Seeds
	// goodSeed is the first that was added.
	goodSeed []byte
	// executions are those of the processes that have ended.
	executions int
	// latest is the main instance's last count, which outlives its process.
	latest count
}

func newAFL(s Options) (Fuzzer, error) {
	program, err := exec.LookPath("afl-fuzz")
	if err != nil {
		return nil, errors.New("cannot find afl-fuzz: apt-get install afl++, or put its folder on the PATH")
	}
	return &afl{setup: s, program: program, names: workdir.InstanceNames(s.Instances)}, nil
}

func (*afl) String() string { return "afl-fuzz" }

// optionOf is the value of one of afl-fuzz's options, or empty.
func optionOf(options []string, name string) string {
	if at := slices.Index(options, name); at >= 0 && at+1 < len(options) {
		return options[at+1]
	}
	return ""
}

// timeoutOf is what -t says, or else afl-fuzz's second.
func timeoutOf(options []string) time.Duration {
	if ms, err := strconv.Atoi(strings.TrimSuffix(optionOf(options, "-t"), "+")); err == nil && ms > 0 {
		return time.Duration(ms) * time.Millisecond
	}
	return time.Second
}

func (f *afl) Terms() Terms {
	options := f.setup.Options
	largest, _ := strconv.Atoi(optionOf(options, "-G")) // afl-fuzz will tell of a bad one
	t := Terms{Name: config.AFL, Args: f.setup.Job.Args, MaxSeed: max(defaultMaxSeed, largest), SeedLimit: timeoutOf(options)}
	// afl-fuzz runs an input again for a second before it saves a hang.
	t.HangsAfter = max(t.SeedLimit, time.Second)
	if optionOf(options, "-e") != "" {
		t.Suffix = "." + optionOf(options, "-e")
	}
	return t
}

func (f *afl) Homes() (homes []workdir.Home) {
	for _, name := range f.names {
		homes = append(homes, f.setup.Folder.Home(name))
	}
	return homes
}

func (f *afl) Prepare() (err error) {
	paths := []string{f.setup.Folder.SeedFolder()}
	for _, home := range f.Homes() {
		paths = append(paths, string(home))
	}
	if err := errors.Join(f.setup.Folder.Claim(paths...), f.setup.claimLogs()); err != nil {
		return err
	}
	f.seeds, f.setup.Options = f.setup.Folder.Seeds(), slices.Clone(f.setup.Options)
	for i := 1; i < len(f.setup.Options) && err == nil; i++ {
		if f.setup.Options[i-1] == "-x" { // it may end in "@LEVEL"
			path, level, _ := strings.Cut(f.setup.Options[i], "@")
			path, err = cleanDictionary(path, f.setup.Folder.Scratch())
			if level != "" {
				path += "@" + level
			}
			f.setup.Options[i] = path
		}
	}
	return err
}

func (f *afl) Add(input []byte) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.goodSeed == nil {
		f.goodSeed = input
	}
	return f.seeds.Add(input)
}

func (f *afl) arguments(instance string, more []string) ([]string, error) {
	path, _ := filepath.Abs(f.setup.Job.Bundle)
	// A hurried build may have been completed since the last start.
	manifest, err := bundle.ReadManifest(path)
	if err != nil {
		return nil, err
	}
	role := []string{"-S", instance}
	if instance == workdir.MainInstance {
		role = []string{"-M", instance}
		if manifest.Inspection != nil && !slices.Contains(f.setup.Options, "-c") {
			role = append(role, "-c", path)
		}
	}
	if !slices.Contains(f.setup.Options, "-m") { // AFL++ 2 has a limit by default
		role = append(role, "-m", "none")
	}
	folders := []string{"-i", f.setup.Folder.SeedFolder(), "-o", string(f.setup.Folder.Campaign)}
	return slices.Concat([]string{f.program}, role, more, f.setup.Options, folders, []string{"--", path}, f.setup.Job.Args), nil
}

// variables have what the user has set for AFL++ come after our defaults, and win.
func (f *afl) variables(instance string, more []string) []string {
	// A bundle confirms its crashes itself, so a slow core handler loses none.
	env := append([]string{"AFL_SKIP_CPUFREQ=1", "AFL_IMPORT_FIRST=1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1"}, more...)
	if f.setup.IsShared { // in minutes, and halved for the main instance
		env = append(env, "AFL_SYNC_TIME=1")
	}
	// To trim an input, afl-fuzz deletes it and then writes it again, so a kill or a full disk could lose it. Any value switches that off.
	env = append(append(env, "AFL_DISABLE_TRIM=1"), f.setup.Job.Environment()...)
	if f.setup.Job.Getenv("AFL_DISABLE_TRIM") == "0" {
		env = slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, "AFL_DISABLE_TRIM=") })
	}
	if options := f.setup.Job.Getenv("ASAN_OPTIONS"); options != "" { // afl-fuzz insists on these
		env = append(env, "ASAN_OPTIONS="+options+":abort_on_error=1:symbolize=0")
	}
	if options := f.setup.Job.Getenv("LSAN_OPTIONS"); options != "" {
		env = append(env, "LSAN_OPTIONS="+options+":symbolize=0")
	}
	return append(env, "AFL_NO_UI=1", "AFL_AUTORESUME=1", runner.CountVariable+"="+f.setup.Folder.Count(instance))
}

func (f *afl) Run(ctx context.Context, instance string) error {
	err := f.start(ctx, instance)
	// A new build may be slower. afl-fuzz refuses a queue with an input that times out, unless it has been given its timeout.
	if err != nil && strings.Contains(err.Error(), "results in a timeout") && !slices.Contains(f.setup.Options, "-t") {
		err = f.start(ctx, instance, "-t", fmt.Sprint(timeoutOf(nil).Milliseconds()))
	}
	return err
}

func (f *afl) start(ctx context.Context, instance string, options ...string) error {
	home, began := f.setup.Folder.Home(instance), time.Now()
	f.mutex.Lock()
	err := home.Repair(f.goodSeed)
	f.mutex.Unlock()
	if err != nil {
		return err
	}
	isChosen := slices.Contains(f.setup.Options, "-b") || f.setup.Job.Getenv("AFL_NO_AFFINITY") != ""
	binding := thisMachine().binding(slices.Index(f.names, instance), len(f.names), isChosen)
	argv, err := f.arguments(instance, append(options, binding.options...))
	if err != nil {
		return err
	}
	defer f.addUp(instance)
	err = f.setup.runProcess(ctx, f, instance, argv, f.variables(instance, binding.variables), func(string) {})
	if home.HasFuzzedSince(began) {
		err = errors.Join(err, home.DropSpare())
	}
	return err
}

// addUp follows the end of a process.
func (f *afl) addUp(instance string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.executions += f.countExecutions(instance)
	_ = os.Truncate(f.setup.Folder.Count(instance), 0) // it may not have got as far
}

func (f *afl) HasFuzzed(instance string, since time.Time) bool {
	return f.setup.Folder.Home(instance).HasFuzzedSince(since)
}

// Check fails if afl-fuzz is fuzzing, and has not started the bundle to do so.
func (f *afl) Check(since time.Time) error {
	if !slices.Contains(f.setup.Options, "-c") || !f.HasFuzzed(workdir.MainInstance, since) || f.startedBundle {
		return nil
	}
	if _, err := os.Stat(f.setup.Folder.Count(workdir.MainInstance)); err != nil {
		return errors.New("this afl-fuzz runs the program of -c in the bundle's place, so nothing is checked: leave -c out, since the bundle is its own CmpLog binary")
	}
	f.startedBundle = true
	return nil
}

func (f *afl) Progress() Progress {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	total := Progress{Executions: f.executions}
	for _, name := range f.names {
		total.Executions += f.countExecutions(name)
	}
	// Before the first count, the stability would be that of an earlier run.
	if f.latest.Executions > 0 {
		total.Remark = f.latest.Remark + remarkOnStability(f.setup.Folder.Home(workdir.MainInstance).Stats()["stability"], f.latest.causes)
	}
	return total
}

// countExecutions is for a caller that holds the mutex.
func (f *afl) countExecutions(instance string) int {
	c := f.setup.readCount(instance)
	if instance == workdir.MainInstance && c.Executions > 0 {
		f.latest = c
	}
	return c.Executions
}

// steadyEnough is the stability in percent from which afl-fuzz wastes little time on paths that it cannot repeat.
const steadyEnough = 95

// remarkOnStability takes afl-fuzz's figure, such as "78.20%", and the likely causes. It is empty unless the figure is poor.
func remarkOnStability(figure, causes string) string {
	percent, err := strconv.ParseFloat(strings.TrimSuffix(figure, "%"), 64)
	if err != nil || percent >= steadyEnough {
		return ""
	}
	causes = cmp.Or(causes, "something other than the input, such as addresses, the pid or uninitialised memory")
	return fmt.Sprintf("  stability %d%%, likely because of %s", int(percent), causes)
}
