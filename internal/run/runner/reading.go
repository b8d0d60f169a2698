package runner

import (
	"cmp"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
)

// WatchReading tells whether the runs that follow read their input. They must be forks, since a rewinding child serves the file from memory.
func (p *Pool) WatchReading() (hasRead func() bool) {
	p.wasRead = new(bool)
	return func() bool { return p.block.Run.InputFromMemory != 0 || *p.wasRead }
}

// watchReading watches the input file, as a template has it, for one run.
func (p *Pool) watchReading(t *template) (end func()) {
	path := cmp.Or(t.box.InputPath(), p.wiring.InputPath)
	if p.wiring.Delivery == abi.DeliveryStdin {
		path = descriptorPath(int(p.stdin.Fd()))
	}
	isTouched, stop := watchAccessTime(path), func() {}
	if isTouched == nil {
		isTouched, stop = watchOpening(path)
	}
	return func() {
		*p.wasRead = *p.wasRead || (!p.wasStale && isTouched())
		stop()
	}
}

// watchAccessTime sees a file being read or mapped. It is nil on a file system that keeps no such time.
func watchAccessTime(path string) (isTouched func() bool) {
	long := time.Unix(1, 0)
	forget := func() bool { return os.Chtimes(path, long, time.Time{}) == nil }
	isTouched = func() bool {
		info, err := os.Stat(path)
		return err != nil || info.Sys().(*syscall.Stat_t).Atim.Sec != long.Unix()
	}
	if os.WriteFile(path, []byte{0}, 0o600) != nil || !forget() {
		return nil
	}
	if _, err := os.ReadFile(path); err != nil || !isTouched() || !forget() {
		return nil
	}
	return isTouched
}

// watchOpening cannot see a mapping, and so counts any opening for reading. If it cannot watch at all, the file counts as read.
func watchOpening(path string) (isTouched func() bool, stop func()) {
	events, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return func() bool { return true }, func() {}
	}
	_, err = unix.InotifyAddWatch(events, path, unix.IN_ACCESS|unix.IN_CLOSE_NOWRITE)
	isTouched = func() bool {
		waiting, countErr := unix.IoctlGetInt(events, unix.TIOCINQ)
		return err != nil || countErr != nil || waiting > 0
	}
	return isTouched, func() { _ = unix.Close(events) }
}
