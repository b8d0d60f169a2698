package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/control"
)

// Job is a bundle to run inputs through, with no fuzzer in between.
type Job struct {
	Bundle string
	// Args are the program's. "@@" stands for a file that holds the input; without one that is stdin.
	Args []string
	// Suffix ends the name of that file.
	Suffix   string
	Env      []string
	Settings map[string]string
	// Inspect runs the inspecting variant, whose map holds lines in place of edges.
	Inspect bool
	Warn    func(message string)
}

// TakesFile reports whether the program is given its input as a file.
func (j Job) TakesFile() bool {
	return slices.ContainsFunc(j.Args, func(arg string) bool { return strings.Contains(arg, "@@") })
}

// Argv is the program's command line, for an input at the path.
func (j Job) Argv(path string) []string {
	argv := []string{j.Bundle}
	for _, arg := range j.Args {
		argv = append(argv, strings.ReplaceAll(arg, "@@", path))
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
	b, err := bundle.Open(j.Bundle, j.Bundle)
	if err != nil {
		return nil, err
	}
	folder := ""
	release := func() error { return errors.Join(b.Close(), os.RemoveAll(folder)) }
	defer func() {
		if err != nil {
			err = errors.Join(err, release())
		}
	}()
	p := Program{Bundle: b, Settings: settings, Env: withVariables(os.Environ(), j.Env), Warn: j.Warn}
	if j.Inspect {
		if p.Bundle, err = b.Inspecting(); err != nil {
			return nil, err
		}
	}
	c.Delivery, c.InputLimit, c.CoverageID, c.InputID = control.DeliveryStdin, cmp.Or(c.InputLimit, settings.MaxInputBytes), NoSegment, NoSegment
	if j.TakesFile() {
		if folder, err = os.MkdirTemp("", "sanshift-"); err != nil {
			return nil, fmt.Errorf("no place for the input file: %w: set TMPDIR", err)
		}
		c.Delivery = control.DeliveryFile
		c.InputPath, _ = filepath.Abs(filepath.Join(folder, "input"+j.Suffix))
	}
	p.Argv = j.Argv(c.InputPath)
	if e, err = start(ctx, p, c, nil); err == nil {
		e.onClose(release)
	}
	return e, err
}

// withVariables adds variables to an environment, in place of any of the same name.
func withVariables(env, added []string) []string {
	for _, variable := range added {
		name, _, _ := strings.Cut(variable, "=")
		env = append(slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, name+"=") }), variable)
	}
	return env
}
