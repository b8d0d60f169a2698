package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"
)

var (
	// Exhausted memory and time are no bugs here, and libFuzzer words those otherwise.
	reportedKind = regexp.MustCompile(`ERROR: AddressSanitizer: (?:attempting )?([\w-]+)`)
	rawFrame     = regexp.MustCompile(`\+(0x[0-9a-f]+)\)`)
	// Recipes build in a folder named source.
	ownFunction = regexp.MustCompile(`(?m)^\s*#\d+ 0x[0-9a-f]+ in ([^(<\s]+).* \S*/source/\S+:\d+`)
)

// rawStack identifies a crash within one executable, with no need of its symbols.
func rawStack(report []byte) string {
	const frames = 10 // a failed assertion has five in libc
	return string(bytes.Join(append(rawFrame.FindAll(report, frames), reportedKind.Find(report)), nil))
}

// bugIn names a bug by the program's innermost function, so that one fault which shows in several ways counts once.
// It gives "" if the text reports none.
func bugIn(report []byte) string {
	kind := reportedKind.FindSubmatch(report)
	function := ownFunction.FindSubmatch(report)
	switch {
	case kind == nil || listed("out,out-of-memory,allocation-size-too-big,requested,allocator", string(kind[1])):
		return ""
	case string(kind[1]) == "stack-overflow": // any function of the cycle may come first
		return "stack-overflow"
	case function == nil:
		return "a wild jump"
	}
	return string(function[1])
}

func reportOf(program, input, symbolize string) []byte {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "-timeout=5", "-exact_artifact_path="+os.DevNull, input)
	cmd.Env = append(os.Environ(), bugsOptions+":symbolize="+symbolize)
	out, _ := cmd.CombinedOutput() // it is meant to fail
	return out
}

// bugNamer replays every side's crashes in the neutral build, so that all are counted alike.
type bugNamer struct {
	builds
	// byStack saves most replays their symbols, which take ten times as long.
	byStack map[string]string
}

func newBugNamer(programs builds) bugNamer { return bugNamer{programs, map[string]string{}} }

func (n bugNamer) in(program, input string) string {
	stack := program + rawStack(reportOf(program, input, "0"))
	if _, isKnown := n.byStack[stack]; !isKnown {
		n.byStack[stack] = bugIn(reportOf(program, input, "1"))
	}
	return n.byStack[stack]
}

// of names an input's bug, and says whether only sanshift sees it in that input.
func (n bugNamer) of(input string) (name string, onlyOurs bool) {
	if name := n.in(n.neutral, input); name != "" {
		return name, false
	}
	return n.in(n.bundle, input), true
}

// dropCrashingSeeds leaves those with which every side can start.
func (programs builds) dropCrashingSeeds() error {
	seeds, err := filepath.Glob(filepath.Join(programs.seeds, "*"))
	for _, seed := range seeds {
		if name, _ := newBugNamer(programs).of(seed); name != "" && err == nil {
			err = os.Remove(seed)
		}
	}
	return err
}
