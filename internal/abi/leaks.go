package abi

// Capacities.
const (
	MaxLeaks   = 128
	MaxObjects = 16
	RuleSlots  = 1 << 16
)

// LeakOptions say when and how leaks are looked for.
type LeakOptions struct {
	On, AtExit uint32
	Roots      Roots
	// ExitCode follows a leak by hand. With 0 the program carries on.
	ExitCode uint32
}

// LeakRules is a hash set of the stacks whose blocks are no leak.
type LeakRules struct {
	Count uint32
	Slots [RuleSlots]uint64
}

// Roots are the places in which a pointer keeps a block alive.
type Roots uint32

// The places.
const (
	RootsGlobals Roots = 1 << iota
	RootsStacks
	RootsRegisters
	RootsThreadLocal
	RootsRegions
	RootsUnaligned
	RootsPoisoned
)

// LeakList has one entry for each stack and kind. The totals include those that found no room.
type LeakList struct {
	Count, Blocks, Bytes uint64
	Leaks                [MaxLeaks]Leak
}

// Leak is the lost blocks of one stack.
type Leak struct {
	Loss          Loss
	Blocks, Bytes uint64
	Trace         Trace
	Objects       [MaxObjects]LeakedObject // the first of the blocks
}

// LeakedObject is one lost block.
type LeakedObject struct {
	Begin, Size uint64
}

// Loss is how a block was lost.
type Loss uint32

// The ways.
const (
	LossDirect   Loss = iota + 1
	LossCycle         // it stands for a cycle that nothing else holds
	LossIndirect      // another lost block holds it
)

// A rule is a chain of RuleStep over the salt and the sites of a stack, innermost first. A site is
// the chain over the last part of its module's name and its offset. Or else it is one site, from any depth,
// where 0 stands for all that lie in no module. The Function of a Trace counts there as a module of that name.
const (
	RuleFactor   = 0x9e3779b97f4a7c15
	RuleAnywhere = 1 // comes between the salt and that one site
	RuleBottom   = 2 // ends a chain that is a whole stack
)

// RuleStep is the same in child/leaks/rules.c.
func RuleStep(chain, next uint64) uint64 {
	chain = (chain ^ next) * RuleFactor
	return chain ^ chain>>32
}

// Add reports whether the rule is new, and there was room for it.
func (l *LeakRules) Add(rule uint64) bool {
	for i := range uint64(RuleSlots) {
		if slot := &l.Slots[(rule+i)%RuleSlots]; *slot == rule || l.Count >= RuleSlots/2 {
			break
		} else if *slot == 0 {
			*slot = rule
			l.Count++
			return true
		}
	}
	return false
}
