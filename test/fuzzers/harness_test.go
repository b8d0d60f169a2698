package fuzzers

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

func libFuzzerHarness(t *testing.T) string {
	// As an OSS-Fuzz script would have it, with the harness in an archive.
	return kit.BundleOf(t, "libfuzzer", `sanshift-cc -O1 -fsanitize=address,fuzzer-no-link -c harness/libfuzzer.c -o "$OUT.o"; ar rcs "$OUT.a" "$OUT.o"
		sanshift-c++ -fsanitize=address "$OUT.a" -fsanitize=fuzzer`)
}

func TestALibFuzzerHarnessTakesFileNames(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "corpus/one", "1")
	kit.Write(t, dir, "two", "22")
	// To look for leaks, libFuzzer would run the input again that has made the buffer of stdout.
	for _, argv := range [][]string{{libFuzzerHarness(t), "-own=1", "corpus"}, {libFuzzerHarness(t) + ".plain", "-detect_leaks=0", "corpus/one"}} {
		if o := kit.Succeed(t, dir, append(argv, "two")...); o.Stdout != "1 bytes\n2 bytes\n" {
			t.Error(o)
		}
	}
	kit.WantBug(t, kit.Run(t, dir, libFuzzerHarness(t), kit.Write(t, dir, "bad", "!abc")), "heap-buffer-overflow")
}

func TestALibFuzzerHarnessRunsManyInputsInAProcess(t *testing.T) {
	t.Parallel()
	for _, store := range append([]string{"asan"}, kit.OurStores...) {
		f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{libFuzzerHarness(t)}, Env: []string{"SANSHIFT_STORE=" + store}})
		// Only the state left by the first two makes the third abort, so that is no crash.
		for _, input := range []string{"first", "second", "third"} {
			f.WantExit(input, 0)
		}
		if saved, _ := filepath.Glob(filepath.Join(f.Dir, "*unrepeated", "*")); len(saved) != 1 || kit.Read(t, saved[0]) != "third" {
			t.Errorf("%s: saved %v", store, saved)
		}
		f.WantCrash("!12345678")
		f.WantExit("always the same", 0)
		want := slices.Clone(f.Coverage)
		for i := range 2100 {
			f.WantExit("always the same", 0)
			if !slices.Equal(f.Coverage, want) {
				t.Fatalf("%s: input %d has another map", store, i)
			}
		}
	}
}

func TestAFLsMacrosWork(t *testing.T) {
	t.Parallel()
	program := kit.BundleOf(t, "loop", "sanshift-cc -O1 -Wall -Wextra -Werror harness/loop.c")
	for _, store := range append([]string{"asan"}, kit.OurStores...) {
		s := kit.Serve(t, forksrv.Options{Bundle: program}, "store="+store)
		var codes []int
		var want []byte
		for range 10 {
			r := s.Want("a longer input", forksrv.OK)
			if want == nil {
				want = slices.Clone(r.Coverage)
			}
			codes = append(codes, r.ExitCode)
			if !slices.Equal(r.Coverage, want) {
				t.Errorf("%s: got the maps %v and %v", store, want, r.Coverage)
			}
		}
		s.Want("!short", forksrv.Crash)
		if !slices.Equal(codes, []int{0, 0, 0, 0, 5, 0, 0, 0, 0, 5}) {
			t.Errorf("%s: got %v", store, codes)
		}
		kit.WantBug(t, kit.Command{Stdin: "!short", Argv: []string{"SANSHIFT_STORE=" + store, program}}.Run(t), "use-after-poison")
	}
	if o := (kit.Command{Stdin: "fine", Argv: []string{program + ".plain"}}).Run(t); o.Status.ExitStatus() != 1 {
		t.Error(o)
	}
}
