package campaign

import (
	"bufio"
	"io"
	"math"
	"os"
	"regexp"
	"strings"
	"time"
)

var (
	colours       = regexp.MustCompile(`\x1b[\[(][0-9;?]*[a-zA-Z]|\x0f`)
	bundleWarning = regexp.MustCompile(`sanshift: warning: (.*)`)
	failure       = regexp.MustCompile(`sanshift: ([^w].*)|(?:(?:PROGRAM ABORT|SYSTEM ERROR) :|^ERROR:|^ParseDictionaryFile:) (.*)`)
)

// logReader reads an instance's log as it grows.
type logReader struct {
	lines   *bufio.Reader
	partial string
	warn    func(message string)
	read    func(line string)
	// cause is that of the first failure.
	cause string
}

func (r *logReader) readNew() {
	for {
		text, err := r.lines.ReadString('\n')
		if r.partial += text; err != nil {
			return
		}
		line := colours.ReplaceAllString(r.partial, "")
		r.partial = ""
		r.read(line)
		if found := bundleWarning.FindStringSubmatch(line); found != nil {
			r.warn(found[1])
		} else if found := failure.FindStringSubmatch(line); found != nil && r.cause == "" {
			r.cause = strings.TrimSpace(found[1] + found[2])
		}
	}
}

// followLog passes the bundle's warnings on as they come. Stopping gives the cause of a failure, if the log has one.
func (c *campaign) followLog(log *os.File, read func(line string)) (stop func() (cause string)) {
	r := logReader{lines: bufio.NewReader(io.NewSectionReader(log, 0, math.MaxInt64)), warn: c.Warn, read: read}
	ended, cause := make(chan struct{}), make(chan string)
	go func() {
		for {
			select {
			case <-time.After(time.Second / 4):
				r.readNew()
			case <-ended:
				r.readNew()
				cause <- r.cause
				return
			}
		}
	}()
	return func() string {
		close(ended)
		return <-cause
	}
}
