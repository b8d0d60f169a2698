package abi

// MaxCrashPlaces is how many confirmed places are kept. One that has lost its slot is confirmed again.
const MaxCrashPlaces = 4096

// The bits of Crashes.Edges.
const (
	InSomeCrash  = 1
	InEveryCrash = 2
)

// Crashes is what confirmed crashes have had in common. A crash is familiar if it is at the place of
// one, takes no edge that none of them took, and takes each that all did. AFL saves no such crash.
type Crashes struct {
	// Signals are those that have been confirmed, which a new worker is to catch. Bit n-1 is signal n.
	Signals uint64
	// Place is a hash of where this run has crashed, or 0. Familiar goes with it.
	Place    uint64
	Familiar uint32
	// Wanted has workers tell their places.
	Wanted uint32
	// Answered counts the familiar crashes that a child has answered itself, in total.
	Answered uint64
	// Confirmed is set from the first on. Common counts the edges that are InEveryCrash.
	Confirmed, Common uint32
	Places            [MaxCrashPlaces]uint64
	Edges             [1 << 23]byte
}

// Learn takes in a confirmed crash.
func (c *Crashes) Learn(place uint64, coverage []byte) {
	c.Places[place%MaxCrashPlaces], c.Common = place, 0
	for edge, hits := range coverage {
		switch bits := &c.Edges[edge]; {
		case hits != 0 && (c.Confirmed == 0 || *bits&InEveryCrash != 0):
			*bits = InSomeCrash | InEveryCrash
			c.Common++
		case hits != 0 || *bits != 0:
			*bits = InSomeCrash
		}
	}
	c.Confirmed = 1
}
