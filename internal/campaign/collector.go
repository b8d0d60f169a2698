package campaign

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

const (
	// So many files are kept of a bug. A hang's are few, since each costs its time whenever the campaign resumes.
	maxCrashesOfBug = 50
	maxStallsOfBug  = 5
	// lastStalls is how long the end of a campaign waits for hangs to be triaged.
	lastStalls = 30 * time.Second
)

// peers are the other workers of a shared campaign. No call waits for the network.
type peers interface {
	OfferBugs(...bugs.SharedBug)
	OfferUnrepeated(input []byte)
	TakeBugs() []bugs.SharedBug
}

// collector has each of the campaign's artifacts triaged once.
type collector struct {
	folder     workdir.Campaign
	triage     *triage.Triage
	tell, warn func(string)
	// peers may be nil. offered has the names of the crashes without a bug that they have had.
	peers   peers
	offered map[string]bool

	began time.Time
	// triaged has the path of each artifact so far. Their folders are renamed, so the key is the file's name, size and time.
	triaged map[corpus.File]string
	// fruitless counts, by their folders, those that have shown no bug.
	fruitless map[string]int
	// met has the bugs that have been met since takeMet, by their ids.
	met         map[string]time.Time
	isListStale bool
}

func newCollector(folder workdir.Campaign, t *triage.Triage, tell, warn func(string)) *collector {
	return &collector{
		folder: folder, triage: t, tell: tell, warn: warn, began: time.Now(), isListStale: true,
		offered: map[string]bool{}, triaged: map[corpus.File]string{}, fruitless: map[string]int{}, met: map[string]time.Time{},
	}
}

// takeEarlier comes before the fuzzing, and finds out which of the earlier bugs this build has.
func (c *collector) takeEarlier(ctx context.Context) error {
	if _, err := c.take(ctx, 0, 0); err != nil {
		return err
	}
	return c.triage.Recheck(ctx)
}

// takeSome is what a running campaign does each second. Crashes come first, so that a kill loses few.
func (c *collector) takeSome(ctx context.Context) error {
	if _, err := c.take(ctx, time.Second/4, time.Second/4); err != nil {
		return err
	}
	if err := c.adopt(ctx); err != nil {
		return err
	}
	shrunk, err := c.triage.MinimiseFor(ctx, time.Second/2)
	if err != nil || (!c.isListStale && !shrunk) {
		return err
	}
	c.isListStale = false
	c.offer()
	return c.triage.WriteLists()
}

// takeRest follows the fuzzing.
func (c *collector) takeRest(ctx context.Context) error {
	left, err := c.take(ctx, 0, lastStalls)
	if left > 0 {
		c.tell(fmt.Sprintf("hangs and inputs out of memory that are not triaged yet: %d; resume the campaign, or run `sanshift triage`", left))
	}
	if err != nil {
		return err
	}
	return errors.Join(c.adopt(ctx), c.triage.Minimise(ctx))
}

// take triages the artifacts that are new, and have stood for so long that the fuzzer is done writing them.
// It begins on hangs only for so long, and counts those that it leaves.
func (c *collector) take(ctx context.Context, age, forStalls time.Duration) (left int, err error) {
	var stallsBegan time.Time
	for _, a := range c.folder.Artifacts() {
		if c.hasHad(a) || mayBeGrowing(a, age) {
			continue
		}
		if a.Kind() != workdir.Crash {
			if stallsBegan.IsZero() {
				stallsBegan = time.Now()
			}
			if time.Since(stallsBegan) >= forStalls || ctx.Err() != nil {
				left++
				continue
			}
		}
		found, err := c.triage.Add(a.File, a.Kind())
		if errors.Is(err, os.ErrNotExist) { // an instance that resumes has just had it moved
			continue
		} else if err != nil {
			return left, err
		}
		c.note(found)
		if a.Kind() != workdir.Crash && c.isNew(a) && !slices.ContainsFunc(found, (*triage.Listed).IsStall) {
			c.folder.StopAbandoning() // an abandoned input may have left a lock held, or memory in use
		}
		if !c.isSurplus(a, found) || !c.triage.Discard(a, found) {
			c.triaged[identityOf(a)] = a.Path
		}
	}
	return left, nil
}

// mayBeGrowing must not hold for libFuzzer's files. It saves a frequent crash again and again, so that file is always young.
func mayBeGrowing(a workdir.Artifact, age time.Duration) bool {
	return a.IsWrittenInPlace() && time.Since(time.Unix(0, a.Modified)).Abs() < age
}

func identityOf(a workdir.Artifact) corpus.File {
	return corpus.File{Path: filepath.Base(a.Path), Size: a.Size, Modified: a.Modified}
}

// hasHad also follows an artifact to where it lies now.
func (c *collector) hasHad(a workdir.Artifact) bool {
	path, has := c.triaged[identityOf(a)]
	if has && path != a.Path {
		c.triage.Moved(path, a.Path)
		c.triaged[identityOf(a)], c.isListStale = a.Path, true
	}
	return has
}

func (c *collector) isNew(a workdir.Artifact) bool { return a.Modified > c.began.UnixNano() }

// isSurplus spares what earlier runs have kept.
func (c *collector) isSurplus(a workdir.Artifact, found []*triage.Listed) bool {
	hasRoom := func(b *triage.Listed) bool {
		return len(b.Crashes) <= maxStallsOfBug || (!b.IsStall() && len(b.Crashes) <= maxCrashesOfBug)
	}
	if len(found) > 0 {
		return c.isNew(a) && !slices.ContainsFunc(found, hasRoom)
	}
	folder := filepath.Dir(a.Path)
	c.fruitless[folder]++
	if !c.isNew(a) || c.fruitless[folder] <= saved.MaxInputs || a.IsBoundedByBundle() {
		return false
	}
	c.warn(fmt.Sprintf("%s holds %d inputs that show no bug when they run again, and takes no more of those: look into them, and move them away", folder, saved.MaxInputs))
	return true
}

// note hears of the bugs of each input that has been triaged. What is new is offered to the other workers at once.
func (c *collector) note(found []*triage.Listed) {
	c.isListStale = true
	for _, b := range found {
		c.met[b.ID] = b.LastSeen
		if len(b.Crashes) == 1 && !c.triage.IsKnown(b) {
			c.tell("found " + b.String())
		}
	}
	if c.peers != nil {
		c.peers.OfferBugs(c.triage.TakeChanges()...)
	}
}

func (c *collector) takeMet() (met map[string]time.Time) {
	met, c.met = c.met, map[string]time.Time{}
	return met
}

// offer gives the other workers all that they have not had.
func (c *collector) offer() {
	if c.peers == nil {
		return
	}
	c.peers.OfferBugs(c.triage.TakeChanges()...)
	for _, path := range c.triage.List().Unrepeated {
		if name := filepath.Base(path); !c.offered[name] {
			if input, err := os.ReadFile(path); err == nil { // a sequence is a folder
				c.offered[name] = true
				c.peers.OfferUnrepeated(input)
			}
		}
	}
}

// adopt tries the other workers' bugs on this build.
func (c *collector) adopt(ctx context.Context) error {
	if c.peers == nil {
		return nil
	}
	for _, f := range c.peers.TakeBugs() {
		if ctx.Err() != nil {
			return nil //nolint:nilerr // they stay in the shared campaign
		}
		c.isListStale = true
		b, err := c.triage.Adopt(f)
		if err != nil {
			return err
		}
		if b != nil && !c.triage.IsKnown(b) {
			c.tell("another worker has found " + b.String())
		}
	}
	return nil
}
