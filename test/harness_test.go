package test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/aflclient"
)

func libFuzzerHarness(t *testing.T) string {
	// As an OSS-Fuzz script would have it, with the harness in an archive.
	return bundleOf(t, "libfuzzer", `sanshift-cc -O1 -fsanitize=address,fuzzer-no-link -c harness/libfuzzer.c -o "$OUT.o"; ar rcs "$OUT.a" "$OUT.o"
		sanshift-c++ -fsanitize=address "$OUT.a" -fsanitize=fuzzer`)
}

func TestALibFuzzerHarnessTakesFileNames(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "corpus/one", "1")
	write(t, dir, "two", "22")
	for _, argv := range [][]string{{libFuzzerHarness(t), "-own=1"}, {libFuzzerHarness(t) + ".plain", "-runs=1"}} {
		if o := succeed(t, dir, append(argv, "corpus", "two")...); o.stdout != "1 bytes\n2 bytes\n" {
			t.Error(o)
		}
	}
	wantBug(t, run(t, dir, libFuzzerHarness(t), write(t, dir, "bad", "!abc")), "heap-buffer-overflow")
}

func TestALibFuzzerHarnessRunsManyInputsInAProcess(t *testing.T) {
	t.Parallel()
	for _, store := range append([]string{"asan"}, ourStores...) {
		f := underFuzzer(t, aflclient.Options{Argv: []string{libFuzzerHarness(t)}, Env: []string{"SANSHIFT_STORE=" + store}})
		// Only the state left by the first two makes the third abort, so that is no crash.
		for _, input := range []string{"first", "second", "third"} {
			f.wantExit(input, 0)
		}
		if saved, _ := filepath.Glob(filepath.Join(f.dir, "*unrepeated", "*")); len(saved) != 1 || read(t, saved[0]) != "third" {
			t.Errorf("%s: saved %v", store, saved)
		}
		f.wantCrash("!12345678")
		f.wantExit("always the same", 0)
		want := slices.Clone(f.Coverage)
		for i := range 2100 {
			if f.wantExit("always the same", 0); !slices.Equal(f.Coverage, want) {
				t.Fatalf("%s: input %d has another map", store, i)
			}
		}
	}
}

func TestAFLsMacrosWork(t *testing.T) {
	t.Parallel()
	program := bundleOf(t, "loop", "sanshift-cc -O1 -Wall -Wextra -Werror harness/loop.c")
	for _, store := range append([]string{"asan"}, ourStores...) {
		s := serve(t, forksrv.Options{Bundle: program}, "store="+store)
		var codes []int
		var want []byte
		for range 10 {
			r := s.want("a longer input", forksrv.OK)
			if want == nil {
				want = slices.Clone(r.Coverage)
			}
			if codes = append(codes, r.ExitCode); !slices.Equal(r.Coverage, want) {
				t.Errorf("%s: got the maps %v and %v", store, want, r.Coverage)
			}
		}
		if s.want("!short", forksrv.Crash); !slices.Equal(codes, []int{0, 0, 0, 0, 5, 0, 0, 0, 0, 5}) {
			t.Errorf("%s: got %v", store, codes)
		}
		wantBug(t, command{stdin: "!short", argv: []string{"SANSHIFT_STORE=" + store, program}}.run(t), "use-after-poison")
	}
	if o := (command{stdin: "fine", argv: []string{program + ".plain"}}).run(t); o.status.ExitStatus() != 1 {
		t.Error(o)
	}
}
