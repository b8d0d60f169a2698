package test

import (
	"path/filepath"
	"testing"

	"github.com/sanshift/sanshift/test/aflclient"
)

func TestArgumentsMayBeMadeFromTheInputByAPreloadedHook(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, "interposers")
	shell(t, dir, `gcc -shared -fPIC arguments.c -o hook.so
		sanshift-cc takes_argument.c -o prog; sanshift build -q prog -o prog.fuzz --stores token
		gcc takes_argument.c -o closed; sanshift build -q --binary closed -o closed.fuzz`)
	for _, c := range [][]string{{"prog.fuzz", "SANSHIFT_RESET=rewind"}, {"prog.fuzz", "SANSHIFT_RESET=fork"}, {"prog.fuzz", "SANSHIFT_STORE=asan"}, {"closed.fuzz", "SANSHIFT_RESET=rewind"}} {
		for _, when := range []string{"EARLY=1", "LATE=1"} {
			t.Run(c[0]+" "+c[1]+" "+when, func(t *testing.T) {
				f := underFuzzer(t, aflclient.Options{Argv: []string{filepath.Join(dir, c[0])}, Env: []string{c[1], when, "LD_PRELOAD=" + filepath.Join(dir, "hook.so")}})
				f.wantExit("a", 'a')
				f.wantExit("b", 'b')
				f.wantCrash("X")
				f.wantExit("c", 'c')
			})
		}
	}
}

func TestAMallocThatPassesRequestsOnIsChecked(t *testing.T) {
	t.Parallel()
	for _, next := range []string{"SANITIZER", "LIBC", "LOADER"} {
		program := bundleOf(t, "own-malloc-"+next, "sanshift-cc -w -fno-builtin -DNEXT="+next+" interposers/own_malloc.c")
		for _, store := range []string{"minshadow", "rbtree", "token"} {
			succeed(t, ".", "SANSHIFT_STORE="+store, program)
			wantBug(t, run(t, ".", "SANSHIFT_STORE="+store, program, "overflow"), "heap-buffer-overflow")
		}
	}
}

func TestADeeplyBoundLibrarySharesTheHeap(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, "interposers")
	shell(t, dir, `sanshift-c++ deep.cpp -o prog; sanshift build -q prog -o prog.fuzz --stores token`)
	for _, compiler := range []string{"g++", "sanshift-c++"} {
		succeed(t, dir, compiler, "-shared", "-fPIC", "-DLIBRARY", "deep.cpp", "-o", "deep.so")
		succeed(t, dir, "./prog.fuzz")
		wantBug(t, run(t, dir, "./prog.fuzz", "overflow"), "heap-buffer-overflow")
	}
	wantRefusal(t, run(t, dir, "SANSHIFT_STORE=asan", "./prog.fuzz"), "the asan variant cannot load", "RTLD_DEEPBIND")
}
