package ledger

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	// An object is cut off once its entries have so many bytes.
	fullObject = 16 << 20
	// MaxEntry is the size of the largest entry, and maxObject that of the largest object that is read, packed or not.
	MaxEntry  = 64 << 20
	maxObject = 256 << 20
)

// The options are valid. A bundle's parent never pays for these.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxObject))
		return d
	})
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

func decode(content []byte, hash string) (entries [][]byte, err error) {
	if hashOf(content) != hash {
		return nil, errors.New("it is damaged, or only half written")
	}
	plain, err := decompressor().DecodeAll(content, nil)
	for err == nil && len(plain) > 0 {
		size, width := binary.Uvarint(plain)
		if width <= 0 || size > uint64(len(plain)-width) {
			return nil, errors.New("its entries are malformed")
		}
		entries, plain = append(entries, plain[width:][:size:size]), plain[width:][size:]
	}
	return entries, err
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
	n = name{key, parts[2], second(from), lastSecond - second(left)}
	return n, n.from < n.to && key == l.packKey(n.from, n.to, n.hash)
}
