package runner

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

// CountVariable names a file in which a bundle under a fuzzer keeps its count of executions, and on a second line how far they are rewound.
const CountVariable = "__SANSHIFT_COUNT"

// KeepCounting writes that file for a variant that runs alone and counts its own inputs, until it is told to stop.
func (h *Host) KeepCounting() (stop func()) {
	file, err := os.Create(h.Spec.Getenv(CountVariable))
	if err != nil { // nobody has asked
		return func() {}
	}
	stopped := make(chan struct{})
	go func() {
		for {
			select {
			case <-time.After(time.Second / 2):
				_, _ = file.WriteAt(fmt.Appendln(nil, atomic.LoadUint64(&h.block.Run.Answered)), 0) // it only feeds views
			case stopped <- struct{}{}:
				return
			}
		}
	}()
	return func() { _, _ = <-stopped, file.Close() }
}
