// Package test runs the installed commands as a user would, on real programs.
package test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/toolchain"
	"github.com/sanshift/sanshift/profiler"
	"github.com/sanshift/sanshift/report"
	"github.com/sanshift/sanshift/test/aflclient"
)

// shared holds the commands, and the programs that several tests use.
var shared, testdata string

var ourStores = []string{"minshadow", "rbtree", "token"}

func TestMain(m *testing.M) {
	var err error
	if shared, err = os.MkdirTemp("", "sanshift-test-"); err == nil {
		testdata, err = filepath.Abs("testdata")
	}
	install := exec.Command("go", "install", "../cmd/...")
	install.Env, install.Stderr = append(os.Environ(), "GOBIN="+shared, "CGO_ENABLED=0"), os.Stderr
	llvm, missing := toolchain.Find()
	if missing != nil {
		log.Fatal(missing)
	}
	// Some tests run as another user. A plain clang is of the release that sanshift uses.
	path := strings.Join([]string{shared, llvm.Tool(""), os.Getenv("PATH")}, ":")
	if err := errors.Join(err, install.Run(), os.Chmod(shared, 0o755), os.Setenv("PATH", path)); err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"AFL_NO_UI", "AFL_SKIP_CPUFREQ", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "AFL_NO_AFFINITY"} {
		_ = os.Setenv(name, "1") // the names are valid
	}
	code := m.Run()
	_ = os.RemoveAll(shared) // the result stands either way
	os.Exit(code)
}

// command is a process to run. Leading NAME=VALUE words of argv are its variables.
type command struct {
	dir, stdin string
	argv       []string
}

type outcome struct {
	stdout, stderr string
	status         syscall.WaitStatus
}

func (o outcome) String() string {
	return fmt.Sprintf("status %#x\nstdout: %.3000s\nstderr: %.6000s", int(o.status), o.stdout, o.stderr)
}

func (c command) prepare(ctx context.Context) *exec.Cmd {
	first := slices.IndexFunc(c.argv, func(word string) bool { return !strings.Contains(word, "=") })
	cmd := exec.CommandContext(ctx, c.argv[first], c.argv[first+1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = c.dir, append(os.Environ(), c.argv[:first]...), time.Second
	if c.stdin != "" {
		cmd.Stdin = strings.NewReader(c.stdin)
	}
	return cmd
}

func (c command) run(t testing.TB) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := c.prepare(ctx)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.Sys().(syscall.WaitStatus)}
}

func run(t testing.TB, dir string, argv ...string) outcome {
	t.Helper()
	return command{dir: dir, argv: argv}.run(t)
}

func succeed(t testing.TB, dir string, argv ...string) outcome {
	t.Helper()
	o := run(t, dir, argv...)
	if o.status != 0 {
		t.Fatalf("%q failed: %v", argv, o)
	}
	return o
}

// shell runs a script that must succeed at every step.
func shell(t testing.TB, dir, script string) outcome {
	t.Helper()
	return succeed(t, dir, "bash", "-ec", script)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	return path
}

func read(t testing.TB, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(content)
}

// copyOf returns a scratch copy of a folder of testdata.
func copyOf(t testing.TB, folder string) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(filepath.Join(testdata, folder))))
	return dir
}

var made sync.Map

// makeOnce runs a script in testdata, once, that makes the file $OUT.
func makeOnce(t testing.TB, name, script string) string {
	t.Helper()
	path := filepath.Join(shared, name)
	once, _ := made.LoadOrStore(name, new(sync.Once))
	once.(*sync.Once).Do(func() { succeed(t, testdata, "OUT="+path, "bash", "-ec", script) })
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s could not be built", name)
	}
	return path
}

// bundleOf compiles the arguments, and returns the bundle. The ordinary program has ".plain" added to its name.
func bundleOf(t testing.TB, name, compile string) string {
	t.Helper()
	return makeOnce(t, name, compile+` -o "$OUT.plain"; sanshift build -q "$OUT.plain" -o "$OUT"`)
}

func workload(t testing.TB) string { return bundleOf(t, "workload", "sanshift-cc -O1 -g workload.c") }

