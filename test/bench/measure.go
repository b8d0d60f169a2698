package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sanshift/sanshift/profiler"
	"github.com/sanshift/sanshift/test/aflclient"
)

// side is a build, and the settings that it runs with.
type side struct {
	name  string
	build build
	env   []string
	// sanitizer, if set, is the build that afl-fuzz gets for SAND's -w.
	sanitizer *build
	// runner, if set, is a command that runs the installed program.
	runner    []string
	unchecked bool
}

func (s side) isOurs() bool { return s.build.name == ourBuild.name }

func ours(name string, settings ...string) side {
	s := side{name: name, build: ourBuild}
	for _, setting := range settings {
		s.env = append(s.env, "SANSHIFT_"+setting)
	}
	return s
}

// measurement is one run's figures. Those that it has none of are 0.
type measurement struct {
	perSecond, stability, edges           float64
	faults, peakMiB, parentMiB, workerMiB float64
	differing, firstFinding, leaks        float64
	crashes                               float64
	trace                                 profiler.Stats
}

func (b *bench) command(t target, s side) ([]string, error) {
	program, err := b.program(t, s.build)
	if err == nil && s.unchecked {
		program, err = withoutChecks(program)
	}
	return append([]string{program}, t.args...), err
}

func (b *bench) output(t target, s side) string {
	return filepath.Join(cmp.Or(t.jails, b.folder), "out", t.name+"."+s.name)
}

func emptyFolder(path string) error { return errors.Join(os.RemoveAll(path), os.MkdirAll(path, 0o755)) }

var unattendedAFL = []string{"AFL_NO_UI=1", "AFL_SKIP_CPUFREQ=1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1"}

// campaign runs the real afl-fuzz, at its defaults.
func (b *bench) campaign(t target, s side, round int) (m measurement, err error) {
	argv, err := b.command(t, s)
	if err != nil {
		return m, err
	}
	socket, err := b.socketSettings(t, s)
	if err != nil {
		return m, err
	}
	seeds, err := t.seeds()
	out := b.output(t, s)
	in := filepath.Join(out, "seeds")
	err = errors.Join(err, emptyFolder(out), emptyFolder(in))
	for i, seed := range seeds {
		err = errors.Join(err, os.WriteFile(filepath.Join(in, strconv.Itoa(i)), seed, 0o644))
	}
	if err != nil {
		return m, err
	}
	trace := filepath.Join(out, "trace.jsonl")
	options := []string{"-s", strconv.Itoa(round + 1), "-V", strconv.Itoa(b.seconds), "-i", in, "-o", out}
	if s.sanitizer != nil {
		program, err := b.program(t, *s.sanitizer)
		if err != nil {
			return m, err
		}
		options = append(options, "-w", program)
	}
	cmd := exec.Command("afl-fuzz", slices.Concat(options, []string{"--"}, argv)...)
	keptFiles := func() error { return nil }
	if t.jails != "" {
		if cmd, keptFiles, err = inJail(out, argv[0], cmd.Args); err != nil {
			return m, err
		}
	}
	cmd.Env = slices.Concat(os.Environ(), s.env, socket, unattendedAFL, []string{"SANSHIFT_TRACE=" + trace})
	if text, err := cmd.CombinedOutput(); err != nil {
		return m, fmt.Errorf("%s: %w\n%s", cmd, err, tail(text))
	}
	if err := keptFiles(); err != nil && s.isOurs() {
		return m, err
	}
	stats, err := os.ReadFile(filepath.Join(out, "default", "fuzzer_stats"))
	m.perSecond, m.stability, m.edges = field(stats, "execs_per_sec"), field(stats, "stability"), field(stats, "edges_found")
	// One that did not repeat is kept apart.
	apart, _ := filepath.Glob(filepath.Join(out, "default", "unrepeated", "*,*"))
	m.crashes = field(stats, "saved_crashes") + float64(len(apart))
	// What the target leaves on the fuzzer's core must be gone before the next run picks one.
	time.Sleep(200 * time.Millisecond)
	leaks, _ := os.ReadDir(filepath.Join(out, "default", "leaks")) // most have none
	m.trace, m.leaks = lastLine(trace), float64(len(leaks))
	return m, err
}

