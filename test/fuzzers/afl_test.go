package fuzzers

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sanshift/sanshift/report"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

func fuzzerStat(t *testing.T, dir, name string) float64 {
	value, err := strconv.ParseFloat(regexp.MustCompile(name + `\s*: ([\d.]+)`).FindStringSubmatch(kit.Read(t, dir, "out/default/fuzzer_stats"))[1], 64)
	kit.Check(t, err)
	return value
}

func TestAFLFuzzFindsThePlantedBug(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]string{
		"file":      "afl-fuzz $A -- $B @@",
		"stdin":     "afl-fuzz $A -- $B",
		"own file":  "afl-fuzz $A -f named -- $B named",
		"rbtree":    "SANSHIFT_STORE=rbtree SANSHIFT_RESET=fork afl-fuzz $A -- $B @@",
		"minshadow": "SANSHIFT_STORE=minshadow SANSHIFT_RESET=fork afl-fuzz $A -- $B",
		"token":     "SANSHIFT_STORE=token afl-fuzz $A -- $B @@",
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			kit.Write(t, dir, "in/seed", "NAME=Ada\n")
			kit.Succeed(t, dir, "AFL_BENCH_UNTIL_CRASH=1", "SANSHIFT_TRACE=trace", "A=-s 1 -V 120 -t 1000 -i in -o out", "B="+kit.Greet(t), "bash", "-c", line)
			crashes := kit.CrashesIn(dir)
			if len(crashes) == 0 || fuzzerStat(t, dir, "stability") < 99 {
				t.Fatal(kit.Read(t, dir, "out/default/fuzzer_stats"))
			}
			kit.WantBug(t, kit.Run(t, "", kit.Greet(t), crashes[0]), "heap-buffer-overflow")
			kit.Succeed(t, "", kit.Greet(t)+".plain", crashes[0])
			// afl-fuzz ends its target with SIGKILL, and the last line must come all the same.
			kit.Eventually(t, "the trace had the totals", func() bool {
				lines := kit.ReadTrace(t, filepath.Join(dir, "trace"))
				return len(lines) > 0 && float64(lines[len(lines)-1].Executions) >= fuzzerStat(t, dir, "execs_done")
			})
		})
	}
}

func TestAFLToolsWorkWithMoreThan65536Edges(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// These functions push main's edges up.
	bulk := "static volatile int v;\n#define BODY " + strings.Repeat("if (v) v = 1; ", 100) + "\n"
	for i := range 350 {
		bulk += fmt.Sprintf("void f%d(void) { BODY }\n", i)
	}
	kit.Write(t, dir, "bulk.c", bulk)
	kit.Write(t, dir, "in/a", "work 1")
	kit.Write(t, dir, "in/b", "work 1 the same again")
	kit.Write(t, dir, "in/c", "exit 0")
	kit.Write(t, dir, "crash", "index 10 and a long tail that does not matter")
	kit.Shell(t, dir, `sanshift-cc -c bulk.c; sanshift-cc -O1 -c `+kit.Testdata+`/workload.c
		sanshift-cc bulk.o workload.o -o big; sanshift build -q --stores minshadow big
		afl-showmap -q -o one -- ./big.fuzz in/a
		afl-showmap -q -i in -o maps -- ./big.fuzz @@
		afl-showmap -q -o piped -- ./big.fuzz < in/a
		AFL_ALLOW_TMP=1 afl-cmin -i in -o fewer -- ./big.fuzz @@
		afl-tmin -i crash -o small -- ./big.fuzz @@`)
	edge, _, _ := strings.Cut(kit.Read(t, dir, "one"), ":")
	if number, _ := strconv.Atoi(edge); number < 65536 || kit.Read(t, dir, "one") != kit.Read(t, dir, "maps/a") || kit.Read(t, dir, "maps/a") == kit.Read(t, dir, "maps/c") {
		t.Errorf("got the maps\n%s\n%s", kit.Read(t, dir, "one"), kit.Read(t, dir, "maps/a"))
	}
	if kept, _ := os.ReadDir(filepath.Join(dir, "fewer")); len(kept) != 2 || len(kit.Read(t, dir, "small")) > 12 || kit.Read(t, dir, "piped") == "" {
		t.Errorf("afl-cmin kept %v, and afl-tmin made %q", kept, kit.Read(t, dir, "small"))
	}
	if o := kit.Run(t, dir, "afl-showmap", "-o", "crashed", "--", "./big.fuzz", "small"); o.Status.ExitStatus() != 2 {
		t.Errorf("afl-showmap saw no crash: %v", o)
	}
	if size, _ := strconv.Atoi(strings.TrimSpace(kit.Succeed(t, dir, "AFL_DUMP_MAP_SIZE=1", "./big.fuzz").Stdout)); size < 70000 {
		t.Errorf("the map's size is given as %d", size)
	}
}

