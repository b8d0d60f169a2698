package abi

// MaxCrashSites is how many confirmed sites are kept. One that has lost its slot is confirmed again.
const MaxCrashSites = 4096

// The bits of KnownCrashes.Edges.
const (
	InSomeCrash  = 1
	InEveryCrash = 2
)

// KnownCrashes is what confirmed crashes have had in common. A crash is a duplicate if it is at the site of
// one, takes no edge that none of them took, and takes each that all did. AFL saves no such crash.
type KnownCrashes struct {
	// Signals are those that have been confirmed, which a new child is to catch. Bit n-1 is signal n.
	Signals uint64
	// Confirmed is set from the first on. Common counts the edges that are InEveryCrash.
	Confirmed, Common uint32
	Sites             [MaxCrashSites]uint64
	Edges             [1 << 23]byte
}

// Learn takes in a confirmed crash.
func (c *KnownCrashes) Learn(site uint64, coverage []byte) {
	c.Sites[site%MaxCrashSites], c.Common = site, 0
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
