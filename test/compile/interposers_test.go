package compile

import (
	"path/filepath"
	"testing"

	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

func TestArgumentsMayBeMadeFromTheInputByAPreloadedHook(t *testing.T) {
	t.Parallel()
	dir := kit.CopyOf(t, "interposers")
	kit.Shell(t, dir, `gcc -shared -fPIC arguments.c -o hook.so
		sanshift-cc takes_argument.c -o prog; sanshift build -q prog -o prog.fuzz --stores token
		gcc takes_argument.c -o closed; sanshift build -q --binary closed -o closed.fuzz`)
	for _, c := range [][]string{{"prog.fuzz", "SANSHIFT_RESET=rewind"}, {"prog.fuzz", "SANSHIFT_RESET=fork"}, {"prog.fuzz", "SANSHIFT_STORE=asan"}, {"closed.fuzz", "SANSHIFT_RESET=rewind"}} {
		for _, when := range []string{"EARLY=1", "LATE=1"} {
			t.Run(c[0]+" "+c[1]+" "+when, func(t *testing.T) {
				f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{filepath.Join(dir, c[0])}, Env: []string{c[1], when, "LD_PRELOAD=" + filepath.Join(dir, "hook.so")}})
				f.WantExit("a", 'a')
				f.WantExit("b", 'b')
				f.WantCrash("X")
				f.WantExit("c", 'c')
			})
		}
	}
}

func TestAMallocThatPassesRequestsOnIsChecked(t *testing.T) {
	t.Parallel()
	for _, next := range []string{"SANITIZER", "LIBC", "LOADER"} {
		program := kit.BundleOf(t, "own-malloc-"+next, "sanshift-cc -w -fno-builtin -DNEXT="+next+" interposers/own_malloc.c")
		for _, store := range []string{"minshadow", "rbtree", "token"} {
			kit.Succeed(t, ".", "SANSHIFT_STORE="+store, program)
			kit.WantBug(t, kit.Run(t, ".", "SANSHIFT_STORE="+store, program, "overflow"), "heap-buffer-overflow")
		}
	}
}

func TestADeeplyBoundLibrarySharesTheHeap(t *testing.T) {
	t.Parallel()
	dir := kit.CopyOf(t, "interposers")
	kit.Shell(t, dir, `sanshift-c++ deep.cpp -o prog; sanshift build -q prog -o prog.fuzz --stores token`)
	for _, compiler := range []string{"g++", "sanshift-c++"} {
		kit.Succeed(t, dir, compiler, "-shared", "-fPIC", "-DLIBRARY", "deep.cpp", "-o", "deep.so")
		kit.Succeed(t, dir, "./prog.fuzz")
		kit.WantBug(t, kit.Run(t, dir, "./prog.fuzz", "overflow"), "heap-buffer-overflow")
	}
	kit.WantRefusal(t, kit.Run(t, dir, "SANSHIFT_STORE=asan", "./prog.fuzz"), "the asan variant cannot load", "RTLD_DEEPBIND")
}
