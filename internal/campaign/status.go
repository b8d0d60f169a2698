package campaign

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/saved"
)

const hangsName = "hangs"

// progress covers this run, and not those that it resumes.
type progress struct {
	executions int
	hasNewPath bool
	// remark ends the line of status.
	remark string
}

func filesIn(folder, inName string) (count int) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !entry.IsDir() && strings.Contains(entry.Name(), inName) {
			count++
		}
	}
	return count
}

func (c *campaign) hangs() (count int) {
	for _, home := range c.fuzzer.homes() {
		count += filesIn(filepath.Join(home, hangsName), "")
	}
	return count
}

func (c *campaign) queueFolder() string { return filepath.Join(c.fuzzer.homes()[0], "queue") }

func (c *campaign) status(elapsed time.Duration) string {
	p := c.fuzzer.progress()
	p.executions += c.earlier
	return fmt.Sprintf("%v  execs %d (%.0f/s)  corpus %d  hangs %d  bugs %d (%d not known)%s", elapsed.Round(time.Second), p.executions,
		float64(p.executions)/elapsed.Seconds(), filesIn(c.queueFolder(), ""), c.hangs(), len(c.triage.Bugs), c.triage.Unknown(), p.remark)
}

// tellOutOfMemory covers earlier runs too, since those inputs are in no list of bugs.
func (c *campaign) tellOutOfMemory() {
	for _, home := range c.fuzzer.homes() {
		folder := filepath.Join(home, saved.OutOfMemoryName)
		if count := filesIn(folder, ""); count > 0 {
			c.Tell(fmt.Sprintf("inputs that ran out of memory: %d, saved in %s", count, folder))
		}
	}
}
