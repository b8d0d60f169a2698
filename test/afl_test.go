package test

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
)

func greet(t *testing.T) string {
	return bundleOf(t, "greet", "sanshift-cc -O1 -g ../../examples/demo/greet.c")
}

func crashesIn(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "out", "default", "crashes", "id*"))
	return paths
}

func fuzzerStat(t *testing.T, dir, name string) float64 {
	value, err := strconv.ParseFloat(regexp.MustCompile(name + `\s*: ([\d.]+)`).FindStringSubmatch(read(t, dir, "out/default/fuzzer_stats"))[1], 64)
	check(t, err)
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
			write(t, dir, "in/seed", "NAME=Ada\n")
			succeed(t, dir, "AFL_BENCH_UNTIL_CRASH=1", "SANSHIFT_TRACE=trace", "A=-s 1 -V 120 -t 1000 -i in -o out", "B="+greet(t), "bash", "-c", line)
			crashes := crashesIn(dir)
			if len(crashes) == 0 || fuzzerStat(t, dir, "stability") < 99 {
				t.Fatal(read(t, dir, "out/default/fuzzer_stats"))
			}
			wantBug(t, run(t, "", greet(t), crashes[0]), "heap-buffer-overflow")
			succeed(t, "", greet(t)+".plain", crashes[0])
			// afl-fuzz ends its target with SIGKILL, and the last line must come all the same.
			eventually(t, "the trace had the totals", func() bool {
				lines := readTrace(t, filepath.Join(dir, "trace"))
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
	write(t, dir, "bulk.c", bulk)
	write(t, dir, "in/a", "work 1")
	write(t, dir, "in/b", "work 1 the same again")
	write(t, dir, "in/c", "exit 0")
	write(t, dir, "crash", "index 10 and a long tail that does not matter")
	shell(t, dir, `sanshift-cc -c bulk.c; sanshift-cc -O1 -c `+testdata+`/workload.c
		sanshift-cc bulk.o workload.o -o big; sanshift build -q --stores minshadow big
		afl-showmap -q -o one -- ./big.fuzz in/a
		afl-showmap -q -i in -o maps -- ./big.fuzz @@
		afl-showmap -q -o piped -- ./big.fuzz < in/a
		AFL_ALLOW_TMP=1 afl-cmin -i in -o fewer -- ./big.fuzz @@
		afl-tmin -i crash -o small -- ./big.fuzz @@`)
	edge, _, _ := strings.Cut(read(t, dir, "one"), ":")
	if number, _ := strconv.Atoi(edge); number < 65536 || read(t, dir, "one") != read(t, dir, "maps/a") || read(t, dir, "maps/a") == read(t, dir, "maps/c") {
		t.Errorf("got the maps\n%s\n%s", read(t, dir, "one"), read(t, dir, "maps/a"))
	}
	if kept, _ := os.ReadDir(filepath.Join(dir, "fewer")); len(kept) != 2 || len(read(t, dir, "small")) > 12 || read(t, dir, "piped") == "" {
		t.Errorf("afl-cmin kept %v, and afl-tmin made %q", kept, read(t, dir, "small"))
	}
	if o := run(t, dir, "afl-showmap", "-o", "crashed", "--", "./big.fuzz", "small"); o.status.ExitStatus() != 2 {
		t.Errorf("afl-showmap saw no crash: %v", o)
	}
	if size, _ := strconv.Atoi(strings.TrimSpace(succeed(t, dir, "AFL_DUMP_MAP_SIZE=1", "./big.fuzz").stdout)); size < 70000 {
		t.Errorf("the map's size is given as %d", size)
	}
}

func TestBundleShowsAFLNoMisleadingStrings(t *testing.T) {
	t.Parallel()
	content := read(t, workload(t))
	for _, text := range []string{"##SIG_AFL_DEFER_FORKSRV##", "__asan_init", "__msan_init", "__lsan_init"} {
		if strings.Contains(content, text) {
			t.Errorf("the bundle holds %s", text)
		}
	}
	// This one has AFL++ 5 offer its futex, which a bundle with an emulator would decline.
	const persistent = "##SIG_AFL_PERSISTENT##\x00"
	if !strings.Contains(content, persistent) || strings.Contains(read(t, strippedWorkload(t)), persistent) {
		t.Error("only a compiled bundle is to pass for a persistent target")
	}
}

// eachDelivery runs a test with a file and with stdin, through shared memory and not, under both resets.
func eachDelivery(t *testing.T, test func(t *testing.T, f fuzzed)) {
	for _, args := range [][]string{{"@@"}, {}} {
		for _, fileInput := range []bool{false, true} {
			for _, reset := range []string{"fork", "rewind"} {
				t.Run(fmt.Sprint(args, fileInput, reset), func(t *testing.T) {
					test(t, underFuzzer(t, aflclient.Options{Argv: append([]string{workload(t)}, args...), FileInput: fileInput, Env: []string{"SANSHIFT_RESET=" + reset}}))
				})
			}
		}
	}
}

func TestOutcomesReachTheFuzzer(t *testing.T) {
	t.Parallel()
	eachDelivery(t, func(t *testing.T, f fuzzed) {
		for range 10 {
			f.wantExit("exit 23 and a longer input", 23)
			f.wantExit("exit", 0)
			f.wantCrash("index 10")
			f.wantCrash("delete 10")
			f.wantCrash("signal 11")
			f.wantExit("", 2)
		}
		f.Timeout = 30 * time.Millisecond
		for _, input := range []string{"hang 0", "hang 1", "sleep 100000"} {
			if r := f.run(input); !r.TimedOut {
				t.Errorf("%s: got %+v", input, r)
			}
		}
		f.Timeout = time.Minute
		f.wantExit("exit 3", 3)
	})
}

func TestATimeoutAtTheLastMomentIsNeverACrash(t *testing.T) {
	t.Parallel()
	f := underFuzzer(t, aflclient.Options{Argv: []string{workload(t), "@@"}})
	f.Timeout = 2 * time.Millisecond
	for i := range 300 {
		if r := f.run(fmt.Sprint("sleep ", i%3*(3+i%9))); r.Crashed() {
			t.Fatalf("run %d: got %+v", i, r)
		}
	}
}

func TestASlowConfirmationDoesNotLoseTheCrash(t *testing.T) {
	t.Parallel()
	f := underFuzzer(t, aflclient.Options{Argv: []string{workload(t), "@@"}})
	f.wantExit("exit 0", 0)
	f.Timeout = 1500 * time.Millisecond // enough for one run, and not for two
	if r := f.run("slowbug 900"); !r.TimedOut {
		t.Fatalf("got %+v", r)
	}
	f.wantCrash("slowbug 900")
}

// The second run gets no more time than the first, or each such input would stall a campaign for seconds.
func TestAHangThatNeedsALargerHeapTimesOutAsAnyOther(t *testing.T) {
	t.Parallel()
	f := underFuzzer(t, aflclient.Options{Argv: []string{workload(t), "@@"}})
	f.Timeout = 100 * time.Millisecond
	if r := f.run("bighang 2000"); !r.TimedOut {
		t.Errorf("got %+v", r)
	}
	f.Timeout = time.Minute
	f.wantCrash("behind 2000")
}

func TestReportsAreLoggedUnderTheFuzzer(t *testing.T) {
	t.Parallel()
	f := underFuzzer(t, aflclient.Options{Argv: []string{workload(t), "@@"}, Env: []string{"ASAN_OPTIONS=log_path=logs/report"}})
	f.wantCrash("global 10")
	logs, _ := filepath.Glob(filepath.Join(f.dir, "logs", "report.*"))
	if len(logs) != 1 {
		t.Fatalf("got %v", logs)
	}
	if r, err := report.Parse(read(t, logs[0])); err != nil || r.Bug != "global-buffer-overflow" || r.Stack[0].Function != "main" {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestAStartUpErrorReachesTheFuzzersUser(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "in/seed", "exit 0")
	o := run(t, dir, "SANSHIFT_STORE=tree", "afl-fuzz", "-V", "5", "-i", "in", "-o", "out", "--", workload(t), "@@")
	if o.status == 0 || !strings.Contains(o.stderr, `SANSHIFT_STORE is "tree"`) {
		t.Error(o)
	}
}
