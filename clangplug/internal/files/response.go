package files

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// ExpandResponseFiles replaces each @file by its words. As in clang, an
// argument that names no readable file stays.
func ExpandResponseFiles(args []string) ([]string, error) { return expand(args, 0) }

func expand(args []string, depth int) ([]string, error) {
	var expanded []string
	for _, arg := range args {
		path, isFile := strings.CutPrefix(arg, "@")
		if !isFile {
			expanded = append(expanded, arg)
			continue
		}
		content, err := os.ReadFile(path)
		if err != nil {
			expanded = append(expanded, arg)
			continue
		}
		if depth == 8 {
			return nil, fmt.Errorf("%s is nested too deeply: check that no response file names itself", arg)
		}
		words, err := expand(SplitWords(string(content)), depth+1)
		if err != nil {
			return nil, err
		}
		expanded = append(expanded, words...)
	}
	return expanded, nil
}

// SplitWords splits a response file by GNU's rules. Unlike a shell's, they let a backslash escape inside single
// quotes too.
func SplitWords(text string) (words []string) {
	var word []byte
	var quote byte
	begun := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			word, begun = append(word, text[i]), true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, begun = c, true
		case quote == 0 && strings.IndexByte(" \t\r\n", c) >= 0:
			if begun {
				words = append(words, string(word))
			}
			word, begun = nil, false
		default:
			word, begun = append(word, c), true
		}
	}
	if begun {
		words = append(words, string(word))
	}
	return words
}

// IsTooLong reports whether a command line may be more than exec takes.
func IsTooLong(args []string) bool { return len(strings.Join(args, " ")) >= 100_000 }

// ViaResponseFile moves a command line that is too long for exec into a file in the folder.
func ViaResponseFile(folder string, args []string) ([]string, error) {
	if !IsTooLong(args) {
		return args, nil
	}
	var text strings.Builder
	for _, arg := range args {
		text.WriteString(`"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(arg) + "\"\n")
	}
	path, err := WriteTemp(folder, "*.rsp", []byte(text.String()))
	return []string{"@" + path}, err
}

// Command prepares a program that shares our standard streams and is ended if we die. A long command line goes into a
// response file in scratch.
func Command(ctx context.Context, scratch, program string, args, env []string) (*exec.Cmd, error) {
	args, err := ViaResponseFile(scratch, args)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	return cmd, err
}
