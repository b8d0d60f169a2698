package campaign

import "testing"

func TestAnInputIsNewOnlyInANewClassOfCounts(t *testing.T) {
	var set features
	var firsts []int
	for count := 1; count < 256; count++ {
		coverage := make([]byte, 21)
		coverage[20] = byte(count)
		if set.add(coverage) != nil {
			firsts = append(firsts, count)
		}
	}
	if [8]int(firsts) != [8]int{1, 2, 3, 4, 8, 16, 32, 128} || len(firsts) != 8 || set.edges != 1 || set.hasAll([]feature{{19, 1}}) || !set.hasAll([]feature{{20, 4}}) {
		t.Errorf("got %v, and %+v", firsts, set)
	}
}
