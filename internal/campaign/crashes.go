package campaign

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sanshift/sanshift/internal/bugs/triage"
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

// takeCrashes triages those that are new, and have stood for so long that afl-fuzz is done writing them.
// It begins on hangs only for so long, and counts those that it leaves.
func (c *campaign) takeCrashes(ctx context.Context, age, forStalls time.Duration) (left int, err error) {
	var stallsBegan time.Time
	for _, crash := range triage.CampaignCrashes(corpus.Instances(c.Output)) {
		identity := corpus.File{Path: filepath.Base(crash.Path), Size: crash.Size, Modified: crash.Modified}
		if path := c.triaged[identity]; path != "" {
			c.triaged[identity] = crash.Path
			c.triage.Moved(path, crash.Path)
			c.isListStale = c.isListStale || path != crash.Path
			continue
		}
		if time.Since(time.Unix(0, crash.Modified)).Abs() < age {
			continue
		}
		if triage.IsStall(crash) {
			if stallsBegan.IsZero() {
				stallsBegan = time.Now()
			}
			if time.Since(stallsBegan) >= forStalls || ctx.Err() != nil {
				left++
				continue
			}
		}
		found, err := c.triage.Add(ctx, crash)
		if errors.Is(err, os.ErrNotExist) { // a resuming afl-fuzz has just moved it
			continue
		} else if err != nil {
			return left, err
		}
		if c.note(found); c.isSurplus(crash, found) {
			c.triage.Discard(crash.Path, found)
		} else {
			c.triaged[identity] = crash.Path
		}
	}
	return left, nil
}

// isSurplus spares what earlier runs have kept.
func (c *campaign) isSurplus(crash corpus.File, found []*triage.Bug) bool {
	hasRoom := func(b *triage.Bug) bool {
		return len(b.Crashes) <= maxStallsOfBug || (!b.IsStall() && len(b.Crashes) <= maxCrashesOfBug)
	}
	isNew := crash.Modified > c.began.UnixNano()
	if len(found) > 0 {
		return isNew && !slices.ContainsFunc(found, hasRoom)
	}
	folder := filepath.Dir(crash.Path)
	// The bundle bounds that folder itself, and tells its crashes apart.
	if c.fruitless[folder]++; !isNew || c.fruitless[folder] <= saved.MaxInputs || filepath.Base(folder) == saved.UnrepeatedName {
		return false
	}
	c.Warn(fmt.Sprintf("%s holds %d inputs that show no bug when they run again, and takes no more of those: look into them, and move them away", folder, saved.MaxInputs))
	return true
}

// note hears of the bugs of each input that has been triaged. What is new is offered to the other workers at once.
func (c *campaign) note(found []*triage.Bug) {
	c.isListStale = true
	for _, b := range found {
		if c.met[b.ID] = b.LastSeen; len(b.Crashes) == 1 && !c.triage.IsKnown(b) {
			c.Tell("found " + b.String())
		}
	}
	c.offerBugs()
}

// triageSome is what a running campaign does each second. Crashes come first, so that a kill loses few.
func (c *campaign) triageSome(ctx context.Context) error {
	if _, err := c.takeCrashes(ctx, time.Second/4, time.Second/4); err != nil {
		return err
	}
	if err := c.adoptBugs(ctx); err != nil {
		return err
	}
	shrunk, err := c.triage.MinimiseOne(ctx)
	if c.isListStale = c.isListStale || shrunk; err != nil || !c.isListStale {
		return err
	}
	c.isListStale = false
	c.offerBugs()
	c.offerUnrepeated()
	return c.triage.WriteLists()
}

// triageRest follows the fuzzing.
func (c *campaign) triageRest(ctx context.Context) error {
	left, err := c.takeCrashes(ctx, 0, lastStalls)
	if left > 0 {
		c.Tell(fmt.Sprintf("hangs and inputs out of memory that are not triaged yet: %d; resume the campaign, or run `sanshift triage`", left))
	}
	if err != nil {
		return err
	}
	return errors.Join(c.adoptBugs(ctx), c.triage.Minimise(ctx))
}
