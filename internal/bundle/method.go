package bundle

import (
	"bytes"
	"crypto/subtle"
	"io"

	"github.com/klauspost/compress/zstd"
)

// method is the zip method of every entry: zstd, of the bytes with all bits
// flipped. afl-fuzz changes its ways when it finds a sanitizer's name anywhere in
// its target, and compression alone leaves some strings as they are.
const method = 0x5353

// The window bounds the parent's memory when it unpacks a variant.
var (
	zstdWriter = zstd.ZipCompressor(zstd.WithWindowSize(1 << 20))
	zstdReader = zstd.ZipDecompressor(zstd.WithDecoderLowmem(true))
)

var ones = bytes.Repeat([]byte{0xff}, 4096)

func flip(to, from []byte) {
	for len(from) > 0 {
		done := subtle.XORBytes(to, from, ones)
		to, from = to[done:], from[done:]
	}
}

type flippingWriter struct{ io.WriteCloser }

func (w flippingWriter) Write(data []byte) (int, error) {
	flipped := make([]byte, len(data))
	flip(flipped, data)
	return w.WriteCloser.Write(flipped)
}

type flippingReader struct{ io.ReadCloser }

func (r flippingReader) Read(data []byte) (int, error) {
	n, err := r.ReadCloser.Read(data)
	flip(data, data[:n])
	return n, err
}

func compress(to io.Writer) (io.WriteCloser, error) {
	inner, err := zstdWriter(to)
	return flippingWriter{inner}, err
}

func decompress(from io.Reader) io.ReadCloser { return flippingReader{zstdReader(from)} }
