package fuzzers

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

var newRun = regexp.MustCompile(`(?m)^#[2-9]\d{3}\tNEW `)

func TestLibFuzzerIsShownEachFeatureThatIsNotCommon(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{"counters": "-O1", "extra-counters": "-O1 -DEXTRA"} {
		var runs [2][]string
		for i, compiler := range []string{"clang", "sanshift-cc"} {
			program := kit.MakeOnce(t, "phases-"+name+compiler, compiler+" "+flags+` -fsanitize=fuzzer,address libfuzzer/phases.c -o "$OUT"`)
			runs[i] = newRun.FindAllString(kit.Succeed(t, t.TempDir(), program, "-runs=6000", "-seed=1", "-reduce_inputs=0", "-detect_leaks=0").Stderr, -1)
		}
		if len(runs[0]) < 90 || !slices.Equal(runs[0], runs[1]) {
			t.Errorf("%s: clang's build has found something new in %q, and ours in %q", name, runs[0], runs[1])
		}
	}
}

func TestLibFuzzerStillShrinksAnInputWhoseFeaturesAreCommon(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/long", strings.Repeat("x", 4000))
	kit.Write(t, dir, "late.c", `__attribute__((noinline)) static void count(void) { static volatile int sink; sink++; }
	__attribute__((no_sanitize("coverage"))) int LLVMFuzzerTestOneInput(const char *data, long size) {
		static int runs;
		if (size >= 4000 || ++runs > 5000)
			count();
		return 0;
	}`)
	kit.Shell(t, dir, "sanshift-cc -O1 -fsanitize=fuzzer,address late.c -o late")
	if o := kit.Succeed(t, dir, "./late", "seeds", "-seed=1", "-runs=100000"); !regexp.MustCompile(`DONE .* corp: \d+/\d{1,2}b`).MatchString(o.Stderr) {
		t.Error(o)
	}
}

func TestLargeBlocksUnderLibFuzzerAreFreshAndCostWhatIsTouched(t *testing.T) {
	t.Parallel()
	dir, program := t.TempDir(), kit.MakeOnce(t, "large-blocks", `sanshift-cc -O1 -g -fsanitize=fuzzer,address libfuzzer/large.c -o "$OUT"`)
	run := func(input string) kit.Outcome {
		return kit.Run(t, dir, "ASAN_OPTIONS=quarantine_size_mb=10", program, "-malloc_limit_mb=4000", kit.Write(t, dir, input, input))
	}
	wantAll(t, run("z"), 0)
	kit.WantBug(t, run("f"), "heap-use-after-free")
	// The shadow of the small ones takes 125 MiB.
	o := run("l")
	if resident, err := strconv.Atoi(strings.SplitN(o.Stdout, "\n", 2)[0]); err != nil || resident > 300 {
		t.Error(o)
	}
}
