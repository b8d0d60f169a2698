package afl

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/runner"
)

// The least time that a run gets before the fuzzer's clock starts. Under an emulator it covers the fork of a new worker.
const (
	nativePatience   = time.Millisecond
	emulatedPatience = 25 * time.Millisecond
)

// clock is the fuzzer's timeout, which starts when the fuzzer reads a pid.
type clock struct {
	sentinel      sentinel
	leastPatience time.Duration
	usual         func() time.Duration
	// announced is set from when the fuzzer has been told a pid until it is told the status.
	announced bool
	gone      bool
}

// patience is how long a run may take before the clock starts. A usual input thus keeps the time for its second runs.
func (c *clock) patience() time.Duration { return max(c.leastPatience, 3*c.usual()) }

func (c *clock) Expired(running time.Duration) bool {
	return (c.announced || running > c.patience()) && c.runOut()
}

func (c *clock) Pause() time.Duration {
	if c.announced {
		return time.Millisecond
	}
	return runner.Tick
}

// runOut starts the clock, and reports whether it has run out. The fuzzer kills
// the pid that it is told, so that must never be a template's.
func (c *clock) runOut() bool {
	if !c.announced {
		c.announced = true
		if c.sentinel.ensure() != nil || writeWords(uint32(c.sentinel.pid)) != nil {
			c.gone = true
		}
		c.sentinel.exposed = true
	}
	// While we owe a status, the fuzzer's pipe can only become readable by closing.
	c.gone = c.gone || pipes{}.AsksWithin(0)
	return c.gone || c.sentinel.killed()
}

// renewSentinel drops one that the fuzzer may have killed just as we answered.
func (c *clock) renewSentinel(timedOut bool) {
	if timedOut && c.sentinel.exposed {
		c.sentinel.stop()
	}
}

// answer gives the status, and with it the pid if the clock has not started.
func (c *clock) answer(status unix.WaitStatus) error {
	if c.announced {
		c.announced = false
		return writeWords(uint32(status))
	}
	if err := c.sentinel.ensure(); err != nil {
		return err
	}
	return writeWords(uint32(c.sentinel.pid), uint32(status))
}
