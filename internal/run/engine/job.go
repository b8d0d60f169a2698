package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/toolchain/scratch"
)

// Job is a bundle to run inputs through, with no fuzzer in between.
type Job struct {
	Bundle string
	// Args are the program's. "@@" stands for a file that holds the input; without one that is stdin.
	Args []string
	// Suffix ends the name of that file. Scratch, if set, is where its folder goes.
	Suffix, Scratch string
	// Folder, if set, is the program's working folder.
	Folder string
	// Env is added to this process's environment.
	Env      []string
	Settings map[string]string
	// LibFuzzerFlags are those of the libFuzzer that has found the inputs, whose limits then hold.
	LibFuzzerFlags []string
	Warn           func(message string)
}

// With gives a copy of the job in which some settings are overridden.
func (j Job) With(settings map[string]string) Job {
	own := j.Settings
	j.Settings = map[string]string{}
	maps.Copy(j.Settings, own)
	maps.Copy(j.Settings, settings)
	return j
}

// Environment is the program's.
func (j Job) Environment() []string { return runner.WithVariables(config.ChildEnvironment(), j.Env...) }

// Getenv gives one of the program's variables.
func (j Job) Getenv(name string) string { return (&runner.Spec{Env: j.Environment()}).Getenv(name) }

// TakesFile reports whether the program is given its input as a file.
func (j Job) TakesFile() bool {
	return slices.ContainsFunc(j.Args, func(arg string) bool { return strings.Contains(arg, "@@") })
}

var nameRest = regexp.MustCompile(`^[\w.-]*`)

// NameRest is what the arguments add to the name of the input file, wherever its
// start stands. That is ".png" for "@@.png", and nothing for "@@:ro" or for "@@ -o @@.out".
func NameRest(args []string, start string) string {
	var rests []string
	for _, arg := range args {
		for _, after := range strings.Split(arg, start)[1:] {
			rests = append(rests, nameRest.FindString(after))
		}
	}
	if rests == nil {
		return ""
	}
	return slices.MinFunc(rests, func(a, b string) int { return len(a) - len(b) })
}

// FileName is what to call a file with an input.
func (j Job) FileName() string { return "input" + j.Suffix + NameRest(j.Args, "@@") }

// Argv is the program's command line, for an input at the path.
func (j Job) Argv(path string) []string {
	argv, fill := []string{j.Bundle}, strings.NewReplacer("@@"+NameRest(j.Args, "@@"), path, "@@", path)
	for _, arg := range j.Args {
		argv = append(argv, fill.Replace(arg))
	}
	return argv
}

// Open readies an engine for the job, with its first template running. The
// config's segments and delivery are filled in.
func Open(ctx context.Context, j Job, c Config) (e *Engine, err error) {
	settings, err := config.Load(j.Settings)
	if err != nil {
		return nil, err
	}
	c.libFuzzerFlags = j.LibFuzzerFlags
	if c.Adjust != nil {
		c.Adjust(&settings)
	}
	b, err := bundle.Open(j.Bundle, j.Bundle)
	if err != nil {
		return nil, err
	}
	removeFolder := func() error { return nil }
	release := func() error { return errors.Join(b.Close(), removeFolder()) }
	defer func() {
		if err != nil {
			err = errors.Join(err, release())
		}
	}()
	p := runner.Spec{Bundle: b, Settings: settings, Env: j.Environment(), Folder: j.Folder, Warn: j.Warn}
	if c.Inspects {
		if p.Bundle, err = b.Inspecting(); err != nil {
			return nil, err
		}
	}
	c.Delivery, c.InputLimit, c.CoverageID, c.InputID = abi.DeliveryStdin, cmp.Or(c.InputLimit, settings.MaxInputBytes), runner.NoSegment, runner.NoSegment
	if j.TakesFile() {
		folder, remove, err := scratch.New(j.Scratch)
		if err != nil {
			return nil, err
		}
		c.Delivery, c.InputPath, removeFolder = abi.DeliveryFile, filepath.Join(folder, j.FileName()), remove
	}
	p.Argv = j.Argv(c.InputPath)
	if e, err = Start(ctx, p, c); err == nil {
		e.Pool.Host.OnClose(release)
	}
	return e, err
}
