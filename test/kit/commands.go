package kit

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sanshift/sanshift/report"
)

func WantWords(t *testing.T, o Outcome, status int, phrases ...string) {
	t.Helper()
	if o.Status.ExitStatus() != status || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(o.Stderr, phrase) }) {
		t.Errorf("want status %d and %q, got %v", status, phrases, o)
	}
}

func WantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

// Command is a process to run. Leading NAME=VALUE words of argv are its variables.
type Command struct {
	Dir, Stdin string
	Argv       []string
}

type Outcome struct {
	Stdout, Stderr string
	Status         syscall.WaitStatus
}

func (o Outcome) String() string {
	return fmt.Sprintf("status %#x\nstdout: %.3000s\nstderr: %.6000s", int(o.Status), o.Stdout, o.Stderr)
}

func (c Command) Prepare(ctx context.Context) *exec.Cmd {
	first := slices.IndexFunc(c.Argv, func(word string) bool { return !strings.Contains(word, "=") })
	cmd := exec.CommandContext(ctx, c.Argv[first], c.Argv[first+1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = c.Dir, append(os.Environ(), c.Argv[:first]...), time.Second
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	return cmd
}

func (c Command) Run(t testing.TB) Outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := c.Prepare(ctx)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.Sys().(syscall.WaitStatus)}
}

func Run(t testing.TB, dir string, argv ...string) Outcome {
	t.Helper()
	return Command{Dir: dir, Argv: argv}.Run(t)
}

func Succeed(t testing.TB, dir string, argv ...string) Outcome {
	t.Helper()
	o := Run(t, dir, argv...)
	if o.Status != 0 {
		t.Fatalf("%q failed: %v", argv, o)
	}
	return o
}

// Shell runs a script that must succeed at every step.
func Shell(t testing.TB, dir, script string) Outcome {
	t.Helper()
	return Succeed(t, dir, "bash", "-ec", script)
}

// WantBug checks a run by hand.
func WantBug(t testing.TB, o Outcome, bug string) *report.Report {
	t.Helper()
	r, err := report.Parse(o.Stderr)
	if err != nil || r.Bug != bug || o.Status == 0 {
		t.Fatalf("want %s, got %v", bug, o)
	}
	return r
}

// WantRefusal checks for one line that has all the phrases, and a failure that is no crash.
func WantRefusal(t testing.TB, o Outcome, phrases ...string) {
	t.Helper()
	missing := slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(o.Stderr, phrase) })
	if missing || o.Status.ExitStatus() <= 0 || strings.Count(o.Stderr, "\n") != 1 || !strings.HasPrefix(o.Stderr, "sanshift: ") {
		t.Errorf("want one line with %q, got %v", phrases, o)
	}
}
