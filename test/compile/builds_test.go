package compile

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/kit"
)

func TestProjectsWithSharedLibrariesAndPlugins(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, folder, plugin string }{
		"autotools": {`autoreconf -fi; ./configure; make
			grep -q 'HAVE_STRNDUP=1' Makefile; test "$(grep -cE 'HAVE_(STRLCPY|CFREE|__)' Makefile)" = 0`, ".", ".libs/libplugin.so"},
		"cmake": {"cmake -B b -DCMAKE_BUILD_TYPE=Release; cmake --build b", "b", "libplugin.so"},
		"meson": {"meson setup b; ninja -C b", "b", "libplugin.so"},
		"by hand": {`echo '{ global: core_touch; local: *; };' > exports
			$CC -shared -fPIC core.c -Wl,-z,defs,--version-script=exports,--gc-sections -o libcore.so
			$CC -shared -fPIC -fuse-ld=lld plugin.c -o libplugin.so
			$CXX -std=c++20 main.cpp -L. -lcore -Wl,-rpath,'$ORIGIN' -o prog`, ".", "libplugin.so"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, dir := kit.CopyOf(t, "project"), t.TempDir()
			kit.Succeed(t, source, "CC=sanshift-cc", "CXX=sanshift-c++", "bash", "-ec", c.script)
			built := filepath.Join(source, c.folder)
			program, plugin := filepath.Join(dir, "prog.fuzz"), filepath.Join(dir, "plugin.so")
			kit.Succeed(t, built, "cp", c.plugin, plugin)
			kit.Succeed(t, built, "sanshift", "build", "--stores", "rbtree,token", "prog", "-o", program)
			// Outside a bundle, the libraries' checks do nothing.
			plain := kit.Succeed(t, built, "./prog", kit.Write(t, dir, "input", "h 3 10"), plugin)
			// And the bundle needs nothing of the build.
			kit.Check(t, os.RemoveAll(source))
			if o := kit.Succeed(t, dir, program, kit.Write(t, dir, "input", "a 3 9"), plugin); o != plain {
				t.Errorf("got %v\nwant %v", o, plain)
			}
			checkLibraries(t, program, plugin)
		})
	}
}

func checkLibraries(t *testing.T, program, plugin string) {
	var maps []string
	for _, store := range append([]string{"asan"}, kit.OurStores...) {
		s := kit.Serve(t, forksrv.Options{Bundle: program, Args: []string{"@@", plugin}}, "store="+store)
		for input, bug := range map[string]string{"h": "heap", "s": "stack", "g": "global", "a 1 10": "global"} {
			r := s.Want(input, forksrv.Crash).Report()
			if r.Bug != bug+"-buffer-overflow" || !strings.HasSuffix(r.Stack[0].Function, "_touch") {
				t.Errorf("%s: %s", store, r.Text)
			}
		}
		// Each pair differs only inside a library.
		for i, input := range []string{"a", "x", "a 1", "a 2"} {
			got := string(s.Want(input, forksrv.OK).Coverage)
			if len(maps) == i && !slices.Contains(maps, got) {
				maps = append(maps, got)
			} else if slices.Index(maps, got) != i {
				t.Errorf("%s: %q has the wrong map", store, input)
			}
		}
	}
}

func TestWaysToCompileAndLink(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"stdin and response file": `echo '-x c - -c -o "with space.o"' > args; $CC @args < a/part.c; $CC main.c "with space.o" b/part.c -o p`,
		"assembly":                `$CC -S a/part.c; $CC -c part.s; gcc -S b/part.c -o other.s; $CC main.c part.o other.s -o p`,
		"thin archive":            `$CC -c a/part.c -o a/part.o; gcc -c b/part.c -o b/part.o; ar rcsT libparts.a a/part.o b/part.o; $CC main.c -L. -lparts -o p`,
		"partial link":            `gcc -c b/part.c; $CC -r a/part.c part.o -o both.o; $CC main.c both.o -o p`,
		"static":                  `$CC -static main.c a/part.c b/part.c -lm -o p`,
		"lto, gc and strip":       `$CC -O2 -flto -D_FORTIFY_SOURCE=2 -ffunction-sections -Wl,--gc-sections -s main.c a/part.c b/part.c -o p; strip p`,
		"linked by gcc":           `$CC -c main.c; $CC -c a/part.c -o a.o; $CC -c b/part.c -o b.o; gcc main.o a.o b.o -o p`,
		"AFL++'s driver library":  `$CC -fsanitize=address -MD -Werror main.c a/part.c b/part.c /usr/lib/afl/libAFLDriver.a -o p; test -f p.d`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			kit.Write(t, dir, "a/part.c", "#include <stdlib.h>\nint a(int i) { volatile char *volatile p = malloc(4); return p[i] & 0; }")
			kit.Write(t, dir, "b/part.c", "int b(void) { return 2; }")
			// A weak stub of the program's own must not win.
			kit.Write(t, dir, "main.c", `int a(int), b(void); __attribute__((weak)) int __asan_address_is_poisoned(void *p) { return 0; }
				static char g[3]; int main(int argc, char **argv) { return a(argc + b()) + !__asan_address_is_poisoned(g + 3); }`)
			kit.Succeed(t, dir, "CC=sanshift-cc", "bash", "-ec", script+"; rm -rf a b *.o *.a; sanshift build --stores minshadow p; ./p.fuzz")
			if r := kit.WantBug(t, kit.Run(t, dir, "./p.fuzz", "more"), "heap-buffer-overflow"); r.Stack[0].Function != "a" {
				t.Error(r.Text)
			}
		})
	}
}

