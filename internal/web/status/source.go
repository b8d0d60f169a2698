package status

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/share/shared"
	"github.com/sanshift/sanshift/internal/share/tally"
	"github.com/sanshift/sanshift/internal/workdir"
)

// Follower gives a campaign's present status. After its first call it reads only what is new. It is not safe for concurrent use.
type Follower func(context.Context) (Status, error)

// Open takes the address of a shared campaign, or an output folder. It writes to neither.
func Open(ctx context.Context, address string, warn func(message string)) (Follower, error) {
	if !bucket.IsShared(address) {
		return func(context.Context) (Status, error) { return ofFolder(address) }, nil
	}
	c, err := shared.Visit(ctx, address, warn)
	if err != nil {
		return nil, err
	}
	follower, heartbeats, sum := c.FollowBugs(), c.Heartbeats.Follow(), &tally.Tally{}
	return func(ctx context.Context) (Status, error) {
		_, err := follower.Update(ctx)
		if err == nil {
			err = c.UpdateTally(ctx, heartbeats, sum)
		}
		if err != nil {
			return Status{}, fmt.Errorf("%s cannot be read: %w", c.Bucket, err)
		}
		var records []bugs.Bug
		for _, f := range follower.List {
			records = append(records, f.Bug)
		}
		now := c.Bucket.Now()
		return summarise(sum, records, func(r *bugs.Bug) bool { return now.Sub(r.FirstSeen) < bugs.NewFor }, now), nil
	}, nil
}

func ofFolder(folder string) (Status, error) {
	var sum tally.Tally
	campaign := workdir.Campaign(folder)
	homes := campaign.Homes()
	text, err := os.ReadFile(campaign.Status())
	switch {
	case err == nil:
		err = sum.Take(text)
	case len(homes) == 0:
		return Status{}, fmt.Errorf("there is no campaign in %s: give the -o or the --sync of a `sanshift fuzz`", folder)
	default:
		err = nil
		for _, home := range homes {
			addAFL(&sum, home)
		}
	}
	list, listErr := triage.ReadList(campaign.List())
	if err := errors.Join(err, listErr); err != nil {
		return Status{}, fmt.Errorf("%w: resume the campaign, which writes it again", err)
	}
	var records []bugs.Bug
	isNew := map[string]bool{}
	for _, b := range list.All() {
		records, isNew[b.ID] = append(records, b.Bug), b.State == bugs.New
	}
	return summarise(&sum, records, func(r *bugs.Bug) bool { return isNew[r.ID] }, time.Now()), nil
}

// addAFL takes what an afl-fuzz has written, in a folder that has no tally, as when it was started by hand.
func addAFL(sum *tally.Tally, home workdir.Home) {
	stats := home.Stats()
	if len(stats) == 0 {
		return
	}
	number := func(key string) int {
		n, _ := strconv.Atoi(stats[key]) // releases differ in what they write
		return n
	}
	b := tally.Heartbeat{
		Run: string(home), Worker: strings.ToValidUTF8(filepath.Base(string(home)), "?"), Program: filepath.Base(stats["afl_banner"]), Build: "unknown", Engine: "afl", Instances: 1,
		Time: time.Unix(int64(number("last_update")), 0), Round: time.Minute.Seconds(), Edges: number("edges_found"), Corpus: number("corpus_count"),
	}
	if found := number("last_find"); found > 0 {
		b.LastPath = time.Unix(int64(found), 0)
	}
	sum.Add(b)
	b.Seconds, b.Executions = float64(max(number("run_time"), 1)), uint64(number("execs_done"))
	sum.Add(b)
}