func TestBundleShowsAFLNoMisleadingStrings(t *testing.T) {
	t.Parallel()
	content := kit.Read(t, kit.Workload(t))
	for _, text := range []string{"##SIG_AFL_DEFER_FORKSRV##", "__asan_init", "__msan_init", "__lsan_init"} {
		if strings.Contains(content, text) {
			t.Errorf("the bundle holds %s", text)
		}
	}
	// This one has AFL++ 5 offer its futex, which a bundle with an emulator would decline.
	const persistent = "##SIG_AFL_PERSISTENT##\x00"
	if !strings.Contains(content, persistent) || strings.Contains(kit.Read(t, kit.StrippedWorkload(t)), persistent) {
		t.Error("only a compiled bundle is to pass for a persistent target")
	}
}

// eachDelivery runs a test with a file and with stdin, through shared memory and not, under both resets.
func eachDelivery(t *testing.T, test func(t *testing.T, f kit.Fuzzed)) {
	for _, args := range [][]string{{"@@"}, {}} {
		for _, fileInput := range []bool{false, true} {
			for _, reset := range []string{"fork", "rewind"} {
				t.Run(fmt.Sprint(args, fileInput, reset), func(t *testing.T) {
					test(t, kit.UnderFuzzer(t, aflclient.Options{Argv: append([]string{kit.Workload(t)}, args...), FileInput: fileInput, Env: []string{"SANSHIFT_RESET=" + reset}}))
				})
			}
		}
	}
}

func TestOutcomesReachTheFuzzer(t *testing.T) {
	t.Parallel()
	eachDelivery(t, func(t *testing.T, f kit.Fuzzed) {
		for range 10 {
			f.WantExit("exit 23 and a longer input", 23)
			f.WantExit("exit", 0)
			f.WantCrash("index 10")
			f.WantCrash("delete 10")
			f.WantCrash("signal 11")
			f.WantExit("", 2)
		}
		f.Timeout = 30 * time.Millisecond
		for _, input := range []string{"hang 0", "hang 1", "sleep 100000"} {
			if r := f.Run(input); !r.TimedOut {
				t.Errorf("%s: got %+v", input, r)
			}
		}
		f.Timeout = time.Minute
		f.WantExit("exit 3", 3)
	})
}

func TestATimeoutAtTheLastMomentIsNeverACrash(t *testing.T) {
	t.Parallel()
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}})
	f.Timeout = 2 * time.Millisecond
	for i := range 300 {
		if r := f.Run(fmt.Sprint("sleep ", i%3*(3+i%9))); r.Crashed() {
			t.Fatalf("run %d: got %+v", i, r)
		}
	}
}

func TestASlowConfirmationDoesNotLoseTheCrash(t *testing.T) {
	t.Parallel()
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}})
	f.WantExit("exit 0", 0)
	f.Timeout = 1500 * time.Millisecond // enough for one run, and not for two
	if r := f.Run("slowbug 900"); !r.TimedOut {
		t.Fatalf("got %+v", r)
	}
	f.WantCrash("slowbug 900")
}

// The second run gets no more time than the first, or each such input would stall a campaign for seconds.
func TestAHangThatNeedsALargerHeapTimesOutAsAnyOther(t *testing.T) {
	t.Parallel()
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}})
	f.Timeout = 100 * time.Millisecond
	if r := f.Run("bighang 2000"); !r.TimedOut {
		t.Errorf("got %+v", r)
	}
	f.Timeout = time.Minute
	f.WantCrash("behind 2000")
}

func TestReportsAreLoggedUnderTheFuzzer(t *testing.T) {
	t.Parallel()
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{kit.Workload(t), "@@"}, Env: []string{"ASAN_OPTIONS=log_path=logs/report"}})
	f.WantCrash("global 10")
	logs, _ := filepath.Glob(filepath.Join(f.Dir, "logs", "report.*"))
	if len(logs) != 1 {
		t.Fatalf("got %v", logs)
	}
	if r, err := report.Parse(kit.Read(t, logs[0])); err != nil || r.Bug != "global-buffer-overflow" || r.Stack[0].Function != "main" {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestAStartUpErrorReachesTheFuzzersUser(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "in/seed", "exit 0")
	o := kit.Run(t, dir, "SANSHIFT_STORE=tree", "afl-fuzz", "-V", "5", "-i", "in", "-o", "out", "--", kit.Workload(t), "@@")
	if o.Status == 0 || !strings.Contains(o.Stderr, `SANSHIFT_STORE is "tree"`) {
		t.Error(o)
	}
}