func TestTheWrapperAnswersAsClangDoes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "a.c", "#ifdef __OPTIMIZE__\noptimised\n#endif\nint a;")
	kit.Write(t, dir, "bad.c", "int a = ;")
	for _, args := range []string{"--version", "-dumpmachine", "-print-prog-name=ld", "-v", "-E -P a.c", "-O2 -E -P a.c", "-MM a.c", "-c bad.c", "-c missing.c", ""} {
		want, got := kit.Run(t, dir, "bash", "-c", "clang "+args), kit.Run(t, dir, "bash", "-c", "sanshift-cc "+args)
		if got != want {
			t.Errorf("%s: got %v\nwant %v", args, got, want)
		}
	}
}

func TestCodeCanOptOut(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "p.c", `#include <stdio.h>
		char g[8]; volatile char *volatile p = g;
		__attribute__((no_sanitize("address"))) void marked(void) { p[8]; }
		void listed(void) { p[8]; }
		void first(void) { p[8]; }
		void second(void) { p[9]; }
		int main(int argc, char **argv) { marked(); listed(); for (int i = 1; i < argc; i++) first(), second(); puts("end"); }`)
	kit.Write(t, dir, "ignore", "fun:listed\n")
	kit.Shell(t, dir, "sanshift-cc -w -fsanitize-ignorelist=ignore -fsanitize-recover=address p.c -o p; sanshift build p")
	for _, store := range append([]string{"asan"}, kit.OurStores...) {
		kit.Succeed(t, dir, "SANSHIFT_STORE="+store, "./p.fuzz")
		kit.WantBug(t, kit.Run(t, dir, "SANSHIFT_STORE="+store, "./p.fuzz", "1"), "global-buffer-overflow")
		o := kit.Succeed(t, dir, "SANSHIFT_STORE="+store, "ASAN_OPTIONS=halt_on_error=0", "./p.fuzz", "1", "2")
		if strings.Count(o.Stderr, "SUMMARY") != 2 || o.Stdout != "end\n" {
			t.Errorf("%s: %v", store, o)
		}
	}
}

func TestAFLsListsLimitCoverageAndNotChecks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "src/one.c", "char g[1]; void unseen(void) { ((volatile char *)g)[0]; } void seen(void) {}")
	kit.Write(t, dir, "two.c", "#include <stdio.h>\nextern char g[]; void seen(void), unseen(void); int main(void) { seen(); unseen(); g[getchar() - '0'] = 0; }")
	kit.Write(t, dir, "allow", "\ufeff# only this\r\nsrc/one.c\r\n")
	kit.Write(t, dir, "deny", "fun: unseen\n")
	for variables, edges := range map[string]int{"A=b": 3, "AFL_LLVM_ALLOWLIST=allow": 2, "AFL_LLVM_DENYLIST=deny": 2, "AFL_LLVM_ALLOWLIST=allow AFL_LLVM_DENYLIST=deny": 1} {
		kit.Shell(t, dir, variables+" sanshift-cc -w src/one.c two.c -o p; sanshift build --stores minshadow p")
		s := kit.Serve(t, forksrv.Options{Bundle: filepath.Join(dir, "p.fuzz")})
		if got := bytes.Count(s.Want("0", forksrv.OK).Coverage, []byte{1}); got != edges {
			t.Errorf("%s: got %d edges", variables, got)
		}
		s.Want("1", forksrv.Crash)
	}
	if o := kit.Succeed(t, dir, "AFL_LLVM_LAF_ALL=1", "AFL_USE_ASAN=1", "sanshift-cc", "-c", "two.c"); strings.Count(o.Stderr, "warning: AFL_LLVM_LAF_ALL") != 1 || strings.Contains(o.Stderr, "ASAN") {
		t.Error(o)
	}
}

