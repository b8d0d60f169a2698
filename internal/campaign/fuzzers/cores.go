package fuzzers

import (
	"fmt"
	"os"

	"github.com/shirou/gopsutil/v3/cpu"
	"golang.org/x/sys/unix"
)

// machine is what decides where afl-fuzz runs.
type machine struct {
	// given are the cores that this process may use, of so many in all.
	given []int
	cores int
	// showsAll is set if /proc has every process of the machine, as it has not in a container.
	showsAll bool
}

func thisMachine() (m machine) {
	var set unix.CPUSet
	_ = unix.SchedGetaffinity(os.Getpid(), &set) // with none, nothing is bound
	for core := 0; len(m.given) < set.Count(); core++ {
		if set.IsSet(core) {
			m.given = append(m.given, core)
		}
	}
	m.cores, _ = cpu.Counts(true)
	// The kernel gives its first namespace this number. With hidepid, other users' processes are hidden all the same.
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	m.showsAll = namespace == "pid:[4026531836]" && unix.Access("/proc/1/status", unix.R_OK) == nil
	return m
}

// binding is what afl-fuzz is told of its core.
type binding struct{ options, variables []string }

// binding keeps afl-fuzz and its bundle on one core where that is safe, which saves the time of waking another for each input.
// Left to itself, afl-fuzz takes the first core that looks free in its own /proc, whether or not it was given that.
func (m machine) binding(instance, instances int, isChosen bool) binding {
	switch {
	case isChosen:
		return binding{}
	case len(m.given) > 0 && instances%len(m.given) == 0: // each of our cores gets as many, whoever else uses them
		return binding{options: []string{"-b", fmt.Sprint(m.given[instance%len(m.given)])}}
	case len(m.given) == m.cores && m.showsAll:
		return binding{variables: []string{"AFL_TRY_AFFINITY=1"}}
	default:
		return binding{variables: []string{"AFL_NO_AFFINITY=1"}}
	}
}
