package cover

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sanshift/sanshift/internal/bundle/notes"
)

// graph is the flow of control through a program and its libraries. Its nodes are the flags of the coverage map. It is pure.
type graph struct {
	segments   []notes.Segment
	branches   []notes.Branch
	entries    map[notes.Symbol]int32
	references map[notes.Symbol][]notes.Symbol
}

func newGraph(mapSize int) graph {
	return graph{segments: make([]notes.Segment, mapSize), entries: map[notes.Symbol]int32{}, references: map[notes.Symbol][]notes.Symbol{}}
}

// add takes in a module whose flags begin at `first`, and changes its notes to count from there. An earlier module's definition wins.
func (g *graph) add(n *notes.Notes, first int32) {
	for i, s := range n.Segments {
		for j := range s.Next {
			s.Next[j] += first
		}
		g.segments[int(first)+i] = s
	}
	for _, b := range n.Branches {
		b.From += first
		for i := range b.Ways {
			b.Ways[i].To += first
		}
		g.branches = append(g.branches, b)
	}
	for symbol, entry := range n.Entries {
		if _, isDefined := g.entries[symbol]; !isDefined {
			g.entries[symbol] = entry + first
		}
	}
	for symbol, others := range n.References {
		g.references[symbol] = append(g.references[symbol], others...)
	}
}

// An owner is the number of the one start from which a node can be come to, or else one of these.
const (
	nobody  int32 = 0
	several int32 = -1
	// barred nodes are not entered.
	barred int32 = -2
)

func joined(owner, other int32) int32 {
	switch owner {
	case nobody:
		return other
	case other, barred:
		return owner
	default:
		return several
	}
}

// walk spreads owners along the graph. Each node changes its owner twice at most.
type walk struct {
	*graph
	owners []int32
	// ofData has the same for variables, and for functions without lines.
	ofData  map[notes.Symbol]int32
	pending []int32
}

func (g *graph) newWalk() *walk {
	return &walk{graph: g, owners: make([]int32, len(g.segments)), ofData: map[notes.Symbol]int32{}}
}

func (w *walk) enter(flag, owner int32) {
	if owner = joined(w.owners[flag], owner); owner != w.owners[flag] {
		w.owners[flag], w.pending = owner, append(w.pending, flag)
	}
}

func (w *walk) refer(symbol notes.Symbol, owner int32) {
	if entry, isCode := w.entries[symbol]; isCode {
		if owner != barred { // a function whose address reached code holds may still lie behind a branch
			w.enter(entry, owner)
		}
	} else if owner = joined(w.ofData[symbol], owner); owner != w.ofData[symbol] {
		w.ofData[symbol] = owner
		for _, other := range w.references[symbol] {
			w.refer(other, owner)
		}
	}
}

func (w *walk) finish() {
	for len(w.pending) > 0 {
		flag := w.pending[len(w.pending)-1]
		w.pending = w.pending[:len(w.pending)-1]
		for _, next := range w.segments[flag].Next {
			w.enter(next, w.owners[flag])
		}
		for _, symbol := range w.segments[flag].Symbols {
			w.refer(symbol, w.owners[flag])
		}
	}
}

type sourceLine struct {
	path   string
	number int
}

// deadEnd is a way that no input takes out of a branch that some do reach. Its copies in inlined code count as one.
type deadEnd struct {
	branch *notes.Branch
	way    int
	// lines is how many unreached ones lie behind it alone, and functions has the most of those by their functions.
	lines     int
	functions []*notes.SourceFunction
}

// deadEnds gives those with lines behind them, the most first. Only the lines of files that count are counted.
func (g *graph) deadEnds(isReached func(flag int32) bool, counts func(path string) bool) []*deadEnd {
	w := g.newWalk()
	for flag := range g.segments {
		if isReached(int32(flag)) {
			w.owners[flag] = barred
			for _, symbol := range g.segments[flag].Symbols {
				w.refer(symbol, barred)
			}
		}
	}
	type wayInSource struct {
		sourceLine
		ordinal, way int
	}
	var all []*deadEnd
	numbers := map[wayInSource]int32{}
	for i := range g.branches {
		b := &g.branches[i]
		for way, to := range b.Ways {
			if !isReached(b.From) || isReached(to.To) {
				continue
			}
			key := wayInSource{sourceLine{b.Path, b.Number}, b.Ordinal, way}
			if numbers[key] == nobody {
				all = append(all, &deadEnd{branch: b, way: way})
				numbers[key] = int32(len(all))
			}
			w.enter(to.To, numbers[key])
		}
	}
	w.finish()
	w.weigh(all, counts)
	all = slices.DeleteFunc(all, func(d *deadEnd) bool { return d.lines == 0 })
	slices.SortStableFunc(all, func(a, b *deadEnd) int { return b.lines - a.lines })
	return all
}

// weigh gives each dead end the lines of which it owns every copy that can be come to.
func (w *walk) weigh(all []*deadEnd, counts func(path string) bool) {
	type ownedLine struct {
		owner    int32
		function *notes.SourceFunction
	}
	lines := map[sourceLine]ownedLine{}
	for flag, owner := range w.owners {
		for _, line := range w.segments[flag].Lines {
			if key := (sourceLine{line.Path, line.Number}); owner != nobody && counts(line.Path) {
				lines[key] = ownedLine{joined(lines[key].owner, owner), line.SourceFunction}
			}
		}
	}
	byFunction := make([]map[notes.SourceFunction]int, len(all))
	for _, line := range lines {
		if at := line.owner - 1; at >= 0 {
			all[at].lines++
			if byFunction[at] == nil {
				byFunction[at] = map[notes.SourceFunction]int{}
			}
			byFunction[at][*line.function]++
		}
	}
	for at, sizes := range byFunction {
		for _, f := range largestFirst(sizes) {
			all[at].functions = append(all[at].functions, &f)
		}
	}
}

func largestFirst(sizes map[notes.SourceFunction]int) []notes.SourceFunction {
	return slices.SortedFunc(maps.Keys(sizes), func(a, b notes.SourceFunction) int {
		return cmp.Or(sizes[b]-sizes[a], cmp.Compare(a.Path, b.Path), a.Line-b.Line, cmp.Compare(a.Name, b.Name))
	})
}

// uncalled gives the number of lines of each function that nothing leads to, from the program's start or from reached code.
func (g *graph) uncalled(isReached func(flag int32) bool, counts func(path string) bool) map[notes.SourceFunction]int {
	w := g.newWalk()
	w.refer(notes.Roots, several)
	for flag := range g.segments {
		if isReached(int32(flag)) {
			w.enter(int32(flag), several)
		}
	}
	w.finish()
	lines, isCalled := map[notes.SourceFunction]map[int]bool{}, map[notes.SourceFunction]bool{}
	for flag, s := range g.segments {
		for _, line := range s.Lines {
			if f := *line.SourceFunction; w.owners[flag] != nobody {
				isCalled[f] = true
			} else if lines[f] == nil {
				lines[f] = map[int]bool{line.Number: true}
			} else {
				lines[f][line.Number] = true
			}
		}
	}
	sizes := map[notes.SourceFunction]int{}
	for f, own := range lines {
		if !isCalled[f] && counts(f.Path) {
			sizes[f] = len(own)
		}
	}
	return sizes
}
