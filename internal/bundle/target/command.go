package target

import (
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/text/shell"
)

// Command is all that is needed to run a target's inputs as its campaign did.
type Command struct {
	Target
	// Bundle is a path, and Folder the working folder, from which the arguments may name files.
	Bundle string `json:"bundle,omitempty"`
	Folder string `json:"working_folder,omitempty"`
	// Suffix ends the name of the file that @@ stands for.
	Suffix string `json:"suffix,omitempty"`
	Checks
}

// Checks are the options and limits that decide what counts as a bug. They have only what is not the default.
type Checks struct {
	ASanOptions  string `json:"asan_options,omitempty"`
	LSanOptions  string `json:"lsan_options,omitempty"`
	UBSanOptions string `json:"ubsan_options,omitempty"`
	// Limits are settings, by their keys.
	Limits         map[string]string `json:"limits,omitempty"`
	LibFuzzerFlags []string          `json:"libfuzzer_flags,omitempty"`
}

// FromShell reads the command that a list of bugs gives for the input at a path. The program is left unknown.
func FromShell(line, input string) (c Command) {
	words, socket := shell.Split(line), ""
	for ; len(words) > 0 && !strings.HasPrefix(words[0], "/"); words = words[1:] {
		switch name, value, _ := strings.Cut(words[0], "="); name {
		case "ASAN_OPTIONS":
			c.ASanOptions = value
		case "LSAN_OPTIONS":
			c.LSanOptions = value
		case "UBSAN_OPTIONS":
			c.UBSanOptions = value
		case "SANSHIFT_SOCKET":
			socket = value
		}
	}
	if len(words) == 0 {
		return c
	}
	args := words[1:]
	if len(args) >= 2 && slices.Equal(args[len(args)-2:], []string{"<", input}) {
		args = args[:len(args)-2]
	}
	// The file is "input.png" for "@@.png".
	_, rest, _ := strings.Cut(input[strings.LastIndex(input, "/")+1:], "input")
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], input, "@@"+rest)
	}
	c.Target, c.Bundle = New(Program{}, args, socket), words[0]
	return c
}
