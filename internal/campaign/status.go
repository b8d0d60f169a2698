package campaign

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/share/tally"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// tallyEvery is how often `sanshift status` is told of a campaign on this machine.
const tallyEvery = 3 * time.Second

// progress covers this run, and not those that it resumes.
type progress struct {
	executions int
	// remark ends the line of status.
	remark string
}

// countOf is where an instance's bundle keeps its count of executions. The fuzzers give their own only now and then.
func (c *campaign) countOf(name string) string {
	path, _ := filepath.Abs(filepath.Join(c.Output, "."+name+".executions"))
	return path
}

func (c *campaign) readCount(name string) (count int, remark string) {
	text, _ := os.ReadFile(c.countOf(name)) // there is none at first
	lines := strings.Split(string(text), "\n")
	if count, _ = strconv.Atoi(lines[0]); len(lines) > 2 {
		remark = lines[1]
	}
	return count, remark
}

func (c *campaign) removeCounts() {
	for _, name := range c.names() {
		_ = os.Remove(c.countOf(name)) // an instance may not have got as far
	}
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
		count += filesIn(filepath.Join(home, saved.HangsName), "")
	}
	return count
}

func (c *campaign) queueFolder() string { return filepath.Join(c.fuzzer.homes()[0], "queue") }

// beginTally goes on from that of earlier runs.
func (c *campaign) beginTally() {
	if text, err := os.ReadFile(filepath.Join(c.Output, saved.TallyName)); err == nil {
		if err := c.tally.Take(text); err != nil {
			c.Warn(fmt.Sprintf("%s in %s is damaged (%v), so the plots of `sanshift status` begin anew", saved.TallyName, c.Output, err))
		}
	}
	host, _ := os.Hostname() // the folder tells workers apart too
	output, _ := filepath.Abs(c.Output)
	c.beat = tally.Beat{
		Run: rand.Text()[:16], Worker: cmp.Or(c.Name, host+":"+filepath.Base(output)), Program: c.manifest.Program,
		Build: c.triage.Build.ID, Engine: string(c.Engine), Instances: c.Instances, Round: tallyEvery.Seconds(),
	}
}

// count takes the campaign's figures, and gives them as a line.
func (c *campaign) count() string {
	p, b, list := c.fuzzer.progress(), &c.beat, c.triage.List()
	b.Time, b.Seconds = time.Now(), time.Since(c.fuzzingSince).Seconds()
	b.Executions, b.Corpus = max(b.Executions, uint64(p.executions+c.earlier)), int(c.corpus.Load())
	b.Edges, b.LastPath = c.sieve.coverage()
	return fmt.Sprintf("%v  execs %d (%.0f/s)  edges %d  corpus %d  hangs %d  bugs %d (%d not known)%s", time.Since(c.fuzzingSince).Round(time.Second),
		b.Executions, float64(b.Executions)/b.Seconds, b.Edges, b.Corpus, len(list.StallFaults), len(list.Faults), list.Unknown, p.remark)
}

// sendBeat hands the last count on.
func (c *campaign) sendBeat() error {
	if c.worker != nil {
		b := c.beat
		b.Round, b.Met = c.SyncEvery.Seconds(), c.met
		c.worker.OfferBeat(b)
	}
	if clear(c.met); !c.beat.HasEnded && time.Since(c.tallied) < tallyEvery {
		return nil
	}
	c.tallied = time.Now()
	c.tally.Add(c.beat)
	return saved.Whole(filepath.Join(c.Output, saved.TallyName), tally.Entry{Tally: &c.tally}.Encode())
}

// tellOutOfMemory covers earlier runs too.
func (c *campaign) tellOutOfMemory() {
	for _, home := range c.fuzzer.homes() {
		folder := filepath.Join(home, saved.OutOfMemoryName)
		if count := filesIn(folder, ""); count > 0 {
			c.Tell(fmt.Sprintf("inputs that ran out of memory: %d, saved in %s", count, folder))
		}
	}
}
