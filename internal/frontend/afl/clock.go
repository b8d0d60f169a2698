package afl

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/run/runner"
)

// The least time that a run gets before the fuzzer's clock starts. Under an emulator it covers the fork of a new child.
const (
	nativePatience   = time.Millisecond
	emulatedPatience = 25 * time.Millisecond
)

// fuzzerClock is the fuzzer's timeout, which starts when the fuzzer reads a pid, or asks by the futex.
type fuzzerClock struct {
	*requests
	decoy         decoy
	leastPatience time.Duration
	usual         func() time.Duration
	// announced is set from when the fuzzer has been told a pid until it is told a status.
	announced bool
	// stopped says that we, and not the fuzzer, have ended the futex.
	stopped bool
	gone    bool
}

// patience is how long a run may take before we start the fuzzer's clock. An input of usual length is thus answered before the
// fuzzer's clock has started, however many second runs it needs.
func (c *fuzzerClock) patience() time.Duration { return max(c.leastPatience, 3*c.usual()) }

func (c *fuzzerClock) Expired(running time.Duration) bool {
	// With a futex the clock may have been running while a template started.
	return ((c.announced && c.futex == nil) || running > c.patience()) && c.runOut()
}

func (c *fuzzerClock) Pause() time.Duration {
	if c.announced {
		return time.Millisecond
	}
	return runner.Tick
}

// Stop can do nothing once a fuzzer without a futex has read the pid.
func (c *fuzzerClock) Stop() {
	if c.futex != nil && c.announced && c.futex.set(abi.AFLFutexEnded) {
		c.stopped = true
		c.futex.wake()
	}
}

// runOut starts the clock, and reports whether it has run out. The fuzzer kills
// the pid that it is told, so that must never be a template's.
func (c *fuzzerClock) runOut() bool {
	if !c.announced {
		c.announced = true
		if c.ensureDecoy() != nil || writeWords(uint32(c.decoy.pid)) != nil {
			c.gone = true
		}
		c.decoy.exposed = true
	}
	c.gone = c.gone || c.hungUp()
	return c.gone || c.timedOut()
}

func (c *fuzzerClock) timedOut() bool {
	if c.futex != nil {
		return c.announced && !c.stopped && c.futex.ended()
	}
	return c.announced && c.decoy.killed()
}

// ensureDecoy keeps the first for a fuzzer with a futex, which holds on to a pid for many
// inputs. Its death then tells nothing, and unreaped it keeps that pid from going to another process.
func (c *fuzzerClock) ensureDecoy() error {
	if c.futex != nil && c.decoy.pid != 0 {
		return nil
	}
	return c.decoy.ensure()
}

// renewDecoy drops one that the fuzzer may have killed just as we answered.
func (c *fuzzerClock) renewDecoy(timedOut bool) {
	if timedOut && c.decoy.exposed && c.futex == nil {
		c.decoy.stop()
	}
}

// answer gives the status, and with it the pid if the clock has not started.
func (c *fuzzerClock) answer(status unix.WaitStatus) error {
	if c.futex != nil {
		c.Stop()
		c.futex.active.Store(false)
		c.futex.set(abi.AFLFutexEnded)
	}
	if c.announced {
		c.announced, c.stopped = false, false
		return writeWords(uint32(status))
	}
	if err := c.ensureDecoy(); err != nil {
		return err
	}
	return writeWords(uint32(c.decoy.pid), uint32(status))
}

// answerByFutex answers an ordinary run by the futex, and so has the next request come by it. If the futex has ended, it gives the status.
func (c *fuzzerClock) answerByFutex(status unix.WaitStatus) error {
	if !c.futex.set(abi.AFLFutexDone) {
		return c.answer(status)
	}
	c.futex.active.Store(true)
	if c.announced {
		c.futex.wake()
		return nil
	}
	c.announced = true
	return writeWords(uint32(c.decoy.pid))
}
