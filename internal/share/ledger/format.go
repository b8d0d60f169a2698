package ledger

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

// The limits of an object. A reader skips what is past them, and never holds more of it than one entry beside its packed bytes.
const (
	// MaxEntry is the size of the largest entry.
	MaxEntry = 64 << 20
	// maxObject is the size of the largest object, packed or not.
	maxObject  = 160 << 20
	maxEntries = 1 << 20
	// maxWindow is twice zstd's window as we write it.
	maxWindow = 16 << 20
)

// A writer begins a new object at fullObject, and writes no pack above fullPack. Both are sums of weightOf.
const (
	fullObject = 16 << 20
	fullPack   = 128 << 20
)

// weightOf counts an entry as so large that an object which is within its size is within maxEntries too.
func weightOf(entry []byte) int { return len(entry) + fullPack/maxEntries }

// The options are valid. A bundle's parent never pays for these.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
		return e
	})
	decompressors = sync.Pool{New: func() any {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxWindow))
		return d
	}}
)

// encode puts each entry after its length, and compresses the whole.
func encode(entries [][]byte) []byte {
	var plain []byte
	for _, entry := range entries {
		plain = append(binary.AppendUvarint(plain, uint64(len(entry))), entry...)
	}
	return compressor().EncodeAll(plain, nil)
}

func hashOf(content []byte) string {
	sum := sha256.Sum256(content)
	return fmt.Sprintf("%x", sum[:16])
}

// packedEntries is an object, still compressed, whose entries are all sound. It is nil for one that is missing or damaged.
type packedEntries []byte

var errOverLimit = fmt.Errorf("it is past the limits of %d MiB, %d entries, or %d MiB for one", maxObject>>20, maxEntries, MaxEntry>>20)

// check unpacks an object once, and keeps nothing, so that no reader takes a part of a bad one.
func check(content []byte, hash string) (packedEntries, error) {
	if hashOf(content) != hash {
		return nil, errors.New("it is damaged, or only half written")
	}
	err := unpack(content, func(from *bufio.Reader, size int) error {
		_, err := from.Discard(size)
		return err
	})
	if err != nil {
		return nil, err
	}
	return content, nil
}

// each stops at the first error of take's.
func (o packedEntries) each(take func(entry []byte) error) error {
	return unpack(o, func(from *bufio.Reader, size int) error {
		entry := make([]byte, size)
		if _, err := io.ReadFull(from, entry); err != nil {
			return err
		}
		return take(entry)
	})
}

// entries is for objects that are known to be small.
func (o packedEntries) entries() (all [][]byte) {
	_ = o.each(func(entry []byte) error { // it has been checked
		all = append(all, entry)
		return nil
	})
	return all
}

// unpack has read consume each entry in turn.
func unpack(content []byte, read func(from *bufio.Reader, size int) error) error {
	decompressor := decompressors.Get().(*zstd.Decoder)
	defer decompressors.Put(decompressor)
	if err := decompressor.Reset(bytes.NewReader(content)); err != nil {
		return err
	}
	plain := bufio.NewReader(decompressor)
	for count, total := 1, uint64(0); ; count++ {
		size, err := binary.ReadUvarint(plain)
		total += size
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("its entries are malformed: %w", err)
		} else if size > MaxEntry || total > maxObject || count > maxEntries {
			return errOverLimit
		}
		if err := read(plain, int(size)); err != nil {
			return err
		}
	}
}

// second counts from 1970, by the bucket's clock.
type second int64

const (
	stampLayout = "20060102150405"
	lastSecond  = 9_999_999_999
)

// name is what a key says. A pack holds all batches from one second up to another, and a batch has only the first.
type name struct {
	key, hash string
	from, to  second
	size      int64
}

func (l *Ledger) batches() string { return l.Folder + "/batches" }
func (l *Ledger) packs() string   { return l.Folder + "/packs" }

// batchesFrom comes just before the keys of that second. A folder for each ten minutes keeps listings short.
func (l *Ledger) batchesFrom(at second) string {
	stamp := time.Unix(int64(at), 0).UTC().Format(stampLayout)
	return fmt.Sprintf("%s/%s/%s/%s", l.batches(), stamp[:8], stamp[8:11], stamp[11:])
}

func (l *Ledger) parseBatch(key string) (n name, ok bool) {
	place, hash, _ := strings.Cut(strings.TrimPrefix(key, l.batches()), "-")
	at, err := time.Parse(stampLayout, strings.ReplaceAll(place, "/", ""))
	return name{key: key, hash: hash, from: second(at.Unix())}, err == nil && key == l.batchesFrom(second(at.Unix()))+"-"+hash
}

// packKey puts the newest first, so that a reader lists only those that it may need.
func (l *Ledger) packKey(from, to second, hash string) string {
	return fmt.Sprintf("%s/%010d-%d-%s", l.packs(), lastSecond-to, from, hash)
}

func (l *Ledger) parsePack(key string) (n name, ok bool) {
	parts := strings.SplitN(strings.TrimPrefix(key, l.packs()+"/")+"--", "-", 4)
	left, _ := strconv.ParseInt(parts[0], 10, 64) // the key would differ
	from, _ := strconv.ParseInt(parts[1], 10, 64)
	n = name{key: key, hash: parts[2], from: second(from), to: lastSecond - second(left)}
	return n, n.from < n.to && key == l.packKey(n.from, n.to, n.hash)
}