// wantBug checks a run by hand.
func wantBug(t testing.TB, o outcome, bug string) *report.Report {
	t.Helper()
	r, err := report.Parse(o.stderr)
	if err != nil || r.Bug != bug || o.status == 0 {
		t.Fatalf("want %s, got %v", bug, o)
	}
	return r
}

// wantRefusal checks for one line that has all the phrases, and a failure that is no crash.
func wantRefusal(t testing.TB, o outcome, phrases ...string) {
	t.Helper()
	missing := slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(o.stderr, phrase) })
	if missing || o.status.ExitStatus() <= 0 || strings.Count(o.stderr, "\n") != 1 || !strings.HasPrefix(o.stderr, "sanshift: ") {
		t.Errorf("want one line with %q, got %v", phrases, o)
	}
}

// server drives a bundle through the library.
type server struct {
	*forksrv.Server
	t        testing.TB
	warnings *bytes.Buffer
	apart    string
}

// serve starts a server. Settings are KEY=VALUE.
func serve(t testing.TB, o forksrv.Options, settings ...string) server {
	t.Helper()
	s := server{t: t, warnings: &bytes.Buffer{}, apart: filepath.Join(t.TempDir(), "apart")}
	o.Settings, o.Logger = map[string]string{"unrepeated": s.apart}, slog.New(slog.NewTextHandler(s.warnings, nil))
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		o.Settings[key] = value
	}
	if o.Timeout == 0 {
		o.Timeout = time.Minute
	}
	var err error
	s.Server, err = forksrv.Start(context.Background(), o)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func withFile(bundle string) forksrv.Options {
	return forksrv.Options{Bundle: bundle, Args: []string{"@@"}}
}

func (s server) want(input string, outcome forksrv.Outcome) forksrv.Result {
	s.t.Helper()
	result, err := s.Run(context.Background(), []byte(input))
	check(s.t, err)
	if result.Outcome != outcome {
		s.t.Fatalf("%q: got %v (%v), want %v\n%+v", input, result.Outcome, result.Signal, outcome, result.Report())
	}
	return result
}

// fuzzed drives a bundle by AFL's protocol. Leading NAME=VALUE words are variables.
type fuzzed struct {
	*aflclient.Target
	t   testing.TB
	dir string
}

func underFuzzer(t testing.TB, o aflclient.Options) fuzzed {
	t.Helper()
	if o.Folder == "" {
		o.Folder = t.TempDir()
	}
	target, err := aflclient.Start(o)
	check(t, err)
	t.Cleanup(func() { check(t, target.Close()) })
	return fuzzed{target, t, o.Folder}
}

func (f fuzzed) run(input string) aflclient.Result {
	f.t.Helper()
	result, err := f.Run([]byte(input))
	check(f.t, err)
	return result
}

func (f fuzzed) wantExit(input string, code int) {
	f.t.Helper()
	if r := f.run(input); r.TimedOut || r.Status.ExitStatus() != code {
		f.t.Fatalf("%q: got %+v, want exit status %d", input, r, code)
	}
}

func (f fuzzed) wantCrash(input string) {
	f.t.Helper()
	if r := f.run(input); !r.Crashed() {
		f.t.Fatalf("%q: got %+v, want a crash", input, r)
	}
}

func readTrace(t testing.TB, path string) (lines []profiler.Stats) {
	t.Helper()
	for line := range strings.Lines(read(t, path)) {
		var stats profiler.Stats
		check(t, json.Unmarshal([]byte(line), &stats))
		lines = append(lines, stats)
	}
	return lines
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw that " + what)
		}
	}
}

// wantFinding checks the bug's name, and that the server goes on with a clean process.
func (s server) wantFinding(input, bug string) {
	s.t.Helper()
	s.wantFindingOf(input, bug)
	s.wantClean(2)
}

func (s server) wantClean(runs int) {
	s.t.Helper()
	for range runs {
		if r := s.want("ok", forksrv.OK); r.ExitCode != 0 || slices.Max(r.Coverage) == 0 {
			s.t.Fatalf("got exit status %d, and edges with at most %d hits", r.ExitCode, slices.Max(r.Coverage))
		}
	}
}

func (s server) wantNoWarning() {
	s.t.Helper()
	if s.warnings.Len() > 0 {
		s.t.Error(s.warnings)
	}
}
