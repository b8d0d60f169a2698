// Package fuzzers has a driver for each fuzzer that a campaign can run. A new one is a file here, and a case in New.
package fuzzers

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/workdir"
)

// Options is what a driver is given.
type Options struct {
	// Job is the user's. Its Env has all that the fuzzer's bundles are to get besides, the settings included.
	Job       engine.Job
	Folder    *workdir.Owner
	Instances int
	// Options are afl-fuzz's, of which other fuzzers take some.
	Options []string
	// IsShared is set if inputs will come from other workers.
	IsShared bool
}

// Terms say how a fuzzer runs inputs, so that the campaign can run them in the same way.
type Terms struct {
	Name config.FuzzerName
	// Args are the program's own, and Suffix ends the name of its input file.
	Args   []string
	Suffix string
	// ASanOptions are the checks that are on under this fuzzer unless the user says otherwise.
	ASanOptions    string
	LibFuzzerFlags []string
	// MaxSeed is the size of the largest input that it takes.
	MaxSeed int
	// It cannot begin with a seed that runs for SeedLimit, and saves as a hang what runs for HangsAfter.
	SeedLimit, HangsAfter time.Duration
	// SeesMoreThanEdges is set if it keeps inputs that add no edge.
	SeesMoreThanEdges bool
}

// Progress covers this run, and not those that it resumes.
type Progress struct {
	Executions int
	// Remark, if any, ends the line of status.
	Remark string
}

// Fuzzer is all that differs between afl-fuzz and libFuzzer. Run and HasFuzzed may be called for several instances at once.
type Fuzzer interface {
	fmt.Stringer
	Terms() Terms
	// Homes are the folders with its queues, crashes and hangs. The main instance's comes first.
	Homes() []workdir.Home
	// Prepare claims its places in the campaign's folder. Nothing is written before.
	Prepare() error
	// Add gives it an input that ends well, before it runs or while it does.
	Add(input []byte) error
	// Run has an instance fuzz until the context ends, or it is done.
	Run(ctx context.Context, instance string) error
	// HasFuzzed reports whether an instance has got past its seeds since then.
	HasFuzzed(instance string, since time.Time) bool
	// Check fails if it is seen to test nothing.
	Check(since time.Time) error
	Progress() Progress
}

// New gives the driver of the named fuzzer. With no name it is the one that the bundle was linked for, or else AFL++.
func New(name config.FuzzerName, s Options) (Fuzzer, error) {
	manifest, err := bundle.ReadManifest(s.Job.Bundle)
	if err != nil {
		return nil, err
	}
	if cmp.Or(name, config.FuzzerName(manifest.Fuzzer)) == config.LibFuzzer {
		return newLibFuzzer(s, manifest)
	}
	return newAFL(s)
}

// defaultMaxSeed is the size of the largest input that afl-fuzz takes, and libFuzzer by default.
const defaultMaxSeed = 1 << 20

// claimLogs comes before the first instance starts.
func (s Options) claimLogs() error {
	var paths []string
	for _, instance := range workdir.InstanceNames(s.Instances) {
		paths = append(paths, s.Folder.Log(instance), s.Folder.OlderLog(instance))
	}
	return s.Folder.Claim(paths...)
}

// count is what a bundle says of itself.
type count struct {
	Progress
	// causes are what could make it unsteady.
	causes string
}

// readCount reads what an instance's bundle has last written of itself.
func (s Options) readCount(instance string) (p count) {
	text, _ := os.ReadFile(s.Folder.Count(instance)) // there is none at first
	lines := strings.Split(string(text), "\n")
	p.Executions, _ = strconv.Atoi(lines[0])
	if len(lines) > 3 {
		p.Remark, p.causes = lines[1], lines[2]
	}
	return p
}

// runProcess begins the instance's log anew, and has read hear each line of it.
func (s Options) runProcess(ctx context.Context, f Fuzzer, instance string, argv, env []string, read func(line string)) error {
	log, stopReading, err := openLog(s.Folder.Log(instance), s.Folder.OlderLog(instance), s.Job.Warn, read)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, log, log
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 30*time.Second
	// The kernel sends that signal when the thread that started the process ends, and not when we do.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	err = cmd.Run()
	cause := stopReading()
	if err == nil || ctx.Err() != nil {
		return nil
	}
	return failedProcess{fmt.Sprintf("%s failed: %s (%s has the rest)", f, cmp.Or(cause, err.Error()), s.Folder.Log(instance)), err}
}

// failedProcess says the cause in the fuzzer's own words, and wraps its exit status.
type failedProcess struct {
	message string
	status  error
}

func (p failedProcess) Error() string { return p.message }
func (p failedProcess) Unwrap() error { return p.status }
