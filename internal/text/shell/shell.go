// Package shell writes commands for people to paste.
package shell

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var plainWord = regexp.MustCompile(`^[\w./:,+@%=-]+$`)

// Word quotes a text, unless a shell would take it as it is.
func Word(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Printable keeps a text from acting on a terminal, or on a list's lines.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strings.Trim(strconv.Quote(text), `"`)
	}
	return text
}

// Line joins words into a command.
func Line(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Word(word)
	}
	return strings.Join(quoted, " ")
}

var (
	writtenWord = regexp.MustCompile(`(?:'[^']*'|\\'|[^ '])+`)
	quoting     = regexp.MustCompile(`'([^']*)'|\\(')`)
)

// Split gives the words of a command that Line has written.
func Split(line string) (words []string) {
	for _, word := range writtenWord.FindAllString(line, -1) {
		words = append(words, quoting.ReplaceAllString(word, "$1$2"))
	}
	return words
}
