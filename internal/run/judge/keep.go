package judge

import "slices"

// Reason is why a crash is not the verdict.
type Reason int

// The reasons.
const (
	// Unrepeated is a crash that a fresh process did not repeat.
	Unrepeated Reason = iota
	// BehindGate is a crash of an input that the gate lets through.
	BehindGate
	// BeyondStore is a crash that the chosen store cannot see.
	BeyondStore
	// OracleDied is an oracle's death without a report of its own kind.
	OracleDied
	// Undecided is a crash that an error kept from being confirmed.
	Undecided
	// NeedsEarlier is a crash that takes several inputs in one harness's loop.
	NeedsEarlier
)

// Keep is a crash that has to be saved.
type Keep struct {
	Reason Reason
	// Run shows it. Its Inputs are what to save.
	Run *Run
}

// Inputs gives those that show the crash, in their order.
func (k Keep) Inputs(input []byte) [][]byte {
	all := append(slices.Clone(k.Run.After), input)[:k.length()]
	if k.Reason == NeedsEarlier {
		return all
	}
	return all[len(all)-1:]
}

func (k Keep) length() int { return min(k.Run.Survived, len(k.Run.After)) + 1 }

func (h *evaluation) sawCrash() bool {
	return slices.ContainsFunc(h.runs[:h.used], func(r Run) bool { return r.ending() == crashed && r.Purpose != Consult })
}

// keepTheRest upholds the invariant. It looks at every run that was made, whatever the rules have concluded, so that no rule
// can forget a crash.
func (h *evaluation) keepTheRest() {
	told := h.Outcome == Crash && h.Err == nil
	for i := range h.runs[:h.used] {
		r := &h.runs[i]
		h.NewLeak = h.NewLeak || r.Match.FirstSeen
		switch {
		case r.ending() != crashed || (r == h.Evidence && h.Err == nil) || h.refuted(i):
		case r.Purpose == Replay:
			h.keepSequence(Keep{NeedsEarlier, r})
		case !r.ofThisInput():
			h.Kept = append(h.Kept, Keep{Unrepeated, r})
		case told && h.hidesBehindShallow(r):
			h.Kept = append(h.Kept, Keep{Unrepeated, r})
		case !told:
			h.Kept, told = append(h.Kept, Keep{h.reasonFor(r), r}), true
		}
	}
}

// hidesBehindShallow reports whether a first run's crash was answered by a shallow finding, which the engine may pass over.
func (h *evaluation) hidesBehindShallow(r *Run) bool {
	return r.Purpose == First && r.ShallowKey == 0 && h.Evidence != nil && h.Evidence.ShallowKey != 0 && r.Variant == h.Evidence.Variant
}

func (h *evaluation) reasonFor(r *Run) Reason {
	switch {
	case h.Err != nil:
		return Undecided
	case r.Purpose == Consult && !r.reports():
		return OracleDied
	case h.Unchecked && !r.Variant.Unchecked:
		return BehindGate
	case r.Purpose.IsAuxiliary() && h.beyondStore(r):
		return BeyondStore
	default:
		return Unrepeated
	}
}

// keepSequence keeps the shortest sequence for each signature.
func (h *evaluation) keepSequence(k Keep) {
	signature := k.Run.Signature()
	same := func(other Keep) bool { return other.Reason == NeedsEarlier && other.Run.Signature() == signature }
	switch at := slices.IndexFunc(h.Kept, same); {
	case h.Explained[signature]:
	case at < 0:
		h.Kept = append(h.Kept, k)
	case k.length() < h.Kept[at].length():
		h.Kept[at] = k
	}
}
