package ledger

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/sanshift/sanshift/internal/share/bucket"
)

func init() { _ = flag.Set("rapid.seed", "1") } // rapid has defined the flag by now

// memory is a bucket with a clock that the test moves.
type memory struct {
	sync.Mutex
	objects map[string][]byte
	now     time.Time
	// failIn, if positive, counts down to a request that fails. duringPut runs once, before an object is there.
	failIn       int
	duringPut    func()
	gets, listed int
}

var errAway = errors.New("away")

func newMemory() *memory {
	return &memory{objects: map[string][]byte{}, now: time.Unix(1_800_000_000, 0)}
}

func (m *memory) String() string { return "memory" }
func (m *memory) Now() time.Time { return m.now }

func (m *memory) fails() bool {
	m.failIn--
	return m.failIn == 0
}

func (m *memory) Put(_ context.Context, key string, content []byte) error {
	if during := m.duringPut; during != nil {
		m.duringPut = nil
		during()
	}
	if m.fails() {
		return errAway
	}
	m.objects[key] = content
	return nil
}

func (m *memory) Get(_ context.Context, key string, _ int64) ([]byte, error) {
	m.Lock()
	defer m.Unlock()
	m.gets++
	if m.fails() {
		return nil, errAway
	} else if m.objects[key] == nil {
		return nil, fs.ErrNotExist
	}
	return m.objects[key], nil
}

func (m *memory) List(_ context.Context, folder, after string) iter.Seq2[bucket.Object, error] {
	return func(yield func(bucket.Object, error) bool) {
		for _, key := range slices.Sorted(maps.Keys(m.objects)) {
			if !strings.HasPrefix(key, folder+"/") || key <= after {
				continue
			}
			m.listed++
			if m.fails() {
				yield(bucket.Object{}, errAway)
				return
			} else if !yield(bucket.Object{Key: key, Size: int64(len(m.objects[key]))}, nil) {
				return
			}
		}
	}
}

func (m *memory) Delete(_ context.Context, key string) error {
	delete(m.objects, key)
	return nil
}

func (m *memory) keys(part string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.objects)), func(key string) bool { return !strings.Contains(key, part) })
}

type follower struct {
	*Reader
	got map[string]int
}

func follow(l *Ledger) follower { return follower{l.Follow(), map[string]int{}} }

func (f follower) read() error {
	return f.Read(context.Background(), func(entry []byte) error {
		f.got[string(entry)]++
		return nil
	})
}

func add(l *Ledger, entry string) error {
	_, err := l.Append(context.Background(), [][]byte{[]byte(entry)})
	return err
}

func TestNoReaderMissesAnEntry(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMemory()
		l := &Ledger{Bucket: m, Folder: "x", Warn: func(string) {}}
		readers, added := []follower{follow(l), follow(l)}, []string{}
		wait := func(t *rapid.T) {
			m.now = m.now.Add(rapid.SampledFrom([]time.Duration{time.Second, 29 * time.Second, 3 * time.Minute, time.Hour}).Draw(t, "wait"))
		}
		read := func(t *rapid.T) { _ = rapid.SampledFrom(readers).Draw(t, "reader").read() }
		write := func(*rapid.T) {
			if entry := fmt.Sprint(len(added)); add(l, entry) == nil {
				added = append(added, entry)
			}
		}
		pack := func(*rapid.T) { _ = l.Pack(context.Background()) }
		t.Repeat(map[string]func(*rapid.T){
			"wait": wait, "read": read, "write": write, "pack": pack,
			"write slowly": func(t *rapid.T) {
				m.duringPut = func() { wait(t); read(t); pack(t) }
				write(t)
			},
			"fail soon": func(t *rapid.T) { m.failIn = rapid.IntRange(1, 6).Draw(t, "requests") },
			"damage a pack": func(t *rapid.T) {
				if packs := m.keys("/packs/"); len(packs) > 0 {
					m.objects[rapid.SampledFrom(packs).Draw(t, "pack")] = []byte("half")
				}
			},
		})
		m.failIn = 0
		for i, r := range append(readers, follow(l)) {
			if err := r.read(); err != nil || slices.ContainsFunc(added, func(entry string) bool { return r.got[entry] == 0 }) {
				t.Fatalf("reader %d has %v of %v: %v", i, r.got, added, err)
			}
		}
	})
}

