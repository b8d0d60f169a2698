package judge

import (
	"slices"
	"strings"
	"testing"
)

// edgesNamed takes one letter for each edge. They lie in several words.
func edgesNamed(letters string) Edges {
	coverage := make([]byte, 26*9)
	for i, letter := range letters {
		coverage[(letter-'a')*9] = byte(i + 1)
	}
	return EdgesOf(coverage)
}

func TestWithThreadsOnlyASteadyEdgeCounts(t *testing.T) {
	for name, c := range map[string]struct {
		// The runs of each kind take these in turn.
		rewound, forks     string
		unsteady, suspects string
		ignoresEdges       bool

		proof                      Proof
		runs                       int
		nowUnsteady, nowSuspicious string
	}{
		"only counts differ":              {rewound: "az", forks: "za", suspects: "b", proof: Agreed, runs: 2},
		"forks vary":                      {rewound: "a", forks: "az a", proof: Agreed, runs: 4, nowUnsteady: "z"},
		"rewound runs vary, at last":      {rewound: "a a a a az", forks: "az", suspects: "z", proof: Agreed, runs: 10, nowUnsteady: "z"},
		"it has varied before":            {rewound: "a", forks: "az", unsteady: "z", suspects: "z", proof: Agreed, runs: 2, nowUnsteady: "z"},
		"only forks take it":              {rewound: "a", forks: "az", proof: Unproved, runs: 10, nowSuspicious: "z"},
		"the last proof had another":      {rewound: "a", forks: "az", suspects: "b", proof: Unproved, runs: 10, nowSuspicious: "z"},
		"the last proof had the same":     {rewound: "a", forks: "az", suspects: "z", proof: Strayed, runs: 10},
		"only rewound runs take it":       {rewound: "az", forks: "a", suspects: "z", proof: Strayed, runs: 10},
		"it stands out among noise":       {rewound: "ab a ac", forks: "az abz", suspects: "z", proof: Strayed, runs: 10, nowUnsteady: "b"},
		"a snapshot goes stale meanwhile": {rewound: "az a", forks: "abz az", proof: Agreed, runs: 4, nowUnsteady: "b"},
		"edges no longer matter":          {rewound: "a", forks: "az", suspects: "z", ignoresEdges: true, proof: Agreed, runs: 2},
	} {
		t.Run(name, func(t *testing.T) {
			stories, taken := map[Reuse][]string{Reused: strings.Fields(c.rewound), Fresh: strings.Fields(c.forks)}, map[Reuse]int{}
			v, runs := evaluate(&Case{
				Store: store("minshadow", Reused), Prove: true, IgnoresEdges: c.ignoresEdges,
				EdgeHistory: EdgeHistory{edgesNamed(c.unsteady), edgesNamed(c.suspects)},
			}, func(s Step) Run {
				letters := stories[s.Reuse][taken[s.Reuse]%len(stories[s.Reuse])]
				taken[s.Reuse]++
				return Run{Edges: edgesNamed(letters), Map: uint64(s.Reuse), Threaded: s.Reuse == Reused}
			})
			if v.Proof != c.proof || len(runs) != c.runs || (v.EdgeHistory == nil) != c.ignoresEdges {
				t.Fatalf("got proof %d after %d runs, and %v", v.Proof, len(runs), v.EdgeHistory)
			}
			if h := v.EdgeHistory; h != nil && (!slices.Equal(h.Unsteady, edgesNamed(c.nowUnsteady)) || !h.Suspects.xor(edgesNamed(c.nowSuspicious)).isEmpty()) {
				t.Errorf("got %x", *h)
			}
		})
	}
}
