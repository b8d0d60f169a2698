package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sanshift/sanshift/internal/toolchain"
)

// bugsRelease is the Debian release whose upstream archives have the bugs, whichever release runs the benchmark.
const bugsRelease = "bookworm"

// A hang or a leak would end each campaign within its first seconds, and neither is what is being timed.
const (
	hangLimit   = "-timeout=1"
	bugsOptions = "ASAN_OPTIONS=" + clusterFuzzOptions + ":detect_leaks=0"
)

// builds are one program's executables. The neutral one, stock ASan with libFuzzer, is also libFuzzer's peer.
type builds struct{ neutral, forAFL, bundle, seeds string }

// trial is one campaign. Its processes keep to one core.
type trial struct {
	builds
	folder       string
	number, core int
	seconds      int
}

func (t trial) command(ctx context.Context, env []string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "taskset", slices.Concat([]string{"-c", strconv.Itoa(t.core)}, argv)...)
	cmd.Dir, cmd.Env = t.folder, append(os.Environ(), env...)
	return cmd
}

// contender runs a trial, and gives the pattern of the crashing inputs that it has saved.
type contender func(trial) (crashes string, err error)

// duel is a fuzzer with ASan, and the same fuzzer with sanshift.
type duel struct {
	fuzzer     string
	peer, ours contender
}

var duels = []duel{
	{"libFuzzer", restartedLibFuzzer, ourLibFuzzerCampaign},
	{"AFL++", func(t trial) (string, error) { return underAFL(t, t.forAFL) }, func(t trial) (string, error) { return underAFL(t, t.bundle) }},
}

// restartedLibFuzzer starts it again on the same corpus after each crash, as ClusterFuzz does.
func restartedLibFuzzer(t trial) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(t.seconds)*time.Second)
	defer cancel()
	seen := map[string]bool{}
	err := os.Mkdir(filepath.Join(t.folder, "corpus"), 0o755)
	for err == nil && ctx.Err() == nil {
		// Each run ends with a crash or at the deadline.
		out, _ := t.command(ctx, []string{bugsOptions}, t.neutral, "corpus", t.seeds, hangLimit, "-artifact_prefix=latest-").CombinedOutput()
		latest, _ := filepath.Glob(filepath.Join(t.folder, "latest-*"))
		if len(latest) == 0 && ctx.Err() == nil {
			return "", fmt.Errorf("libFuzzer has ended without saving an input:\n%s", tail(out))
		}
		// A thousand copies of one crash would take long to replay.
		for _, path := range latest {
			if stack := rawStack(out); seen[stack] {
				err = os.Remove(path)
			} else {
				seen[stack] = true
				err = os.Rename(path, filepath.Join(t.folder, "saved-"+filepath.Base(path)))
			}
		}
	}
	return "saved-latest-crash-*", err
}

// ourLibFuzzerCampaign sorts and minimises its crashes on the same core, as it goes.
func ourLibFuzzerCampaign(t trial) (string, error) {
	const foundBugs = 3
	// What it does once the time is up does not count.
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(t.seconds)*time.Second)
	defer cancel()
	cmd := t.command(ctx, []string{bugsOptions}, "sanshift", "fuzz", t.bundle, "--engine", "libfuzzer", "-j", "1", "-i", t.seeds, "-o", "out", "--", hangLimit)
	if out, err := cmd.CombinedOutput(); ctx.Err() == nil && cmd.ProcessState.ExitCode() != foundBugs {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, tail(out))
	}
	// The last may still be in the instance's own folder.
	return "out/libfuzzer/[c.]*/crash-*", nil
}

func underAFL(t trial, program string) (string, error) {
	// It would spend a second on each new hang.
	env := append([]string{"AFL_HANG_TMOUT=50", "AFL_NO_AFFINITY=1"}, unattendedAFL...)
	cmd := t.command(context.Background(), env, "afl-fuzz", "-s", strconv.Itoa(t.number+1), "-V", strconv.Itoa(t.seconds), "-i", t.seeds, "-o", "out", "--", program)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, tail(out))
	}
	return "out/default/crashes/id*", nil
}

// crash is a saved input, and how long after the start of its trial that was written.
type crash struct {
	path    string
	seconds float64
}

