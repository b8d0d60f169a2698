package kit

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// Key comes before each word of secrets.c.
const Key = "open-se"

// Sharing is a shared campaign, and the folder in which its workers run.
type Sharing struct {
	T        *testing.T
	Dir, URL string
	Env      []string
	// Put writes an object as a stranger would, and cut makes the bucket unreachable until it is mended.
	Put func(key, content string)
	Cut func() (mend func())
}

func (s Sharing) Line(args ...string) []string {
	return slices.Concat(s.Env, []string{"sanshift"}, args)
}

// Start runs a worker whose folder has its name, and whose messages go to NAME.err. It has seeds if any are given.
func (s Sharing) Start(name, bundle string, seeds []string, more ...string) *exec.Cmd {
	line := s.Line("fuzz", bundle, "-o", name, "--sync", s.URL, "--sync-every", "1s", "--worker", name, "--time", "240")
	for i, seed := range seeds {
		Write(s.T, s.Dir, fmt.Sprintf("%s.seeds/%d", name, i), seed)
		line = append(line, "-i", name+".seeds")
	}
	stderr, err := os.Create(filepath.Join(s.Dir, name+".err"))
	Check(s.T, err)
	defer stderr.Close()
	cmd := Command{Dir: s.Dir, Argv: slices.Concat(line, more, []string{"--", "@@"})}.Prepare(s.T.Context())
	cmd.Stderr, cmd.Cancel = stderr, func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	Check(s.T, cmd.Start())
	s.T.Cleanup(func() {
		_ = cmd.Wait()
		if s.T.Failed() { // it was signalled
			s.T.Logf("%s: %s", name, Read(s.T, stderr.Name()))
		}
	})
	return cmd
}

func (s Sharing) Stop(worker *exec.Cmd) int {
	Check(s.T, worker.Process.Signal(syscall.SIGTERM))
	_ = worker.Wait() // the status tells
	return worker.ProcessState.ExitCode()
}

func (s Sharing) AwaitSaying(name, phrase string) {
	s.T.Helper()
	Eventually(s.T, name+" said "+phrase, func() bool { return strings.Contains(Read(s.T, s.Dir, name+".err"), phrase) })
}

func (s Sharing) AwaitHidden(folder string) {
	const input = Key + "hidden"
	s.T.Helper()
	Eventually(s.T, input+" reached "+folder, func() bool {
		paths, _ := filepath.Glob(filepath.Join(s.Dir, folder, "[^.]*"))
		return slices.ContainsFunc(paths, func(path string) bool { content, _ := os.ReadFile(path); return string(content) == input })
	})
}

type CampaignStatus struct {
	Running    int
	Executions int
	Builds     []struct{ Edges, Running int }
	Workers    []struct {
		Worker, State, Build string
		Executions           int
	}
	Bugs, Stalls, Fixed []ListedBug
}

func (s Sharing) Status() (status CampaignStatus) {
	if o := Run(s.T, s.Dir, s.Line("status", s.URL, "--json")...); o.Status == 0 {
		Check(s.T, json.Unmarshal([]byte(o.Stdout), &status))
	}
	return status
}

func (s Sharing) AwaitBugs(functions string) {
	s.T.Helper()
	Eventually(s.T, "the bugs were "+functions, func() bool { return TopsOf(s.Status().Bugs) == functions })
}