func TestReplacedOperatorsAndThreadsBeforeMain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "p.cpp", `#include <cstdio>
		#include <cstdlib>
		#include <future>
		void *operator new(size_t size) { return malloc(size); }
		void operator delete(void *p) noexcept { free(p); }
		std::promise<int> index_promise;
		auto result = std::async(std::launch::async, [] { char *p = new char[4]; p[index_promise.get_future().get()] = 1; delete[] p; });
		int main() { index_promise.set_value(getchar() - '0'); result.wait(); delete new long; }`)
	kit.Shell(t, dir, "sanshift-c++ p.cpp -o p; sanshift build --stores minshadow p")
	for _, store := range []string{"minshadow", "asan"} {
		s := kit.Serve(t, forksrv.Options{Bundle: filepath.Join(dir, "p.fuzz"), Env: []string{"ASAN_OPTIONS=alloc_dealloc_mismatch=" + map[string]string{"minshadow": "1", "asan": "0"}[store]}}, "store="+store)
		s.Want("3", forksrv.OK)
		s.Want("4", forksrv.Crash)
	}
}

func TestBadBuildsAreRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "p.c", "int main(void) {}")
	kit.Write(t, dir, "earlier", "an earlier bundle")
	build := func(program string, variables ...string) kit.Outcome {
		return kit.Run(t, dir, append(variables, "sanshift", "build", program, "-o", "earlier")...)
	}
	kit.WantRefusal(t, build("/bin/true"), "no bitcode", "CC=sanshift-cc")
	kit.WantRefusal(t, build("p.c"), "not an ELF program")
	kit.WantRefusal(t, build("missing"), "no such file")
	kit.WantRefusal(t, build(kit.Workload(t)+".plain", "SANSHIFT_CLANG=clang-99"), "clang-99", "apt-get install")
	kit.WantRefusal(t, kit.Run(t, dir, "env", "PATH=/nowhere", filepath.Join(kit.Shared, "sanshift-cc"), "p.c"), "clang-19", "apt-get install")
	kit.WantRefusal(t, kit.Run(t, dir, "SANSHIFT_CLANG=clang-14", "sanshift-cc", "p.c"), "is LLVM 14", "needs LLVM 16 to 22")
	kit.WantRefusal(t, kit.Run(t, dir, "SANSHIFT_ORACLES=thread", "sanshift-cc", "p.c"), "thread", "undefined, memory")
	kit.WantRefusal(t, kit.Run(t, dir, "SANSHIFT_ENGINE=afl", "sanshift-cc", "-fsanitize=thread", "p.c"), "-fsanitize=thread", "SANSHIFT_ENGINE")
	kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "build", kit.Workload(t)+".plain", "-o", kit.Workload(t)+".plain"), "the program itself")

	// An object that went past our linker is lost to the variants.
	kit.Shell(t, dir, `echo 'void f(void) {}' | gcc -c -x c - -o f.o; echo 'void f(void); int main(void) { f(); }' | sanshift-cc -c -x c - -o m.o; gcc m.o f.o -o mixed`)
	if o := build("mixed"); o.Status == 0 || !strings.Contains(o.Stderr, "undefined symbol: f") || kit.Read(t, dir, "earlier") != "an earlier bundle" {
		t.Error(o)
	}
}

func TestAVariantThatCannotStartIsNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Shell(t, dir, `echo 'void f(void) {}' | gcc -shared -x c - -o libgone.so
		echo 'void f(void); int main(void) { f(); }' > p.c; sanshift-cc p.c -L. -lgone -o p; sanshift build --stores minshadow p
		./p.fuzz; rm libgone.so`)
	if _, err := forksrv.Start(t.Context(), forksrv.Options{Bundle: filepath.Join(dir, "p.fuzz")}); err == nil || !strings.Contains(err.Error(), "shared library is missing") {
		t.Errorf("got %v", err)
	}
	kit.WantRefusal(t, kit.Run(t, dir, "SANSHIFT_STORE=token", "./p.fuzz"), "no token variant", "--stores")
	kit.Shell(t, dir, "echo 'int main(void) { return 1; }' | sanshift-cc -x c - -o p")
	if o := kit.Run(t, dir, "./p.fuzz"); !strings.Contains(o.Stderr, "has changed since this bundle was built") {
		t.Error(o)
	}
}
