package workdir

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// ErrInUse means that another command has a folder.
var ErrInUse = errors.New("is in use by another command")

// Lock holds folders against other commands, and against afl-fuzz, which locks its home in the same way.
type Lock []*os.File

// Release may be called again.
func (l Lock) Release() {
	for _, folder := range l {
		_ = folder.Close() // it was only read
	}
}

// take tries again for so long.
func (l *Lock) take(folder string, patience time.Duration) error {
	file, err := os.Open(folder)
	if err != nil {
		return err
	}
	*l = append(*l, file)
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		// A file system without locks gives another error, and has to do without.
		if !errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s %w", folder, ErrInUse)
		}
	}
}

// orphanEnds is how long the afl-fuzz of a campaign that has just been killed gets to end.
const orphanEnds = 3 * time.Second

// LockHomes keeps out the campaigns of the homes, and all their instances.
func LockHomes(homes []Home) (lock Lock, err error) {
	var campaigns []Campaign
	for _, home := range homes {
		campaigns = append(campaigns, home.Campaign())
	}
	slices.Sort(campaigns)
	for _, c := range slices.Compact(campaigns) {
		if err == nil {
			err = lock.take(string(c), 0)
		}
		if err == nil {
			err = lock.takeHomes(c)
		}
	}
	if err != nil {
		lock.Release()
		return nil, err
	}
	return lock, nil
}

func (l *Lock) takeHomes(c Campaign) error {
	for _, home := range c.Homes() {
		if home == Home(c) {
			continue // it is locked as the campaign
		}
		if err := l.take(string(home), orphanEnds); err != nil {
			return err
		}
	}
	return nil
}