func (t trial) run(c contender) (crashes []crash, err error) {
	if err := emptyFolder(t.folder); err != nil {
		return nil, err
	}
	started := time.Now()
	pattern, err := c(t)
	paths, _ := filepath.Glob(filepath.Join(t.folder, pattern))
	for _, path := range paths {
		if file, err := os.Stat(path); err == nil && file.Mode().IsRegular() && file.ModTime().Sub(started).Seconds() <= float64(t.seconds) {
			crashes = append(crashes, crash{path, file.ModTime().Sub(started).Seconds()})
		}
	}
	return crashes, err
}

// fight runs a duel's two sides at once, each on a core of its own. They change cores from one trial to the next.
func (b *bench) fight(t target, programs builds, d duel, number int) (crashes [2][]crash, _ error) {
	var sides sync.WaitGroup
	var errs [2]error
	for side, c := range []contender{peerSide: d.peer, ourSide: d.ours} {
		folder := filepath.Join(b.folder, "trials", fmt.Sprint(t.name, "-", d.fuzzer, "-", side, "-", number))
		sides.Go(func() {
			crashes[side], errs[side] = trial{programs, folder, number, (number + side) % 2, b.seconds}.run(c)
		})
	}
	sides.Wait()
	return crashes, errors.Join(errs[:]...)
}

func (b *bench) buildForBugs(t target) (programs builds, err error) {
	t.release = bugsRelease
	t.recipeEnv = []string{"CFLAGS=" + ossFuzzFlags, "CXXFLAGS=" + ossFuzzFlags, "LIB_FUZZING_ENGINE=-fsanitize=fuzzer"}
	var peers sync.WaitGroup
	var peerErr error
	peers.Go(func() { programs.forAFL, peerErr = b.compiled(t, asanBuild) })
	programs.bundle, err = b.program(t, ourBuild)
	peers.Wait()
	t.recipeEnv = nil
	folder, neutralErr := b.harness(t, asanLibFuzzer)
	programs.neutral, programs.seeds = filepath.Join(folder, "target"), filepath.Join(folder, "seeds")
	if err := errors.Join(err, peerErr, neutralErr); err != nil {
		return programs, err
	}
	return programs, programs.dropCrashingSeeds()
}

var clangVersion = regexp.MustCompile(`clang version \d+`)

// hasOneClang reports whether AFL++'s compiler runs the clang that the other builds use.
func hasOneClang() (bool, error) {
	llvm, err := toolchain.Find()
	if err != nil {
		return false, err
	}
	own, err := exec.Command(llvm.Tool("clang"), "--version").Output()
	afls, aflErr := exec.Command(asanBuild.cc, "--version").Output()
	return bytes.Equal(clangVersion.Find(own), clangVersion.Find(afls)), errors.Join(err, aflErr)
}

// realBugs times how soon each side finds the bugs that some programs were released with.
func (b *bench) realBugs() error {
	all, err := b.recipesIn("test/bench/bugs")
	if err != nil || len(all) == 0 {
		return err
	}
	if same, err := hasOneClang(); !same {
		log.Print("the part bugs is left out, since this AFL++ has another clang: run it under `scripts/in-system forky`")
		return err
	}
	record := newBugRecord(b.trials, float64(b.seconds))
	for _, t := range all {
		programs, err := b.buildForBugs(t)
		if err != nil {
			return err
		}
		names := newBugNamer(programs)
		for number := range b.trials {
			for _, d := range duels {
				crashes, err := b.fight(t, programs, d, number)
				if err != nil {
					return fmt.Errorf("%s under %s: %w", t.name, d.fuzzer, err)
				}
				for side, found := range crashes {
					for _, c := range found {
						if name, onlyOurs := names.of(c.path); name != "" {
							record.note(bug{d.fuzzer, t.name, name, onlyOurs}, side, number, c.seconds)
						}
					}
				}
				log.Printf("%s under %s, trial %d: %d crashes with ASan, %d with sanshift", t.name, d.fuzzer, number+1, len(crashes[peerSide]), len(crashes[ourSide]))
			}
		}
	}
	record.print()
	if b.plot == "" {
		return nil
	}
	return os.WriteFile(b.plot, record.plot(), 0o644)
}
