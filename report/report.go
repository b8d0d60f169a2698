// Package report is a finding as data. It parses the text that sanshift and the
// LLVM sanitizers print.
package report

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// Report is one finding.
type Report struct {
	// Sanitizer is the name in the report, such as "AddressSanitizer" or "MemorySanitizer".
	Sanitizer string `json:"sanitizer"`
	// Bug is its name for the bug, such as "heap-buffer-overflow" or "SEGV".
	Bug     string `json:"bug"`
	Address uint64 `json:"address,omitempty"`
	// Message is the first line of a Rust panic's message.
	Message string `json:"message,omitempty"`
	// Access is "READ", "WRITE" or empty, and Size its width in bytes if known.
	Access string `json:"access,omitempty"`
	Size   uint64 `json:"size,omitempty"`
	// Stack is where it happened, innermost frame first.
	Stack     []Frame `json:"stack"`
	Allocated []Frame `json:"allocated,omitempty"`
	Freed     []Frame `json:"freed,omitempty"`
	Text      string  `json:"text"`
}

// Frame is one line of a stack. It has a File where the code has debug
// information. Where it has none, it has a Module and Offset.
type Frame struct {
	PC       uint64 `json:"pc"`
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Column   int    `json:"column,omitempty"`
	Module   string `json:"module,omitempty"`
	Offset   uint64 `json:"offset,omitempty"`
}

// Replacement is the File of a frame that stands for one of the functions that sanshift replaces, such as malloc or memcpy.
// Parse leaves such frames out of its stacks.
const Replacement = "sanshift/libc/replacement"

// Panic is the Bug of a panic of Rust's.
const Panic = "panic"

// ErrNoReport means that a text holds no sanitizer's report.
var ErrNoReport = errors.New("no sanitizer report in the text")

var (
	headLine    = regexp.MustCompile(`(?:ERROR|WARNING): (\w+Sanitizer): (?:attempting )?([\w-]+)|(: runtime error: )`)
	addressPart = regexp.MustCompile(` 0x([0-9a-f]+)`)
	accessLine  = regexp.MustCompile(`^(READ|WRITE) of size (\d+)|caused by a (READ|WRITE) memory access`)
	summaryLine = regexp.MustCompile(`^SUMMARY: (\w+Sanitizer): ([A-Za-z][\w-]*)?`)
	frameLine   = regexp.MustCompile(`^\s+#\d+ 0x([0-9a-f]+) +(.*?)(?: \(BuildId: [0-9a-f]+\))?\s*$`)
	inModule    = regexp.MustCompile(`^(?:in (.*?) +)?\(((?:[^()]|\([^()]*\))*)\+0x([0-9a-f]+)\)$`)
	// A function ends at the first place where a path can begin; both may hold spaces.
	inFile = regexp.MustCompile(`^in (?:(.*?) ((?:/|\.\.?/).*?)|(.*) (\S+?))(?::(\d+))?(?::(\d+))?$`)
)

// Parse reads the first report in a text, which may hold other output too.
func Parse(text string) (*Report, error) {
	at := headLine.FindStringIndex(text)
	if at == nil {
		return nil, ErrNoReport
	}
	text = text[strings.LastIndexByte(text[:at[0]], '\n')+1:]
	r := &Report{}
	stack := &r.Stack
	length := 0
	for line := range strings.Lines(text) {
		first := length == 0
		length += len(line)
		line = strings.TrimRight(line, "\r\n")
		if first {
			r.readHead(line)
		} else if frame, ok := ParseFrame(line); ok {
			if stack != nil && frame.File != Replacement {
				*stack = append(*stack, frame)
			}
		} else if match := summaryLine.FindStringSubmatch(line); match != nil {
			r.Sanitizer = match[1]
			if match[2] != "" {
				r.Bug = match[2]
			} else { // LeakSanitizer counts bytes there, under ASan's name
				r.Sanitizer, r.Bug = "LeakSanitizer", "memory-leak"
			}
			break
		} else {
			stack = r.readLine(line, stack)
		}
	}
	r.Text = text[:length]
	return r, nil
}

func (r *Report) readHead(line string) {
	match := headLine.FindStringSubmatch(line)
	r.Sanitizer, r.Bug = match[1], match[2]
	if match[3] != "" {
		r.Sanitizer, r.Bug = "UndefinedBehaviorSanitizer", "undefined-behavior"
		return
	}
	if r.Bug == Panic {
		_, r.Message, _ = strings.Cut(line, Panic+": ")
		return
	}
	before, _, _ := strings.Cut(line, "pc 0x")
	if address := addressPart.FindStringSubmatch(before); address != nil {
		r.Address, _ = strconv.ParseUint(address[1], 16, 64)
	}
}

// readLine takes a line that is no frame, and returns the stack that the next frames belong to.
func (r *Report) readLine(line string, stack *[]Frame) *[]Frame {
	match := accessLine.FindStringSubmatch(line)
	switch {
	case match != nil && r.Access == "":
		r.Access = match[1] + match[3]
		r.Size, _ = strconv.ParseUint(match[2], 10, 64)
	case strings.Contains(line, "allocated by thread"):
		return &r.Allocated
	case strings.HasPrefix(line, "freed by thread"):
		return &r.Freed
	case strings.HasPrefix(line, "Thread T"), stack != nil && len(*stack) > 0:
		return nil
	}
	return stack
}

// ParseFrame reads one line of a stack.
func ParseFrame(line string) (frame Frame, ok bool) {
	match := frameLine.FindStringSubmatch(line)
	if match == nil {
		return frame, false
	}
	frame.PC, _ = strconv.ParseUint(match[1], 16, 64)
	if place := inModule.FindStringSubmatch(match[2]); place != nil {
		frame.Function, frame.Module = place[1], place[2]
		frame.Offset, _ = strconv.ParseUint(place[3], 16, 64)
	} else if place := inFile.FindStringSubmatch(match[2]); place != nil {
		frame.Function, frame.File = place[1]+place[3], place[2]+place[4]
		frame.Line, _ = strconv.Atoi(place[5])
		frame.Column, _ = strconv.Atoi(place[6])
	}
	return frame, true
}
