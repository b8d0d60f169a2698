package afl

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sanshift/sanshift/internal/workdir"
)

// aflTool is the command line of the program that runs us, if that is one of AFL's tools.
type aflTool struct {
	name string
	// options has each value that an option was given, in order.
	options map[byte][]string
	target  string
}

const aflFuzz = "afl-fuzz"

// valued has the letters of each tool's options that take a value, in any release.
var valued = map[string]string{aflFuzz: "abBceEfFgGiIKlLmMopPsStTVwx", "afl-tmin": "Bfilmot", "afl-analyze": "fimt"}

var theTool = sync.OnceValue(func() aflTool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", fuzzerPid()))
	words := strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
	if t := parseTool(words); t.name != "" {
		return t
	}
	// It may have been started through a link of another name.
	words[0], _ = os.Readlink(fmt.Sprintf("/proc/%d/exe", fuzzerPid()))
	return parseTool(words)
})

// parseTool reads options as getopt does, up to the first word that is none.
func parseTool(words []string) (t aflTool) {
	for name := range valued {
		if strings.HasPrefix(filepath.Base(words[0]), name) {
			t = aflTool{name: name, options: map[byte][]string{}}
		}
	}
	if t.name == "" {
		return t
	}
	for words = words[1:]; len(words) > 0 && len(words[0]) > 1 && words[0][0] == '-'; {
		word := words[0]
		words = words[1:]
		if word == "--" {
			break
		}
		at := strings.IndexAny(word, valued[t.name])
		if at < 0 {
			continue
		}
		value := word[at+1:]
		// AFL++ 5 has made the value of -L optional.
		if value == "" && len(words) > 0 && (word[at] != 'L' || isNumber(words[0])) {
			value, words = words[0], words[1:]
		}
		t.options[word[at]] = append(t.options[word[at]], value)
	}
	if len(words) > 0 {
		t.target = words[0]
	}
	return t
}

// replaysFiles reports whether the tool runs the user's files, or parts of one, and does not fuzz.
func replaysFiles() bool {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", fuzzerPid()))
	return strings.HasPrefix(filepath.Base(path), "afl-showmap") || (theTool().name != "" && theTool().name != aflFuzz)
}

// seedFolders hold the inputs with which afl-fuzz begins. When it resumes, those are its queue.
func (t aflTool) seedFolders(home workdir.Home) []string {
	if t.name != aflFuzz {
		return nil
	}
	if home == "" {
		return []string{t.option('i')}
	}
	return []string{t.option('i'), home.Queue()}
}

func isNumber(word string) bool { return word != "--" && strings.Trim(word, "-0123456789") == "" }

// option is the value that counts, or empty.
func (t aflTool) option(letter byte) string {
	if values := t.options[letter]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// programs are all that the tool runs: its target, its CmpLog binary and its SAND binaries.
func (t aflTool) programs() []string {
	if t.target == "" {
		return nil
	}
	programs := []string{t.target}
	// "0" is the target itself, and "-" is none.
	if path := t.option('c'); path != "" && path != "0" && path != "-" {
		programs = append(programs, path)
	}
	return append(programs, t.options['w']...)
}
