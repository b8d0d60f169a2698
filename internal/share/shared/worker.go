package shared

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/share/ledger"
	"github.com/sanshift/sanshift/internal/share/tally"
)

// Worker is one machine's part in a campaign. What it is offered stays with it until it has been published.
// Offers and TakeBugs may come at any time. Join and the methods that send need one goroutine, and Fetch may have another.
type Worker struct {
	*Ledgers
	terms    Membership
	inputs   *ledger.Reader
	follower *Follower

	// mutex guards what waits, and is never held across a request.
	mutex      sync.Mutex
	findings   bugs.SharedList
	unrepeated [][]byte
	heartbeat  *tally.Heartbeat
	met        map[string]time.Time
	arrived    bugs.SharedList
	packs      map[*ledger.Ledger]bool
}

// NewWorker makes no request.
func (c *Ledgers) NewWorker(terms Membership) *Worker {
	return &Worker{
		Ledgers: c, terms: terms, inputs: c.Inputs.Follow(), follower: c.FollowBugs(),
		findings: bugs.SharedList{}, arrived: bugs.SharedList{}, met: map[string]time.Time{}, packs: map[*ledger.Ledger]bool{},
	}
}

func (w *Worker) locked(do func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	do()
}

// OfferBugs takes any that may be news.
func (w *Worker) OfferBugs(findings ...bugs.SharedBug) {
	w.locked(func() {
		for _, f := range findings {
			w.findings.Add(f)
		}
	})
}

// OfferUnrepeated takes an input that has crashed, and belongs to no bug.
func (w *Worker) OfferUnrepeated(input []byte) {
	w.locked(func() { w.unrepeated = append(w.unrepeated, input) })
}

// OfferHeartbeat replaces the last one, but for the bugs that it has met.
func (w *Worker) OfferHeartbeat(b tally.Heartbeat) {
	w.locked(func() {
		w.heartbeat = &b
		maps.Copy(w.met, b.Met)
	})
}

// HasBugsToSend reports whether bugs or crashes wait to be published.
func (w *Worker) HasBugsToSend() (has bool) {
	w.locked(func() { has = len(w.findings)+len(w.unrepeated) > 0 })
	return has
}

// TakeBugs gives those of which others have had news.
func (w *Worker) TakeBugs() (arrived []bugs.SharedBug) {
	w.locked(func() { arrived, w.arrived = slices.Collect(maps.Values(w.arrived)), bugs.SharedList{} })
	return arrived
}

func (w *Worker) append(ctx context.Context, l *ledger.Ledger, entries [][]byte) error {
	due, err := l.Append(ctx, slices.DeleteFunc(slices.Clone(entries), func(entry []byte) bool {
		if len(entry) > ledger.MaxEntry {
			w.warn(fmt.Sprintf("an input of over %d MiB is not shared: copy it by hand", ledger.MaxEntry>>20))
		}
		return len(entry) > ledger.MaxEntry
	}))
	if due {
		w.locked(func() { w.packs[l] = true })
	}
	return w.failure(err)
}

// SendInputs publishes them.
func (w *Worker) SendInputs(ctx context.Context, inputs [][]byte) error {
	return w.append(ctx, w.Inputs, inputs)
}

// SendHeartbeat publishes the last one that was offered, if it has not been yet.
func (w *Worker) SendHeartbeat(ctx context.Context) error {
	var heartbeat *tally.Heartbeat
	var met map[string]time.Time
	w.locked(func() { heartbeat, met = w.heartbeat, maps.Clone(w.met) })
	if heartbeat == nil {
		return nil
	}
	sent, skew := *heartbeat, time.Until(w.Bucket.Now())
	sent.Time, sent.Met = sent.Time.Add(skew).UTC(), met
	if !sent.LastPath.IsZero() {
		sent.LastPath = sent.LastPath.Add(skew).UTC()
	}
	if err := w.append(ctx, w.Heartbeats, [][]byte{tally.Entry{Heartbeat: &sent}.Encode()}); err != nil {
		return err
	}
	w.locked(func() {
		maps.DeleteFunc(w.met, func(id string, at time.Time) bool { return at.Equal(met[id]) })
		if w.heartbeat == heartbeat {
			w.heartbeat = nil
		}
	})
	return nil
}

// ExchangeBugs reads the others' first, so that of a bug which many find only the news are published.
func (w *Worker) ExchangeBugs(ctx context.Context) (err error) {
	changed, err := w.follower.Update(ctx)
	var waiting bugs.SharedList
	var unrepeated [][]byte
	w.locked(func() {
		for _, id := range changed {
			w.arrived[id] = w.follower.List[id]
		}
		waiting, unrepeated = maps.Clone(w.findings), w.unrepeated
	})
	if err != nil {
		return w.failure(err)
	}
	var news [][]byte
	for _, f := range waiting {
		if _, isNews := w.follower.List.With(f); isNews {
			news = append(news, w.encode(f))
		}
	}
	if err := errors.Join(w.append(ctx, w.Bugs, news), w.append(ctx, w.Unrepeated, unrepeated)); err != nil {
		return err
	}
	for _, f := range waiting {
		w.follower.List.Add(f)
	}
	w.locked(func() {
		w.unrepeated = w.unrepeated[len(unrepeated):]
		maps.DeleteFunc(w.findings, func(_ string, f bugs.SharedBug) bool {
			_, isNews := waiting.With(f)
			return !isNews
		})
	})
	return nil
}

// encode leaves out inputs that no reader would take. In JSON they grow by a third.
func (w *Worker) encode(f bugs.SharedBug) []byte {
	if f.Bytes() > ledger.MaxEntry/2 || len(f.Inputs) > maxValues/2 {
		w.warn(fmt.Sprintf("the input of bug %s is too large to be shared, so only its report is: copy its folder by hand", f.ID))
		f.Inputs, f.IsSequence, f.IsUnrepeated = [][]byte{{}}, false, true
	}
	text, _ := json.Marshal(f) // it is made of numbers, strings and times
	return text
}

// Fetch gives the inputs that are new, this worker's own among them. An error of take's is returned as it is.
func (w *Worker) Fetch(ctx context.Context, take func(input []byte) error) (failure error) {
	err := w.inputs.Read(ctx, func(input []byte) error {
		failure = take(input)
		return failure
	})
	return cmp.Or(failure, w.failure(err))
}

// Pack takes this worker's turn at packing, if it has drawn one. If that fails, the next to draw one makes up for it.
func (w *Worker) Pack(ctx context.Context) {
	var due map[*ledger.Ledger]bool
	w.locked(func() { due, w.packs = w.packs, map[*ledger.Ledger]bool{} })
	for l := range due {
		if err := l.Pack(ctx); errors.Is(err, bucket.ErrRefused) {
			w.warn(fmt.Sprintf("old statistics pile up in %s: let the workers delete objects there", w.Bucket))
		}
	}
}
