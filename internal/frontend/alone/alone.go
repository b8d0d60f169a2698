// Package alone is the reporter: the process that a checked program starts at its first finding, since it has no parent
// to write its reports. child/alone/README.md describes the other side.
package alone

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/diagnose/explain"
	"github.com/sanshift/sanshift/internal/diagnose/leaks"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/reporter"
)

// conversation holds one request at a time, and what is to be printed for it.
type conversation struct {
	reporter          reporter.Reporter
	finding           abi.RawFinding
	questions         abi.Questions
	list              abi.LeakList
	rules             abi.LeakRules
	echo              abi.Echo
	stderr, stdout    bytes.Buffer
	tellsSuppressions bool
	refuses           uint32
}

// Serve answers on the socket that is its stdin, until the program has ended. The arguments are the program's path, its
// built-in and its given ASAN_OPTIONS, the same for LSAN_OPTIONS, and its built-in suppressions of leaks and of other bugs.
func Serve(args []string) error {
	if len(args) != 7 {
		return fmt.Errorf("only a checked program starts %s", abi.ReporterName)
	}
	c := open(args[0], args[1:3], args[3:5], args[5], args[6])
	for socket := bufio.NewReader(os.Stdin); ; {
		if err := c.receive(socket); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		c.explain()
		if err := c.reply(os.Stdin); err != nil {
			return err
		}
	}
}

// open goes on without what it cannot read, since a finding is waiting.
func open(program string, addressOptions, leakOptions []string, suppressions, addressSuppressions string) *conversation {
	c := &conversation{}
	r := &c.reporter
	*r = reporter.Reporter{
		Bundle: &bundle.Bundle{Manifest: bundle.Manifest{Program: program, Source: bundle.Source{Path: program}}},
		Stderr: &c.stderr, Stdout: &c.stdout, Rules: &c.rules, Echo: &c.echo,
		PathOf: func(*traits.Variant) string { return program },
		Warn:   func(message string) { fmt.Fprintln(&c.stderr, "sanshift: warning:", message) },
	}
	lists := slices.Concat([]string{config.LibFuzzer.ASanDefaults()}, addressOptions)
	own, _ := config.ParseASan(lists...)
	// The options that the sanitizers share may stand in either list, but each has its own suppressions.
	asan, err := config.ParseASan(slices.Concat(lists, leakOptions)...)
	if err != nil {
		asan, _ = config.ParseASan() // the defaults are valid
	}
	asan["suppressions"] = besideProgram(own["suppressions"], program)
	lsan, leakErr := config.ParseLSan(asan, leakOptions...)
	var fileErr error
	r.ASan, r.Listing, c.tellsSuppressions = asan, explain.Listing{Most: lsan.MaxLeaks, Objects: lsan.ReportObjects}, lsan.PrintSuppressions
	r.Suppressions, fileErr = reporter.ReadSuppressions(suppressions, besideProgram(lsan.Suppressions, program))
	if err := cmp.Or(err, leakErr, fileErr, r.ReadAddressSuppressions(addressSuppressions)); err != nil {
		r.Warn(err.Error())
		c.refuses = 1
	}
	return c
}

// besideProgram looks for a relative path in the program's folder too, as ASan does.
func besideProgram(path, program string) string {
	if _, err := os.Stat(path); err == nil || path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(program), path)
}

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

func (c *conversation) receive(socket io.Reader) error {
	read := func(part []byte, isSent bool) (err error) {
		if isSent {
			_, err = io.ReadFull(socket, part)
		}
		return err
	}
	if err := cmp.Or(read(bytesOf(&c.finding), true), read(bytesOf(&c.questions), true)); err != nil {
		return err
	}
	isLeak := c.finding.Bug == abi.BugLeak
	return cmp.Or(read(bytesOf(&c.list), isLeak || c.questions.Question == abi.AskProfile), read(bytesOf(&c.rules), isLeak))
}

func (c *conversation) explain() {
	r := &c.reporter
	c.echo.Summary[0], c.echo.Text[0] = 0, 0
	if c.finding.Bug == abi.BugQuestion {
		r.Answer(variants.Default, &c.questions, &c.finding, &c.list)
		c.questions.Refuses = c.refuses
		return
	}
	run := judge.Run{Pid: int(c.finding.Pid), Report: r.Explain(&c.finding, &c.list)}
	run.Variant = variants.Default
	// With new rules, the program looks for leaks again.
	if added, _ := r.Suppress(&run); !added {
		r.LogWith(r.OfRun(&run), c.finding.Listeners)
	} else if c.tellsSuppressions {
		r.TellSuppressed(&run, c.finding.Listeners)
	}
}

func (c *conversation) reply(socket io.Writer) error {
	head := abi.Reply{LeakSalt: leaks.Rules{Variant: variants.Default.Name}.Salt(), TextSize: uint32(c.stderr.Len() + c.stdout.Len())}
	if c.stdout.Len() > 0 {
		head.IsForStdout = 1
	}
	if c.finding.Listeners != 0 {
		head.EchoSize = uint32(len(c.echo.Summary) + bytes.IndexByte(c.echo.Text[:], 0) + 1)
	}
	whole := slices.Concat(bytesOf(&head), bytesOf(&c.questions))
	if c.finding.Bug == abi.BugLeak {
		whole = append(whole, bytesOf(&c.rules)...)
	}
	_, err := socket.Write(slices.Concat(whole, c.stderr.Bytes(), c.stdout.Bytes(), bytesOf(&c.echo)[:head.EchoSize]))
	c.stderr.Reset()
	c.stdout.Reset()
	return err
}
