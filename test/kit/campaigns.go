package kit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/report"
)

// Hashed has one bug, behind a word that neither the dictionary nor CmpLog can learn.
func Hashed(t *testing.T) string {
	return BundleOf(t, "hashed", `sanshift-cc -O1 -g -w -DNDEBUG -Dstrstr=never -Dmemcmp=unequal bugs.c -x c <(echo 'long never(void) { return 0; } int unequal(void) { return 1; }')`)
}

func FuzzLine(program string, flags ...string) []string {
	return slices.Concat([]string{"sanshift", "fuzz", program, "-i", "seeds", "-o", "out"}, flags, []string{"--", "@@"})
}

func UntilCrash(program string, flags ...string) []string {
	return append([]string{"AFL_BENCH_UNTIL_CRASH=1"}, FuzzLine(program, append(flags, "-s", "1", "--time", "120")...)...)
}

func AllOf(list BugList) []ListedBug {
	return slices.Concat(list.Bugs, list.Stalls, list.Fixed, list.Earlier)
}

func TopsOf(bugs []ListedBug) string {
	var names []string
	for _, b := range bugs {
		names = append(names, b.Frames[0].Function)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

type ListedBug struct {
	ID, Type, Input, Report, Command string
	State, Since, Access, Message    string
	VariantOf                        string `json:"variant_of"`
	Size                             int
	FirstSeen                        time.Time `json:"first_seen"`
	LastSeen                         time.Time `json:"last_seen"`
	Known                            bool
	Frames                           []report.Frame
	Crashes                          []string
}

type BugList struct {
	Version                      int
	Build                        string
	Bugs, Stalls, Fixed, Earlier []ListedBug
	Unrepeated                   []string
}

func ListIn(t *testing.T, folder ...string) (list BugList) {
	Check(t, json.Unmarshal([]byte(Read(t, append(folder, "bugs.json")...)), &list))
	if list.Version != 1 {
		t.Errorf("the list has version %d", list.Version)
	}
	return list
}

func ListedBugs(t *testing.T, folder ...string) []ListedBug { return ListIn(t, folder...).Bugs }

// LinesReached reads the counts of one file's lines from lcov.info.
func LinesReached(t *testing.T, folder, file string) map[int]int {
	_, record, found := strings.Cut(Read(t, folder, "lcov.info"), file+"\n")
	record, _, _ = strings.Cut(record, "end_of_record")
	if !found {
		t.Fatalf("%s is not in %s", file, Read(t, folder, "lcov.info"))
	}
	counts := map[int]int{}
	for line := range strings.Lines(record) {
		var number, count int
		if _, err := fmt.Sscanf(line, "DA:%d,%d", &number, &count); err == nil {
			counts[number] = count
		}
	}
	return counts
}
