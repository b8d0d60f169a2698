package fuzzers

import (
	"bufio"
	"errors"
	"os"
	"regexp"
	"strings"
	"time"
)

// A log that has reached maxLog becomes the older one, in the place of the one before.
const maxLog = 4 << 20

var (
	colours       = regexp.MustCompile(`\x1b[\[(][0-9;?]*[a-zA-Z]|\x0f`)
	bundleWarning = regexp.MustCompile(`sanshift: warning: (.*)`)
	failure       = regexp.MustCompile(`sanshift: ([^w].*)|(?:(?:PROGRAM ABORT|SYSTEM ERROR) :|^ERROR:|^ParseDictionaryFile:) (.*)`)
)

// instanceLog takes what an instance prints.
type instanceLog struct {
	file  *os.File
	older string
	size  int
	warn  func(message string)
	read  func(line string)
	// cause is that of the first failure.
	cause string
}

// createLog keeps a log private, since libFuzzer prints inputs.
func createLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

func (l *instanceLog) take(text []byte) {
	var err error
	if path := l.file.Name(); l.size+len(text) > maxLog {
		var next *os.File
		if err = os.Rename(path, l.older); err == nil {
			next, err = createLog(path)
		}
		if err == nil {
			err, l.file, l.size = l.file.Close(), next, 0
		}
	}
	if err == nil {
		_, err = l.file.Write(text)
		l.size += len(text)
	}
	if err != nil {
		l.warn(err.Error() + ": check the space that is left there")
	}
	line := colours.ReplaceAllString(string(text), "")
	l.read(line)
	if found := bundleWarning.FindStringSubmatch(line); found != nil {
		l.warn(found[1])
	} else if found := failure.FindStringSubmatch(line); found != nil && l.cause == "" {
		l.cause = strings.TrimSpace(found[1] + found[2])
	}
}

// openLog begins a log anew, and passes the bundle's warnings on as they come. Stopping gives the cause of a failure, if the log has one.
func openLog(path, older string, warn, read func(string)) (to *os.File, stop func() (cause string), err error) {
	l := instanceLog{older: older, warn: warn, read: read}
	if l.file, err = createLog(path); err != nil {
		return nil, nil, err
	}
	from, to, err := os.Pipe()
	if err != nil {
		return nil, nil, errors.Join(err, l.file.Close())
	}
	cause := make(chan string)
	go func() {
		lines := bufio.NewReaderSize(from, 1<<16)
		for err := error(nil); err == nil || errors.Is(err, bufio.ErrBufferFull); {
			var text []byte
			text, err = lines.ReadSlice('\n')
			l.take(text)
		}
		_, _ = from.Close(), l.file.Close() // each write has been checked
		cause <- l.cause
	}()
	return to, func() string {
		_, _ = to.Close(), from.SetReadDeadline(time.Now().Add(2*time.Second)) // a process that it has left may hold the pipe
		return <-cause
	}, nil
}
