package corpus

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ErrInUse means that a campaign is running in a folder.
var ErrInUse = errors.New("is in use by another campaign")

// TryLock takes the lock that a campaign holds on its folder, and afl-fuzz on its own. Closing the file gives it up.
func TryLock(folder string) (*os.File, error) {
	file, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errors.Join(fmt.Errorf("%s %w", folder, ErrInUse), file.Close())
	}
	return file, nil
}
