package corpuscmd

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func choose(fixed int, maps ...[]byte) []int {
	var c selection[int]
	for i, coverage := range maps {
		c.offer(i, coverage, i < fixed)
	}
	return slices.Sorted(slices.Values(c.chosen()))
}

func TestChoice(t *testing.T) {
	for name, c := range map[string]struct {
		fixed int
		maps  [][]byte
		want  []int
	}{
		"the first of equals":            {0, [][]byte{{1, 0}, {1, 0}}, []int{0}},
		"counts of one class are equal":  {0, [][]byte{{4}, {7}, {8}, {127}, {32}, {255}}, []int{0, 2, 3, 5}},
		"a later one stands for two":     {0, [][]byte{{1, 0, 0}, {0, 1, 0}, {1, 1, 1}}, []int{2}},
		"but only if it is needed":       {0, [][]byte{{1, 0}, {0, 1}, {1, 1}}, []int{0, 1}},
		"of two that suffice, the first": {0, [][]byte{{1, 1, 0, 0}, {1, 0, 1, 0}, {0, 1, 1, 1}}, []int{0, 2}},
		"what is there is not added":     {1, [][]byte{{1, 0}, {1, 0}, {1, 1}}, []int{2}},
		"no edge, no input":              {0, [][]byte{{0, 0}}, nil},
	} {
		if got := choose(c.fixed, c.maps...); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

// featuresOf is AFL's table of classes, written out.
func featuresOf(maps [][]byte, among []int) map[[2]int]bool {
	features := map[[2]int]bool{}
	for _, i := range among {
		for edge, count := range maps[i] {
			if class, _ := slices.BinarySearch([]byte{0, 1, 2, 3, 7, 15, 31, 127, 255}, count); class > 0 {
				features[[2]int{edge, class}] = true
			}
		}
	}
	return features
}

func TestAChoiceKeepsEveryFeatureAndNoNeedlessInput(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		maps, edges := make([][]byte, 1+random.IntN(40)), 1+random.IntN(40)
		var all []int
		for i := range maps {
			maps[i], all = make([]byte, edges), append(all, i)
			for range random.IntN(edges + 1) {
				maps[i][random.IntN(edges)] = byte(random.IntN(1 << random.IntN(9)))
			}
		}
		fixed := random.IntN(min(len(maps), 3))
		chosen, want := choose(fixed, maps...), len(featuresOf(maps, all))
		if got := len(featuresOf(maps, slices.Concat(all[:fixed], chosen))); got != want {
			t.Fatalf("%v of %v have %d of %d features", chosen, maps, got, want)
		}
		for i, input := range chosen {
			if len(featuresOf(maps, slices.Concat(all[:fixed], chosen[:i], chosen[i+1:]))) == want {
				t.Fatalf("%d is needless among %v of %v", input, chosen, maps)
			}
		}
	}
}
