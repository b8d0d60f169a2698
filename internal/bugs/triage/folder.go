package triage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/text/shell"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// The names in a bug's folder, and that of the folder for those of fixed bugs.
const (
	reportName   = "report.txt"
	sequenceName = "inputs"
	fixedName    = "fixed"
)

const toRepeat = "\nTo repeat it, in this folder:\n"

func (b *Bug) isSequence() bool { return filepath.Base(b.Input) == sequenceName }

func (b *Bug) folder() string { return filepath.Dir(b.Report) }

func (b *Bug) place(folder, input string) {
	b.Report, b.Input = filepath.Join(folder, reportName), filepath.Join(folder, input)
}

func (t *Triage) folderFor(b *Bug) string {
	if b.IsFixed() && !b.isLive {
		return filepath.Join(t.Output, fixedName, b.ID)
	}
	return filepath.Join(t.Output, b.ID)
}

// bundleName is that of the bundle in a bug's folder.
func (t *Triage) bundleName() string { return filepath.Base(t.engine.Bundle.Program) + ".fuzz" }

// refile moves a bug's folder to where its state has it. A fixed bug keeps no old bundle on the disk.
func (t *Triage) refile(b *Bug) (err error) {
	from, to := b.folder(), t.folderFor(b)
	if _, statErr := os.Stat(from); b.Report != "" && from != to && statErr == nil {
		_ = os.Remove(filepath.Join(from, t.bundleName())) // it may have none
		err = errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.RemoveAll(to), os.Rename(from, to))
	}
	b.place(to, filepath.Base(b.Input))
	b.Command = t.command(t.Bundle, b.Input, b.isSequence())
	return cannotWrite(err)
}

// command repeats a bug by hand, under the options that it was found with.
func (t *Triage) command(program, input string, isSequence bool) string {
	words := []string{"ASAN_OPTIONS=" + shell.Word(strings.TrimSuffix(runner.FuzzingOptions+":"+t.engine.Getenv("ASAN_OPTIONS"), ":"))}
	words = append(words, t.engine.LeakOptions()...)
	if socket := t.engine.Settings.Socket; socket != "" {
		words = append(words, "SANSHIFT_SOCKET="+shell.Word(socket))
	}
	args := t.Argv(input)[1:]
	if isSequence {
		words, args = append(words, config.ReplayVariable+"="+shell.Word(input)), t.Args
	}
	for _, word := range append([]string{program}, args...) {
		words = append(words, shell.Word(word))
	}
	switch {
	case isSequence || t.TakesFile():
	case t.needsFile:
		words = append(words, shell.Word(input))
	default:
		words = append(words, "<", shell.Word(input))
	}
	return strings.Join(words, " ")
}

// save makes a bug's folder show it as this build does.
func (t *Triage) save(b *Bug, crash engine.Result, e bugs.Evidence) error {
	if e.Report = "The program died of " + b.Type + ", with no report.\n"; crash.Finding != nil {
		e.Report = crash.Finding.Symbolized()
	}
	b.Description, b.isLive, b.isUnshared = withID(identify(crash), b.ID).Description, true, true
	t.describe(&b.Record, e.Report)
	t.knowFormerIDs(b, crash)
	b.Tried(bugs.Trial{Build: t.Build, Shows: true})
	if e.IsUnrepeated {
		e.Report += "\nIts input does not show this alone, so it takes earlier inputs, or chance.\n"
	}
	return errors.Join(t.writeFolder(b, e), cannotWrite(t.linkBundle(filepath.Join(b.folder(), t.bundleName()))))
}

func (t *Triage) writeFolder(b *Bug, e bugs.Evidence) error {
	name, other := t.FileName(), sequenceName
	if e.IsSequence {
		name, other = other, name
	}
	b.Input, b.InputBytes, b.IsUnrepeated, b.IsMinimised = name, e.Bytes(), e.IsUnrepeated, e.IsMinimised
	if err := t.refile(b); err != nil {
		return err
	}
	text := e.Report + toRepeat + t.command("./"+t.bundleName(), name, e.IsSequence) + "\n"
	err := saved.Whole(b.Report, []byte(text))
	if e.IsSequence {
		err = errors.Join(err, saved.Sequence(b.Input, e.Inputs))
	} else if err = errors.Join(err, saved.Whole(b.Input, e.Inputs[0])); err == nil {
		err = os.RemoveAll(filepath.Join(b.folder(), other))
	}
	return cannotWrite(err)
}

// evidence reads back what writeFolder has written.
func (b *Bug) evidence() (e bugs.Evidence, err error) {
	e = bugs.Evidence{IsSequence: b.isSequence(), IsUnrepeated: b.IsUnrepeated, IsMinimised: b.IsMinimised, Inputs: [][]byte{nil}}
	if e.IsSequence {
		e.Inputs, err = corpus.Sequence(b.Input)
	} else {
		e.Inputs[0], err = os.ReadFile(b.Input)
	}
	text, _ := os.ReadFile(b.Report) // the input is what counts
	e.Report, _, _ = strings.Cut(string(text), "\nTo repeat it")
	return e, err
}

// linkBundle makes a folder whole enough to be handed on. All folders share one file, which is a copy only if the bundle lies on another disk.
func (t *Triage) linkBundle(path string) error {
	given, err := filepath.EvalSymlinks(t.Bundle)
	if err != nil || given == path || t.copied == path {
		return err
	}
	_ = os.Remove(path) // it may not exist
	if os.Link(given, path) == nil || os.Link(t.copied, path) == nil {
		return nil
	}
	from, err := os.Open(given)
	if err != nil {
		return err
	}
	defer from.Close()
	t.copied = path
	return bundle.WriteExecutable(path, func(to io.Writer) error {
		_, err := io.Copy(to, from)
		return err
	})
}

func cannotWrite(err error) error {
	if err != nil {
		return fmt.Errorf("%w: check the folder, and the space left there", err)
	}
	return nil
}
