package runner

import (
	"os"
	"syscall"
	"time"

	"github.com/sanshift/sanshift/internal/abi"
)

// WatchReading tells whether the runs that follow read their input. They must be forks, since a
// rewinding worker serves the file from memory. Reading or mapping a file moves its access time.
// If there is no way to know, as on a file system that keeps none, they count as reading.
func (p *Pool) WatchReading() (mayHaveRead func() bool) {
	path := p.InputPath
	if p.Delivery == abi.DeliveryStdin {
		path = descriptorPath(int(p.stdin.Fd()))
	}
	long := time.Unix(1, 0)
	forget := func() bool { return os.Chtimes(path, long, time.Time{}) == nil }
	untouched := func() bool {
		info, err := os.Stat(path)
		return err == nil && info.Sys().(*syscall.Stat_t).Atim.Sec == long.Unix()
	}
	works := os.WriteFile(path, []byte{0}, 0o600) == nil && forget()
	_, err := os.ReadFile(path)
	works = works && err == nil && !untouched() && forget()
	return func() bool { return !works || !untouched() || p.block.Run.InputFromMemory != 0 }
}
