package profiler

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"
)

var (
	everything   = Options{Stores: []Store{MinShadow, RBTree}, Resets: []Reset{Rewind, Fork}}
	shadowRewind = Choice{MinShadow, Rewind, 1}
	treeRewind   = Choice{RBTree, Rewind, 1}
)

// recorded reads the samples that a real server took under Measured.
func recorded(t *testing.T, name string) (samples []Sample) {
	file, err := os.Open("testdata/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		samples = append(samples, Sample{})
		if err := decoder.Decode(&samples[len(samples)-1]); err != nil {
			t.Fatal(err)
		}
	}
	return samples
}

// switches lists a policy's, by the number of the sample after which each comes.
func switches(policy Policy, samples []Sample, options Options) (all []string) {
	for i, s := range samples {
		if d := policy(samples[:i+1], options); d.Choice != s.Choice && d.Reason != "" {
			all = append(all, fmt.Sprint(i+1, " ", d.name()))
		}
	}
	return all
}

func TestMeasuredOnRecordedWorkloads(t *testing.T) {
	for name, want := range map[string][]string{
		"light-then-heavy":  nil, // the tree is tried, and loses
		"threads-then-none": {"4 minshadow with fork", "9 minshadow with rewind"},
	} {
		samples := recorded(t, name)
		if got := switches(Measured, samples, everything); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
		for i := range samples[1:] {
			if try, trial := Measured(samples[:i+1], everything).Try, samples[i+1].Trial; (try == nil) != (trial == nil) || (try != nil && *try != trial.Challenger) {
				t.Errorf("%s: after sample %d it tries %v, and the recording has %v", name, i+1, try, trial)
			}
		}
	}
}

func TestPinnedSettingsStay(t *testing.T) {
	pinned := Options{Stores: []Store{MinShadow}, Resets: []Reset{Rewind}}
	for _, policy := range []Policy{Measured, Threshold} {
		if got := switches(policy, recorded(t, "threads-then-none")[:4], pinned); got != nil {
			t.Errorf("got %q", got)
		}
	}
}

// simulate runs Measured on a workload whose trials the function answers.
func simulate(count int, treeNs func(sample int) uint64) (switched int, trialShare float64) {
	var samples []Sample
	var trialNs, totalNs uint64
	d := Decision{Choice: shadowRewind}
	for i := range count {
		cost := map[Store]uint64{MinShadow: 100_000, RBTree: treeNs(i)}
		s := Sample{Choice: d.Choice, Executions: 1000, Rewound: 1000, ExecNs: cost[d.Store]}
		if d.Try != nil {
			s.Trial = &Trial{*d.Try, cost[d.Try.Store], cost[d.Store], 3 * (cost[d.Try.Store] + cost[d.Store])}
			trialNs += s.Trial.CostNs
		}
		totalNs += s.ExecNs * s.Executions
		samples = append(samples, s)
		if d = Measured(samples, everything); d.Choice != s.Choice {
			switched++
		}
	}
	return switched, float64(trialNs) / float64(totalNs)
}

func TestMeasuredNeedsClearAndRepeatedWins(t *testing.T) {
	for name, c := range map[string]struct {
		treeNs   func(int) uint64
		switched int
	}{
		"a little faster":   {func(int) uint64 { return 95_000 }, 0},
		"faster by turns":   {func(i int) uint64 { return 70_000 + 60_000*uint64(i%2) }, 0},
		"clearly faster":    {func(int) uint64 { return 80_000 }, 1},
		"faster for a time": {func(i int) uint64 { return 80_000 + 60_000*uint64(i/200) }, 2},
	} {
		if switched, share := simulate(400, c.treeNs); switched != c.switched || share == 0 || share > 0.007 {
			t.Errorf("%s: %d switches, and trials took %.4f of the time", name, switched, share)
		}
	}
}

func TestMeasuredLeavesATreeThatInputsOutgrow(t *testing.T) {
	samples := []Sample{{Choice: treeRewind, Executions: 1000, Rewound: 1000, OverBudget: 10}}
	if d := Measured(samples, everything); d.Choice != shadowRewind {
		t.Errorf("got %+v", d)
	}
	if d := Measured(append(samples, Sample{Choice: shadowRewind, Executions: 1000, Rewound: 1000}), everything); d.Try != nil {
		t.Errorf("it tries %+v again at once", d.Try)
	}
}

func TestThresholdHoldsStillOnSamplesOfSingleInputs(t *testing.T) {
	var samples []Sample
	choice, switches := shadowRewind, 0
	for i := range 2500 {
		s := Sample{Choice: choice, Executions: 1, Rewound: uint64(min(i%100, 1))}
		s.Accesses = uint64(i%3) * 800
		samples = append(samples[max(0, len(samples)-255):], s)
		if d := Threshold(samples, everything); d.Choice != choice {
			choice, switches = d.Choice, switches+1
		}
		if choice.Reset != Rewind {
			t.Fatalf("it forks after %d inputs, of which 99%% were rewound", i)
		}
	}
	if switches == 0 || switches > 25 {
		t.Errorf("it switched %d times", switches)
	}
}

func TestThreshold(t *testing.T) {
	samples := recorded(t, "light-then-heavy")
	if light, heavy := Threshold(samples[:1], everything), Threshold(samples, everything); light.Choice != treeRewind || heavy.Choice != shadowRewind {
		t.Errorf("got %+v and %+v", light, heavy)
	}
	forked := Threshold(recorded(t, "threads-then-none")[:1], everything)
	if again := Threshold(slices.Repeat([]Sample{{Choice: forked.Choice}}, forkedSamples), everything); forked.Reset != Fork || again.Reset != Rewind {
		t.Errorf("got %+v and %+v", forked, again)
	}
	for bytes, gib := range map[uint64]int{0: 1, 1 << 30: 1, 1<<30 + 1: 4, 5 << 30: 8, 99 << 30: 16} {
		if d := Threshold([]Sample{{Choice: Choice{MinShadow, Rewind, 4}, HeapBytes: bytes}}, everything); d.HeapGiB != gib {
			t.Errorf("%d bytes: got %+v", bytes, d)
		}
	}
}
