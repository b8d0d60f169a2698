package workdir

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/target"
	"github.com/sanshift/sanshift/internal/share/tally"
)

// This file reads folders that have no record: those of the format before it, and those of an afl-fuzz that was started by hand.

var (
	isInstanceName = regexp.MustCompile(`^(main|secondary\d+)$`).MatchString
	isLogName      = regexp.MustCompile(`^(main|secondary\d+)\.log(\.1)?$`).MatchString
	isSeedName     = regexp.MustCompile(`^id:\d+,[0-9a-f]{16}$`).MatchString
)

// IsOurs reports whether `sanshift fuzz` has run in the folder.
func (c Campaign) IsOurs() bool {
	return exists(c.recordPath()) || c.LibFuzzerHome().isLibFuzzers() || c.hasSeeds()
}

func (c Campaign) hasSeeds() bool {
	entries, _ := os.ReadDir(c.SeedFolder())
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return isSeedName(e.Name()) })
}

// wasWrittenUnrecorded tells, by its content or by its company, that a path which the record lacks is ours or our fuzzer's all the same.
func (c Campaign) wasWrittenUnrecorded(name string) bool {
	switch path := c.path(name); {
	case path == c.SeedFolder():
		return c.hasSeeds()
	case path == c.Status():
		return c.lastProgram() != ""
	case isLogName(name):
		instance, _, _ := strings.Cut(name, ".")
		return exists(string(c.Home(instance))) && c.hasSeeds() || exists(c.LibFuzzerHome().Inbox(instance))
	case strings.HasSuffix(name, ".fuzz"):
		return BundleName(programOf(path)) == name
	default:
		return Home(path).exists() || (c.hasSeeds() && exists(Home(path).Queue()))
	}
}

func (c Campaign) deduceRecord() (r Record) {
	command := c.List().Command()
	r.IsByHand = !c.IsOurs()
	for _, home := range c.Homes() {
		if line := home.commandLine(); line != nil {
			command = cmp.Or(command, &target.Command{})
			command.Bundle, command.Args = absolute(line[0]), line[1:]
			break
		}
	}
	name := c.lastProgram()
	if command == nil && name == "" {
		return r
	}
	r.Command = cmp.Or(command, &target.Command{})
	r.Command.Program.Name = cmp.Or(name, r.Command.Program.Name, programOf(r.Command.Bundle))
	// The folder may have been moved with its own bundle.
	if own := c.Bundle(r.Command.Program.Name); programOf(own) != "" && (programOf(r.Command.Bundle) == "" || filepath.Base(own) == filepath.Base(r.Command.Bundle)) {
		r.Command.Bundle = absolute(own)
	}
	return r
}

// programOf is empty for a file that is no bundle.
func programOf(path string) string {
	manifest, err := bundle.ReadManifest(path)
	if err != nil {
		return ""
	}
	return manifest.Program
}

// lastProgram is the name that the statistics have for the latest run.
func (c Campaign) lastProgram() string {
	var sum tally.Tally
	text, _ := os.ReadFile(c.Status())
	_ = sum.Take(text) // it may be missing, or the user's
	return sum.Program()
}

// deduceCommand reads that of a bug. The bundle at its path may be another by now, so the one in the bug's folder names the program.
func (l ListFolder) deduceCommand(b listedBug) *target.Command {
	command := target.FromShell(b.Command, b.Input)
	linked, _ := filepath.Glob(filepath.Join(globQuoted(l.Bug(b.ID).path), "*.fuzz"))
	if len(linked) == 1 {
		command.Program.Name = strings.TrimSuffix(filepath.Base(linked[0]), ".fuzz")
	} else {
		command.Program.Name = programOf(command.Bundle)
	}
	return &command
}

var globQuoted = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace
