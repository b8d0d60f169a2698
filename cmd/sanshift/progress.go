package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress draws a bar on a terminal, and elsewhere prints a line every few seconds.
func progress(what string) func(done, total int) {
	var mutex sync.Mutex
	var bar *progressbar.ProgressBar
	printed := time.Now()
	return func(done, total int) {
		mutex.Lock()
		defer mutex.Unlock()
		if !term.IsTerminal(int(os.Stderr.Fd())) {
			if time.Since(printed) > 5*time.Second || done == total {
				fmt.Fprintf(os.Stderr, "%s: %d/%d\n", what, done, total)
				printed = time.Now()
			}
			return
		}
		if bar == nil {
			bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(what),
				progressbar.OptionShowCount(), progressbar.OptionClearOnFinish())
		}
		_ = bar.Add(1) // it fails only past the total
	}
}

// statusLine rewrites one line of a terminal. Elsewhere it prints one now and then.
type statusLine struct {
	mutex    sync.Mutex
	terminal bool
	printed  time.Time
}

func newStatusLine() *statusLine {
	return &statusLine{terminal: term.IsTerminal(int(os.Stderr.Fd())), printed: time.Now()}
}

func (s *statusLine) clear() {
	if s.terminal {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

func (s *statusLine) tell(line string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.clear()
	fmt.Fprintln(os.Stderr, line)
}

func (s *statusLine) show(line string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil {
		s.clear()
		if width > 1 {
			line = line[:min(len(line), width-1)]
		}
		fmt.Fprint(os.Stderr, line)
	} else if time.Since(s.printed) > 10*time.Second {
		fmt.Fprintln(os.Stderr, line)
		s.printed = time.Now()
	}
}
