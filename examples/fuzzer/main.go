// Command fuzzer is a small coverage-guided fuzzer on sanshift's library.
//
//	go run ./examples/fuzzer -seed 'NAME=Ada' ./greet.fuzz @@
package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"log"
	"math/bits"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/sanshift/sanshift/forksrv"
)

func main() {
	seed := flag.String("seed", "seed", "the first input")
	limit := flag.Duration("time", time.Minute, "when to give up")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: fuzzer [-seed TEXT] [-time DURATION] BUNDLE [ARGS]")
	}
	if err := fuzz(forksrv.Options{Bundle: flag.Arg(0), Args: flag.Args()[1:]}, []byte(*seed), *limit); err != nil {
		log.Fatal(err)
	}
}

// fuzz runs until the first crash, which it saves as ./crash.
func fuzz(options forksrv.Options, seed []byte, limit time.Duration) error {
	ctx, started := context.Background(), time.Now()
	srv, err := forksrv.Start(ctx, options)
	if err != nil {
		return err
	}
	defer srv.Close()
	queue := [][]byte{seed}
	defer func() {
		n := srv.Stats().Executions
		fmt.Printf("%d executions, %.0f a second, %d inputs kept\n", n, float64(n)/time.Since(started).Seconds(), len(queue))
	}()

	var seen, input []byte
	for turn := 0; time.Since(started) < limit; turn++ {
		srv.Resample() // a new test case may be a new workload
		for range 1000 {
			input = mutate(append(input[:0], queue[turn%len(queue)]...))
			res, err := srv.Run(ctx, input)
			if err != nil {
				return err
			}
			if res.Outcome == forksrv.Crash {
				if report := res.Report(); report != nil {
					fmt.Print(report.Text)
				}
				return os.WriteFile("crash", input, 0o644)
			}
			if seen == nil {
				seen = make([]byte, len(res.Coverage))
			}
			if res.Outcome == forksrv.OK && merge(seen, res.Coverage) {
				queue = append(queue, bytes.Clone(input))
			}
		}
	}
	return nil
}

// merge reports whether an edge was hit, or hit about twice as often, for the first time.
func merge(seen, coverage []byte) (news bool) {
	for word := 0; word < len(coverage); word += 8 {
		if binary.NativeEndian.Uint64(coverage[word:]) == 0 {
			continue
		}
		for edge := word; edge < word+8; edge++ {
			if bucket := byte(uint(1) << bits.Len8(coverage[edge]) >> 1); bucket&^seen[edge] != 0 {
				seen[edge] |= bucket
				news = true
			}
		}
	}
	return news
}

func mutate(input []byte) []byte {
	for range 1 << rand.IntN(4) {
		at := rand.IntN(len(input) + 1)
		switch choice := rand.IntN(5); {
		case len(input) < 4096 && (choice == 0 || at == len(input)):
			input = slices.Insert(input, at, byte(rand.IntN(256)))
		case at == len(input):
		case choice == 1:
			input = slices.Delete(input, at, at+1)
		case choice == 4 && len(input) < 4096:
			input = slices.Insert(input, at, input[at:at+rand.IntN(len(input)-at+1)]...)
		case choice == 2:
			input[at] ^= 1 << rand.IntN(8)
		default:
			input[at] = byte(rand.IntN(256))
		}
	}
	return input
}
