package campaign

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/saved"
	"github.com/sanshift/sanshift/internal/triage"
)

// countOf is where an instance's bundle keeps its count of executions. afl-fuzz writes its own only every minute.
func (c *campaign) countOf(name string) string {
	path, _ := filepath.Abs(filepath.Join(c.Output, "."+name+".executions"))
	return path
}

// saved counts the files in one of an instance's folders.
func (c *campaign) saved(name, folder, inName string) (count int) {
	entries, _ := os.ReadDir(filepath.Join(c.Output, name, folder))
	for _, entry := range entries {
		if strings.Contains(entry.Name(), inName) {
			count++
		}
	}
	return count
}

// status covers this run, and not those that it resumes.
func (c *campaign) status(elapsed time.Duration) string {
	executions, hangs, rewinding := 0, 0, ""
	for _, name := range c.names() {
		text, _ := os.ReadFile(c.countOf(name))
		lines := strings.Split(string(text), "\n")
		count, _ := strconv.Atoi(lines[0]) // there is none at first
		if name == mainInstance && len(lines) > 2 && count > 0 {
			rewinding = "  " + triage.Printable(lines[1])
		}
		executions, hangs = executions+count, hangs+c.saved(name, "hangs", "id")
	}
	return fmt.Sprintf("%v  execs %d (%.0f/s)  corpus %d  hangs %d  bugs %d (%d not known)%s", elapsed.Round(time.Second),
		executions, float64(executions)/elapsed.Seconds(), c.saved(mainInstance, "queue", "id"), hangs, len(c.triage.Bugs), c.triage.Unknown(), rewinding)
}

// tellOutOfMemory covers earlier runs too, since those inputs are in no list of bugs.
func (c *campaign) tellOutOfMemory() {
	for _, name := range c.names() {
		if count := c.saved(name, saved.OutOfMemoryName, ","); count > 0 {
			c.Tell(fmt.Sprintf("inputs that ran out of memory: %d, saved in %s", count, filepath.Join(c.Output, name, saved.OutOfMemoryName)))
		}
	}
}
