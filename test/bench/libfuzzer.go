package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/sanshift/sanshift/internal/toolchain"
)

// clusterFuzzOptions are those of OSS-Fuzz's runner that bear on speed or on what is found.
const clusterFuzzOptions = "alloc_dealloc_mismatch=0:allocator_may_return_null=1:allocator_release_to_os_interval_ms=500:check_malloc_usable_size=0:" +
	"detect_odr_violation=0:detect_leaks=1:detect_stack_use_after_return=1:handle_abort=1:handle_sigill=1:max_uar_stack_size_log=16:" +
	"quarantine_size_mb=10:symbolize=0"

const ossFuzzFlags = "-O1 -fno-omit-frame-pointer -gline-tables-only -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION"

var (
	bareLibFuzzer = side{name: "libFuzzer", build: build{name: "libfuzzer"}}
	asanLibFuzzer = side{name: "libFuzzer ASan", build: build{name: "libfuzzer-asan"}}
	ourLibFuzzer  = side{name: "libfuzzer", build: ourBuild}
)

// harness builds a target, unless that is kept, and gives the folder with it and its seeds.
func (b *bench) harness(t target, s side) (string, error) {
	if t.isRust {
		return b.rustHarness(t, s)
	}
	folder := b.recipeFolder(t, s.build)
	if b.programs[folder] != "" || (!s.isOurs() && exists(filepath.Join(folder, "target"))) {
		return folder, nil
	}
	llvm, err := toolchain.Find()
	if err != nil {
		return "", err
	}
	cc, cxx, sanitizer := llvm.Tool("clang"), llvm.Tool("clang++"), " "+cmp.Or(t.sanitizers, "-fsanitize=address")
	if s.build.tool() != "" {
		cc, cxx = s.build.cc, s.build.cxx
	} else if s.name == bareLibFuzzer.name {
		sanitizer = ""
	}
	flags := ossFuzzFlags + " -fsanitize=fuzzer-no-link" + sanitizer
	b.programs[folder] = folder
	return folder, b.followRecipe(t, s.build, "CC="+cc, "CXX="+cxx, "CFLAGS="+flags, "CXXFLAGS="+flags, "LIB_FUZZING_ENGINE=-fsanitize=fuzzer", "SANSHIFT_ENGINE=libfuzzer")
}

// loadWatcher keeps libFuzzer's output, and notes when it has run its corpus.
type loadWatcher struct {
	text     []byte
	loadedAt time.Time
}

func (w *loadWatcher) Write(text []byte) (int, error) {
	w.text = append(w.text, text...)
	if w.loadedAt.IsZero() && loaded.Match(w.text) {
		w.loadedAt = time.Now()
	}
	return len(text), nil
}

var (
	loaded        = regexp.MustCompile(`#(\d+)\tINITED cov: (\d+)`)
	executedUnits = regexp.MustCompile(`stat::number_of_executed_units: (\d+)`)
)

// runLibFuzzer gives the edges of the corpus that it began with, and its speed from then on. Loading a corpus costs all
// sides the same, and would weigh far more in a round than in a real campaign.
func runLibFuzzer(folder string, args ...string) (m measurement, _ error) {
	var out loadWatcher
	cmd := exec.Command(filepath.Join(folder, "target"), append(args, "-timeout=25", "-rss_limit_mb=2560", "-print_final_stats=1")...)
	cmd.Dir, cmd.Env, cmd.Stderr = folder, append(os.Environ(), "ASAN_OPTIONS="+clusterFuzzOptions), &out
	err := cmd.Run()
	first, last := loaded.FindSubmatch(out.text), executedUnits.FindSubmatch(out.text)
	if err != nil || first == nil || last == nil {
		return m, fmt.Errorf("%s: %v\n%s", cmd, cmd.ProcessState, tail(out.text))
	}
	number := func(digits []byte) float64 {
		value, _ := strconv.ParseFloat(string(digits), 64)
		return value
	}
	return measurement{perSecond: (number(last[1]) - number(first[1])) / time.Since(out.loadedAt).Seconds(), edges: number(first[2])}, nil
}

// grownCorpus is what all sides begin with, as ClusterFuzz begins with the corpus of earlier days. It is kept.
func grownCorpus(neutral string) (string, error) {
	grown, growing := filepath.Join(neutral, "grown"), filepath.Join(neutral, "growing")
	if exists(grown) {
		return grown, nil
	}
	if err := os.MkdirAll(growing, 0o755); err != nil {
		return "", err
	}
	if _, err := runLibFuzzer(neutral, growing, "seeds", "-seed=1", "-max_total_time=20"); err != nil {
		return "", err
	}
	return grown, os.Rename(growing, grown)
}

// libFuzzerCampaign has the build without a sanitizer count the edges of the corpus that a side leaves.
func (b *bench) libFuzzerCampaign(t target, s side, round int) (m measurement, err error) {
	folder, err := b.harness(t, s)
	neutral, neutralErr := b.harness(t, bareLibFuzzer)
	corpus := filepath.Join(folder, "corpus")
	if err := errors.Join(err, neutralErr, os.RemoveAll(corpus), os.MkdirAll(corpus, 0o755)); err != nil {
		return m, err
	}
	grown, err := grownCorpus(neutral)
	if err != nil {
		return m, err
	}
	if m, err = runLibFuzzer(folder, corpus, grown, "seeds", fmt.Sprint("-seed=", round+2), fmt.Sprint("-max_total_time=", b.seconds)); err != nil {
		return m, err
	}
	left, err := runLibFuzzer(neutral, corpus, grown, "seeds", "-runs=0")
	m.edges = left.edges
	return m, err
}

func (b *bench) libFuzzer() error {
	all, err := b.recipesIn("test/bench/harnesses")
	if err != nil {
		return err
	}
	r, err := b.underLibFuzzer("Under libFuzzer", all)
	if err == nil {
		r.printHeldOutApart("the harnesses")
	}
	return err
}

func (b *bench) underLibFuzzer(title string, all []target) (results, error) {
	r, err := interleave(b.runs, all, b.chooseSides(bareLibFuzzer, asanLibFuzzer, ourLibFuzzer), b.libFuzzerCampaign)
	if err == nil && len(r.targets) > 0 {
		r.print(title, speed, times(asanLibFuzzer), times(bareLibFuzzer), edges)
	}
	return r, err
}
