package triage

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/sanshift/sanshift/internal/engine"
	"github.com/sanshift/sanshift/internal/runner"
	"github.com/sanshift/sanshift/internal/shell"
)

// formatVersion is that of bugs.json, of bugs.txt, and of the ids in them.
const (
	formatVersion = 1
	versionLine   = "# sanshift bugs, version "
)

// Printable keeps a text from acting on a terminal, or on a list's lines.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strings.Trim(strconv.Quote(text), `"`)
	}
	return text
}

// command repeats a bug by hand, under the options that it was found with.
func (t *Triage) command(input string) string {
	words := []string{"ASAN_OPTIONS=" + shell.Word(strings.TrimSuffix(runner.FuzzingOptions+":"+t.engine.Getenv("ASAN_OPTIONS"), ":"))}
	words = append(words, t.engine.LeakOptions()...)
	if socket := t.engine.Settings.Socket; socket != "" {
		words = append(words, "SANSHIFT_SOCKET="+shell.Word(socket))
	}
	for _, word := range t.Argv(input) {
		words = append(words, shell.Word(word))
	}
	if !t.TakesFile() && t.needsFile {
		words = append(words, shell.Word(input))
	} else if !t.TakesFile() {
		words = append(words, "<", shell.Word(input))
	}
	return strings.Join(words, " ")
}

func (t *Triage) save(b *Bug, input []byte, crash engine.Result) error {
	b.Input = filepath.Join(t.Output, b.ID, t.FileName())
	b.InputBytes, b.Command, b.isSequence = len(input), t.command(b.Input), false
	return cannotWrite(errors.Join(b.writeReport(crash), os.WriteFile(b.Input, input, 0o644)))
}

func (b *Bug) writeReport(crash engine.Result) error {
	b.Frames = withID(identify(crash), b.ID).Frames
	text := "The program died of " + b.Type + ", with no report.\n"
	if crash.Finding != nil {
		text = crash.Finding.Symbolized()
	}
	if b.IsUnrepeated {
		text += "\nIts input does not show this alone, so it takes earlier inputs, or chance.\n"
	}
	text += "\nTo repeat it:\n" + b.Command + "\n"
	return errors.Join(os.MkdirAll(filepath.Dir(b.Report), 0o755), os.WriteFile(b.Report, []byte(text), 0o644))
}

func cannotWrite(err error) error {
	if err != nil {
		return fmt.Errorf("%w: check the folder, and the space left there", err)
	}
	return nil
}

// Print lists the bugs, in a form that is also that of a file of known bugs.
func (t *Triage) Print(to io.Writer) {
	for _, b := range t.Bugs {
		known := ""
		if b.Known {
			known = "known; "
		}
		if b.IsUnrepeated {
			known += "does not repeat alone; "
		}
		_, _ = fmt.Fprintf(to, "%s\n    # %scrashes: %d; smallest input: %d bytes; report: %s\n", b, known, len(b.Crashes), b.InputBytes, Printable(b.Report))
		_, _ = fmt.Fprintf(to, "    # %s\n", Printable(b.Command))
	}
	_, _ = fmt.Fprintf(to, "# bugs: %d; not known: %d; saved inputs that do not crash: %d\n", len(t.Bugs), t.Unknown(), len(t.Unrepeated))
}

// WriteLists writes the bugs so far as text, JSON and SARIF.
func (t *Triage) WriteLists() error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s%d\n", versionLine, formatVersion)
	t.Print(&text)
	err := os.WriteFile(filepath.Join(t.Output, "bugs.txt"), []byte(text.String()), 0o644)
	for name, value := range map[string]any{
		"bugs.json":  object{"version": formatVersion, "bugs": t.Bugs, "unrepeated": t.Unrepeated},
		"bugs.sarif": workingFolder().sarif(t.Bugs),
	} {
		content, marshalErr := json.MarshalIndent(value, "", "  ")
		err = errors.Join(err, marshalErr, os.WriteFile(filepath.Join(t.Output, name), append(content, '\n'), 0o644))
	}
	return cannotWrite(err)
}
