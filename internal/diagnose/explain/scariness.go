package explain

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/metadata"
)

// scores are ASan's for how exploitable each kind of bug is, where that is not 10. ClusterFuzz ranks crashes by them.
var scores = map[string]int{
	"heap-use-after-free": 20, "use-after-poison": 20, "stack-use-after-return": 30, "initialization-order-fiasco": 1,
	"stack-buffer-overflow": 25, "stack-buffer-underflow": 25, "dynamic-stack-buffer-overflow": 25,
	"double-free": 42, "bad-free": 40, "wild-jump": 60, "wild-addr-write": 30, "wild-addr-read": 20,
}

// scariness is the score of print_scariness, and what it is made of.
func (w *writer) scariness(bug string) (score int, reasons string) {
	if w.Bug == abi.BugSignal {
		bug = w.kindOfSignal()
	}
	score = cmp.Or(scores[bug], 10)
	if w.Bug != abi.BugAccess {
		return score, bug
	}
	width, points := "multi-byte", 15
	if w.Size < 10 {
		width, points = fmt.Sprint(w.Size, "-byte"), int(w.Size+w.Size/2)
	}
	verb := "read"
	switch {
	case w.Access == abi.AccessWrite:
		verb, points = "write", points+20
	case bug == "heap-use-after-free", bug == "stack-use-after-return":
		points += 19
	default:
		points++
	}
	at := 5*16 + w.Address/metadata.Granule%16
	if strings.Contains(bug, "-buffer-") && w.Shadow[at-1] > 127 && w.Shadow[at+1] > 127 {
		bug, points = bug+"-far-from-bounds", points+10
	}
	return score + points, width + "-" + verb + "-" + bug
}

func (w *writer) kindOfSignal() string {
	switch {
	case w.Signal != int32(unix.SIGSEGV) || w.Other == 0:
		return "signal"
	case w.Access != abi.AccessUnknown && w.Address < 4096:
		return "null-deref"
	case w.Address == w.PC:
		return "wild-jump"
	case w.Access == abi.AccessWrite:
		return "wild-addr-write"
	default:
		return "wild-addr-read"
	}
}