func TestNeitherARoundNorJoiningCostsMoreWithAge(t *testing.T) {
	m := newMemory()
	l := &Ledger{Bucket: m, Folder: "x"}
	r, costs := follow(l), map[[2]int]int{}
	for round := range 1500 {
		due, err := l.Append(t.Context(), [][]byte{fmt.Append(nil, round)})
		if due {
			err = errors.Join(err, l.Pack(t.Context()))
		}
		m.now, m.gets, m.listed = m.now.Add(30*time.Second), 0, 0
		if err := errors.Join(err, r.read()); err != nil {
			t.Fatal(err)
		}
		costs[[2]int{m.gets, min(m.listed, 6)}]++
	}
	if costs[[2]int{1, 5}] < 1490 || len(r.got) != 1500 || slices.Max(slices.Collect(maps.Values(r.got))) != 1 {
		t.Errorf("rounds by their gets and listed objects: %v", costs)
	}
	newcomer := follow(l)
	if m.gets = 0; newcomer.read() != nil || len(newcomer.got) != 1500 || m.gets > 750 || len(m.keys("/packs/")) < 2 {
		t.Errorf("a newcomer got %d in %d requests, from %d packs", len(newcomer.got), m.gets, len(m.keys("/packs/")))
	}
}

func TestWhatIsDamagedIsNamedOnceAndSkipped(t *testing.T) {
	m, warnings := newMemory(), make(chan string, 10)
	l := &Ledger{Bucket: m, Folder: "x", Warn: func(message string) { warnings <- message }}
	_ = add(l, "cut")
	key := m.keys("")[0]
	whole := m.objects[key]
	m.objects[key], m.objects["x/batches/notes.txt"] = whole[:len(whole)-1], []byte("hello")
	_ = add(l, "sound")
	r := follow(l)
	if err := errors.Join(r.read(), r.read()); err != nil || len(r.got) != 1 || len(warnings) != 2 {
		t.Fatalf("got %v and %d warnings: %v", r.got, len(warnings), err)
	}
	if all := <-warnings + <-warnings; !strings.Contains(all, key) || !strings.Contains(all, "notes.txt") {
		t.Error(all)
	}
	m.objects[key] = whole
	if r.read() != nil || r.got["cut"] != 1 {
		t.Errorf("once it was whole, got %v", r.got)
	}
}

func TestAFoldedLedgerStaysSmall(t *testing.T) {
	m := newMemory()
	l := &Ledger{Bucket: m, Folder: "x", Fold: func(entries [][]byte) []byte {
		sum := 0
		for _, entry := range entries {
			n, _ := strconv.Atoi(string(entry))
			sum += n
		}
		return fmt.Append(nil, sum)
	}}
	for i := 1; i <= 100; i++ {
		err := add(l, fmt.Sprint(i))
		m.now = m.now.Add(time.Hour)
		if i%10 == 0 {
			err = errors.Join(err, l.Pack(t.Context()))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if r := follow(l); r.read() != nil || !maps.Equal(r.got, map[string]int{"5050": 1}) || len(m.objects) != 12 {
		t.Errorf("got %v from %d objects", r.got, len(m.objects))
	}
}

func TestAnObjectPastTheLimitsIsSkippedInLittleMemory(t *testing.T) {
	zeros, ofSize := make([]byte, 1<<20), func(size int) []byte { return binary.AppendUvarint(nil, uint64(size)) }
	for name, parts := range map[string][][]byte{
		"many entries":     slices.Repeat([][]byte{zeros}, 200),
		"one large entry":  append([][]byte{ofSize(100 << 20)}, slices.Repeat([][]byte{zeros}, 100)...),
		"many large ones":  slices.Repeat([][]byte{ofSize(1 << 20), zeros}, 300),
		"a length of lies": {ofSize(MaxEntry), zeros},
	} {
		m, warnings := newMemory(), 0
		l := &Ledger{Bucket: m, Folder: "x", Warn: func(string) { warnings++ }}
		var packed bytes.Buffer
		packer, _ := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedFastest))
		for _, part := range parts {
			_, _ = packer.Write(part)
		}
		if err := errors.Join(packer.Close(), l.putBatch(t.Context(), packed.Bytes(), hashOf(packed.Bytes())), add(l, "sound")); err != nil {
			t.Fatal(err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r := follow(l)
		err := r.read()
		runtime.ReadMemStats(&after)
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; err != nil || warnings != 1 || len(r.got) != 1 || used > 32 {
			t.Errorf("%s: got %d entries and %d warnings in %d MiB: %v", name, len(r.got), warnings, used, err)
		}
	}
}

func TestAWriterKeepsWithinTheLimits(t *testing.T) {
	m := newMemory()
	l := &Ledger{Bucket: m, Folder: "x", Warn: func(message string) { t.Error(message) }}
	entries := make([][]byte, maxEntries+1000)
	for i := range entries {
		entries[i] = binary.AppendUvarint(nil, uint64(i))
	}
	_, err := l.Append(t.Context(), entries)
	m.now = m.now.Add(time.Hour)
	count := 0
	err = errors.Join(err, l.Pack(t.Context()), l.Follow().Read(t.Context(), func([]byte) error { count++; return nil }))
	if err != nil || count != len(entries) {
		t.Errorf("got %d: %v", count, err)
	}
}
