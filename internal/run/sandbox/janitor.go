package sandbox

import (
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/run/sandbox/baseline"
)

// An overlay goes with its last process, but a private folder is on a real disk, and afl-fuzz ends us with SIGKILL.
// So this executable waits under this name, and then removes what we have left.
const janitorName = "sanshift-janitor"

type janitor struct {
	process *exec.Cmd
	// lifeline is a pipe that closes when we end. List has the paths to remove then, each ended by a zero byte.
	lifeline io.Closer
	list     *os.File
	listed   string
}

func startJanitor() (j *janitor, err error) {
	j = &janitor{process: &exec.Cmd{Path: "/proc/self/exe", Args: []string{janitorName}, Env: []string{}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true}}}
	if j.list, err = os.CreateTemp("", "sanshift-"); err != nil {
		return nil, err
	}
	j.process.Stdout = j.list
	if j.lifeline, err = j.process.StdinPipe(); errors.Join(err, os.Remove(j.list.Name())) == nil {
		err = j.process.Start()
	}
	if err != nil {
		return nil, errors.Join(err, j.list.Close())
	}
	return j, nil
}

func beJanitor() {
	signal.Ignore(unix.SIGTERM, unix.SIGHUP)
	_, _ = io.Copy(io.Discard, os.Stdin) // either way the other end has gone
	list, _ := io.ReadAll(io.NewSectionReader(os.Stdout, 0, math.MaxInt64))
	paths, _, _ := strings.Cut("\x00"+string(list), "\x00\x00")
	for path := range strings.SplitSeq(paths, "\x00") {
		if filepath.IsAbs(path) {
			_ = baseline.Remove(unix.AT_FDCWD, path) // there is nobody to tell
		}
	}
	os.Exit(0)
}

// tellJanitor lists all that the guard's boxes have on real disks.
func (g *Guard) tellJanitor() {
	if g.janitor == nil {
		return
	}
	var list strings.Builder
	for b := range g.boxes {
		if b.method != Folder {
			continue
		}
		list.WriteString(b.top + "\x00")
		for _, tree := range b.current().baselines[1:] {
			for name := range tree.Claimed() {
				list.WriteString(filepath.Join(tree.Path, name) + "\x00")
			}
		}
	}
	// An empty path ends the list, so that one write is enough.
	if text := list.String(); text != g.janitor.listed {
		_, _ = g.janitor.list.WriteAt([]byte(text+"\x00"), 0) // on a full disk, a later run sweeps the folders
		g.janitor.listed = text
	}
}

func (j *janitor) close() error {
	return errors.Join(j.lifeline.Close(), j.process.Wait(), j.list.Close())
}
