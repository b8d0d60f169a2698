package generated

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

const batchSize = 250

var levels = []string{"-O0", "-O1", "-O2", "-O3"}

// Options says which programs to compare.
type Options struct {
	// Seed is that of the first program. The others count up from it.
	Seed     uint64
	Programs int
	// Tools is the folder of sanshift's commands. If it is empty, they are on the PATH.
	Tools string
	// Keep is the folder that gets the sources of each program that differs.
	Keep string
}

// Difference is a miss or a false alarm.
type Difference struct {
	Seed                    uint64
	Level, Checker, Planted string
	FalseAlarm              bool
}

func (d Difference) String() string {
	if d.FalseAlarm {
		return fmt.Sprintf("seed %d %s: %s raises a false alarm", d.Seed, d.Level, d.Checker)
	}
	return fmt.Sprintf("seed %d %s: %s misses the %s", d.Seed, d.Level, d.Checker, d.Planted)
}

// Result counts each program once for each level.
type Result struct {
	Planted int
	// Caught counts the bad twins that were reported, by the name of a row of the summary.
	Caught      map[string]int
	Differences []Difference
}

func (r Result) String() string {
	var out strings.Builder
	for _, d := range r.Differences {
		fmt.Fprintln(&out, d)
	}
	fmt.Fprintf(&out, "%d planted bugs, at %s\n", r.Planted, strings.Join(levels, " "))
	fmt.Fprintf(&out, "%-22s %7s %7s %13s\n", "", "caught", "missed", "false alarms")
	for _, c := range append([]checker{reference}, checkers...) {
		name := c.String()
		missed := fmt.Sprint(r.count(name, false))
		if c.inexact {
			missed = "-"
		}
		fmt.Fprintf(&out, "%-22s %7d %7s %13d\n", name, r.Caught[name], missed, r.count(name, true))
	}
	return out.String()
}

func (r Result) count(name string, falseAlarm bool) (n int) {
	for _, d := range r.Differences {
		if d.Checker == name && d.FalseAlarm == falseAlarm {
			n++
		}
	}
	return n
}

// add judges one program at one level. Stock ASan is judged too: a report on a
// good twin would mean that the generator is wrong.
func (r *Result) add(p program, level string, c checker, got, byStock verdict) {
	if got.bad {
		r.Caught[c.String()]++
	}
	if got.good {
		r.Differences = append(r.Differences, Difference{p.seed, level, c.String(), p.planted, true})
	}
	if byStock.bad && !got.bad && !c.inexact {
		r.Differences = append(r.Differences, Difference{p.seed, level, c.String(), p.planted, false})
	}
}

func (r *Result) addBatch(b batch, verdicts map[checker][]verdict) {
	r.Planted += len(b.programs)
	for c, got := range verdicts {
		for i, p := range b.programs {
			r.add(p, b.level, c, got[i], verdicts[reference][i])
		}
	}
}

// Compare runs both twins of each program, at each level, under stock ASan, as a checked program and in each store.
func Compare(ctx context.Context, o Options) (Result, error) {
	scratch, err := os.MkdirTemp("", "sanshift-generated-")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(scratch)
	programs := make([]program, o.Programs)
	for i := range programs {
		programs[i] = generate(o.Seed + uint64(i))
	}

	result := Result{Caught: map[string]int{}}
	var mutex sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for some := range slices.Chunk(programs, batchSize) {
		for _, level := range levels {
			b := batch{some, level, filepath.Join(scratch, fmt.Sprint(some[0].seed, level)), o.Tools}
			group.Go(func() error {
				verdicts, err := b.verdicts(ctx)
				if err != nil {
					return fmt.Errorf("the programs from seed %d at %s: %w", some[0].seed, level, err)
				}
				mutex.Lock()
				defer mutex.Unlock()
				result.addBatch(b, verdicts)
				return os.RemoveAll(b.folder)
			})
		}
	}
	if err := group.Wait(); err != nil {
		return Result{}, err
	}
	slices.SortFunc(result.Differences, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(a.Seed, b.Seed), cmp.Compare(a.String(), b.String()))
	})
	return result, keep(o.Keep, result.Differences)
}

// keep writes each differing program to a folder that is named by its seed.
func keep(parent string, differences []Difference) error {
	for _, d := range differences {
		folder := filepath.Join(parent, fmt.Sprint(d.Seed))
		if err := os.RemoveAll(folder); err != nil {
			return err
		}
		if err := writeSources(folder, []program{generate(d.Seed)}); err != nil {
			return err
		}
	}
	return nil
}