func field(text []byte, name string) float64 {
	match := regexp.MustCompile(`(?m)^` + name + `\s*:\s*([\d.]+)`).FindSubmatch(text)
	if match == nil {
		return 0
	}
	value, _ := strconv.ParseFloat(string(match[1]), 64)
	return value
}

func lastLine(trace string) (stats profiler.Stats) {
	text, _ := os.ReadFile(trace) // the peers write none
	text = bytes.TrimSpace(text)
	_ = json.Unmarshal(text[bytes.LastIndexByte(text, '\n')+1:], &stats)
	return stats
}

// corpus is the queue of AFL++ plain's last campaign, so that it favours no side of ours.
// A program without source has only ours.
func (b *bench) corpus(t target) (inputs [][]byte, err error) {
	if t.replayOnly {
		return t.seeds()
	}
	from := plainSide
	if t.installed {
		from = defaultSide
	}
	paths, _ := filepath.Glob(filepath.Join(b.output(t, from), "default", "queue", "id*"))
	if paths == nil {
		return nil, fmt.Errorf("%s has no corpus yet: run the campaigns first", t.name)
	}
	for _, path := range paths {
		input, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

// replay runs whole passes over a fixed corpus for a second, after one pass to warm up.
// Each input of that first pass is shown to visit.
func (b *bench) replay(t target, s side, visit func(coverage []byte)) (m measurement, err error) {
	argv, err := b.command(t, s)
	if err != nil {
		return m, err
	}
	corpus, err := b.corpus(t)
	folder := filepath.Join(b.folder, "replay")
	if err := errors.Join(err, emptyFolder(folder)); err != nil {
		return m, err
	}
	restore, err := aflclient.OnOneCore()
	defer restore()
	if err != nil {
		return m, err
	}
	// afl-fuzz sets this when it sees a persistent harness's signature.
	env := slices.Clone(s.env)
	if slices.Contains(t.flags, "-fsanitize=fuzzer") {
		env = append(env, "__AFL_PERSISTENT=1", "__AFL_DEFER_FORKSRV=1")
	}
	peak := filepath.Join(folder, "peak")
	running, err := aflclient.Start(aflclient.Options{Argv: append([]string{"time", "-q", "-f", "peak: %M", "-o", peak}, argv...), Env: env, Folder: folder})
	if err != nil {
		return m, err
	}
	pass := func(visit func([]byte)) {
		for _, input := range corpus {
			if _, runErr := running.Run(input); runErr != nil {
				err = runErr
				return
			}
			visit(running.Coverage)
		}
	}
	pass(visit)
	runs, faults, started := 0, faultsOf(running), time.Now()
	for ; err == nil && time.Since(started) < time.Second; runs += len(corpus) {
		pass(func([]byte) {})
	}
	m.perSecond = float64(runs) / time.Since(started).Seconds()
	m.faults = (faultsOf(running) - faults) / float64(runs)
	tree := running.Descendants()
	// Below `time` comes the parent, and below that its children.
	for i, pid := range tree[1:] {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if i == 0 {
			m.parentMiB = field(status, "VmRSS") / 1024
		} else if executable, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); executable != argv[0] {
			m.workerMiB = max(m.workerMiB, field(status, "VmHWM")/1024)
		}
	}
	err = errors.Join(err, running.Close())
	// AFL++'s fork server leaves a persistent child behind, stopped.
	for _, pid := range tree {
		if executable, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); pid > 0 && executable == argv[0] {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just ended
		}
	}
	text, _ := os.ReadFile(peak)
	m.peakMiB = field(text, "peak") / 1024
	return m, err
}

// faultsOf adds up the page faults of all of a target's processes, living and reaped.
func faultsOf(t *aflclient.Target) (total float64) {
	for _, pid := range t.Descendants() {
		if fields := aflclient.Stat(pid); fields != nil {
			for _, count := range fields[7:11] {
				n, _ := strconv.ParseFloat(strings.TrimSpace(count), 64)
				total += n
			}
		}
	}
	return total
}
