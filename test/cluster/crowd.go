package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"log"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/share/shared"
	"github.com/sanshift/sanshift/internal/share/tally"
	"github.com/sanshift/sanshift/test/s3server"
)

const (
	crowdSize = 1000
	// In a busy round every worker publishes inputs, until there are a million. In a quiet one, ten publish one each.
	busyRounds, quietRounds = 40, 20
	inputsInBatch           = 1_000_000 / crowdSize / busyRounds
	inputBytes              = 200
)

// meter counts a bucket's requests, and gives it a clock on which a round takes no time.
type meter struct {
	bucket.Bucket
	now                   *atomic.Int64
	puts, gets, lists     atomic.Int64
	sentBytes, takenBytes atomic.Int64
}

func (m *meter) Now() time.Time { return time.Unix(m.now.Load(), 0) }

func (m *meter) Put(ctx context.Context, key string, content []byte) error {
	m.puts.Add(1)
	m.sentBytes.Add(int64(len(content)))
	return m.Bucket.Put(ctx, key, content)
}

func (m *meter) Get(ctx context.Context, key string, limit int64) ([]byte, error) {
	content, err := m.Bucket.Get(ctx, key, limit)
	m.gets.Add(1)
	m.takenBytes.Add(int64(len(content)))
	return content, err
}

func (m *meter) Delete(ctx context.Context, key string) error {
	m.puts.Add(1)
	return m.Bucket.Delete(ctx, key)
}

// List counts a request for each page of a thousand, and for each object its key and what S3 says around that.
func (m *meter) List(ctx context.Context, folder, after string) iter.Seq2[bucket.Object, error] {
	return func(yield func(bucket.Object, error) bool) {
		m.lists.Add(1)
		count := 0
		for object, err := range m.Bucket.List(ctx, folder, after) {
			count++
			if count%1000 == 0 {
				m.lists.Add(1)
			}
			m.takenBytes.Add(int64(len(object.Key)) + 250)
			if !yield(object, err) {
				return
			}
		}
	}
}

// take gives the counts so far, divided, and begins anew.
func (m *meter) take(by float64) string {
	share := func(count *atomic.Int64) float64 { return float64(count.Swap(0)) / by }
	return fmt.Sprintf("%.1f | %.1f | %.1f | %.1f | %.1f", share(&m.puts), share(&m.gets), share(&m.lists), share(&m.sentBytes)/1024, share(&m.takenBytes)/1024)
}

// crowd runs the workers' own code against a real server, with inputs that do not compress and that no program runs.
// Every worker publishes, and follows the bugs. One follows the inputs, which would cost each of the others the same.
func crowd(l *lab) {
	l.s3()
	ctx, now, address := context.Background(), &atomic.Int64{}, "s3://"+s3server.Bucket+"/crowd"
	now.Store(time.Now().Add(-time.Hour).Unix())
	metered := func() *meter { return &meter{Bucket: got(bucket.Open(address)), now: now} }
	newWorker := func(m *meter) *shared.Worker {
		return shared.In(m, func(message string) { log.Panic(message) }).NewWorker(shared.Membership{})
	}
	sending, fetching := metered(), metered()
	var all []*shared.Worker
	for range crowdSize {
		all = append(all, newWorker(sending))
	}
	must(all[0].Join(ctx))
	must(all[0].Register(ctx))
	follower, published, fetched := newWorker(fetching), 0, 0
	join := func(when string) {
		m, count, began := metered(), 0, time.Now()
		w := newWorker(m)
		must(errors.Join(w.Join(ctx), w.Register(ctx), w.ExchangeBugs(ctx), w.Fetch(ctx, func([]byte) error { count++; return nil })))
		fmt.Printf("| joining %s, in %.1f s | %s |\n", when, time.Since(began).Seconds(), m.take(1))
		if count != published || fetched != published || len(w.TakeBugs()) != 5 {
			log.Panicf("of %d inputs, a newcomer has %d and a follower %d", published, count, fetched)
		}
	}
	fmt.Print("| | writes | reads | listings | KiB out | KiB in |\n|---|---|---|---|---|---|\n")
	for r := 1; r <= busyRounds+quietRounds; r++ {
		var group errgroup.Group
		group.SetLimit(8)
		for i, w := range all {
			count := inputsInBatch
			if r > busyRounds {
				count = max(0, 1-(i+r)%(crowdSize/10))
			}
			published += count
			group.Go(func() error { return playRound(ctx, w, i, r, count) })
		}
		must(group.Wait())
		for range 2 {
			must(follower.Fetch(ctx, func([]byte) error { fetched++; return nil }))
		}
		now.Add(int64(round.Seconds()))
		if r%10 == 0 {
			fmt.Printf("| rounds %d to %d, publishing | %s |\n| and fetching inputs | %s |\n", r-9, r, sending.take(10*crowdSize), fetching.take(10))
		}
		if r == busyRounds || r == busyRounds+quietRounds {
			join(fmt.Sprintf("after round %d, with %d inputs", r, published))
		}
	}
	began := time.Now()
	l.run("sanshift", "status", address)
	fmt.Printf("\n`sanshift status` takes %.1f s.\n", time.Since(began).Seconds())
}

// playRound has every worker find the same five bugs, each in a round of its own.
func playRound(ctx context.Context, w *shared.Worker, worker, r, count int) error {
	inputs := make([][]byte, count)
	for i := range inputs {
		inputs[i] = make([]byte, inputBytes)
		got(rand.Read(inputs[i]))
	}
	if bug := (r - worker%10) / 5; bug < 5 && (r-worker%10)%5 == 0 && bug >= 0 {
		f := bugs.SharedBug{Bug: bugs.Bug{ID: fmt.Sprintf("%08x", bug), Type: "SEGV"}, Evidence: bugs.Evidence{Inputs: [][]byte{[]byte("crash")}, Report: rand.Text()}}
		f.AddResults(bugs.BuildResult{Build: bugs.Build{ID: "1"}, Shows: true})
		w.OfferBugs(f)
	}
	name := fmt.Sprint("worker-", worker)
	w.OfferHeartbeat(tally.Heartbeat{Run: name, Worker: name, Build: "1", Time: time.Now(), Seconds: float64(r) * round.Seconds(), Round: round.Seconds(), Executions: uint64(r) * 300_000, Edges: r})
	err := errors.Join(w.ExchangeBugs(ctx), w.SendInputs(ctx, inputs), w.SendHeartbeat(ctx))
	w.Pack(ctx)
	return err
}
