package campaign

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/text/shell"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// aflFuzzer runs AFL++'s main instance and its secondaries, each in a folder of its name.
type aflFuzzer struct {
	*campaign
	program string
	// staged has the hashes of the seeds that have been copied.
	staged        map[string]bool
	startedBundle bool
}

func newAFL(c *campaign) (*aflFuzzer, error) {
	program, err := exec.LookPath("afl-fuzz")
	if err != nil {
		return nil, errors.New("cannot find afl-fuzz: apt-get install afl++, or put its folder on the PATH")
	}
	f := &aflFuzzer{campaign: c, program: program, staged: map[string]bool{}}
	entries, _ := os.ReadDir(f.seedFolder()) // there is none at first
	for _, entry := range entries {
		_, hash, _ := strings.Cut(entry.Name(), ",")
		f.staged[hash] = true
	}
	return f, f.forgetFailedStart()
}

func hashOf(seed []byte) string { return fmt.Sprintf("%016x", xxh3.Hash(seed)) }

func (*aflFuzzer) String() string { return "afl-fuzz" }

func (f *aflFuzzer) homes() (homes []string) {
	for _, name := range f.names() {
		homes = append(homes, filepath.Join(f.Output, name))
	}
	return homes
}

// seedFolder looks like another fuzzer's queue, so a resumed afl-fuzz imports the seeds that have been added since,
// and a running one the inputs of other workers.
func (f *aflFuzzer) seedFolder() string { return filepath.Join(f.Output, "seeds", "queue") }

func (f *aflFuzzer) seedLimit() time.Duration { return seedLimit(f.Flags) }

// prepare has a hang be what afl-fuzz saves as one, which is never shorter than a second.
func (f *aflFuzzer) prepare(o *triage.Options) { o.HangsAfter = max(f.seedLimit(), time.Second) }

func (*aflFuzzer) seesMoreThanEdges() bool { return false }

func (f *aflFuzzer) stage(seed []byte) error {
	hash := hashOf(seed)
	if f.staged[hash] {
		return nil
	}
	name := fmt.Sprintf("id:%06d,%s", len(f.staged), hash)
	f.staged[hash] = true
	return saved.Whole(filepath.Join(f.seedFolder(), name), seed)
}

func (f *aflFuzzer) arguments(name string) []string {
	path, _ := filepath.Abs(f.Bundle)
	role := []string{"-S", name}
	if name == mainInstance {
		role = []string{"-M", name}
		if f.manifest.Inspection != nil && !slices.Contains(f.Flags, "-c") {
			role = append(role, "-c", path)
		}
	}
	if !slices.Contains(f.Flags, "-m") { // AFL++ 2 has a limit by default
		role = append(role, "-m", "none")
	}
	return slices.Concat([]string{f.program}, role, f.Flags, []string{"-i", f.seedFolder(), "-o", f.Output, "--", path}, f.Args)
}

// variables have what the user has set for AFL++ come last, and win.
func (f *aflFuzzer) variables(name string) []string {
	// A bundle confirms its crashes itself, so a slow core handler loses none.
	env := append([]string{"AFL_SKIP_CPUFREQ=1", "AFL_TRY_AFFINITY=1", "AFL_IMPORT_FIRST=1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1"}, f.environment()...)
	if f.worker != nil { // in minutes, and halved for the main instance
		env = append([]string{"AFL_SYNC_TIME=1"}, env...)
	}
	if options := os.Getenv("ASAN_OPTIONS"); options != "" { // afl-fuzz insists on these
		env = append(env, "ASAN_OPTIONS="+options+":abort_on_error=1:symbolize=0")
	}
	if options := os.Getenv("LSAN_OPTIONS"); options != "" {
		env = append(env, "LSAN_OPTIONS="+options+":symbolize=0")
	}
	return append(env, "AFL_NO_UI=1", "AFL_AUTORESUME=1", runner.CountVariable+"="+f.countOf(name))
}

func (f *aflFuzzer) run(ctx context.Context, name string) error {
	return f.runProcess(ctx, name, f.arguments(name), f.variables(name), func(string) {})
}

// hasFuzzed goes by a file that afl-fuzz first writes when it has run the seeds.
func (f *aflFuzzer) hasFuzzed(name string, since time.Time) bool {
	stats, err := os.Stat(filepath.Join(f.Output, name, "fuzzer_stats"))
	return err == nil && stats.ModTime().After(since)
}

// check fails if afl-fuzz is fuzzing, and has not started the bundle to do so.
func (f *aflFuzzer) check(since time.Time) error {
	if !slices.Contains(f.Flags, "-c") || !f.hasFuzzed(mainInstance, since) || f.startedBundle {
		return nil
	}
	if _, err := os.Stat(f.countOf(mainInstance)); err != nil {
		return errors.New("this afl-fuzz runs the program of -c in the bundle's place, so nothing is checked: leave -c out, since the bundle is its own CmpLog binary")
	}
	f.startedBundle = true
	return nil
}

func (f *aflFuzzer) progress() (p progress) {
	for _, name := range f.names() {
		count, remark := f.readCount(name)
		if name == mainInstance && remark != "" && count > 0 {
			p.remark = "  " + shell.Printable(remark)
		}
		p.executions += count
	}
	return p
}

// hasNewPath goes by afl-fuzz's naming an input that it has made after its source.
func (f *aflFuzzer) hasNewPath() bool {
	return slices.ContainsFunc(f.homes(), func(home string) bool { return filesIn(filepath.Join(home, "queue"), "src:") > 0 })
}
