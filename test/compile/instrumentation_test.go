package compile

import (
	"regexp"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

const overflowingMain = `#include <stdlib.h>
int main(int argc, char **argv) { volatile char *volatile block = malloc(4); return block[argc + 3] & 0; }`

func TestALaterFlagTurnsChecksOnAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "p.c", overflowingMain)
	built := kit.Shell(t, dir, "sanshift-cc -fno-sanitize=all -fsanitize=address p.c -o p; sanshift build --stores minshadow p")
	kit.WantBug(t, kit.Run(t, dir, "./p.fuzz"), "heap-buffer-overflow")
	o := kit.Succeed(t, dir, "sanshift", "doctor", "p.fuzz")
	const whole = "1 of 1 functions are checked (100%)"
	if !strings.Contains(built.Stderr, whole) || !strings.Contains(o.Stdout, "ok       checks        "+whole) || strings.Contains(built.Stderr+o.Stdout, "unchecked") {
		t.Errorf("%v\n%v", built, o)
	}
}

func TestAProgramWithoutChecksIsAProblem(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"-fsanitize=address -fno-sanitize=all", "-fsanitize-ignorelist=everything"} {
		dir := t.TempDir()
		kit.Write(t, dir, "p.c", overflowingMain)
		kit.Write(t, dir, "everything", "src:*\n")
		if o := kit.Shell(t, dir, "sanshift-cc "+flags+" p.c -o p; sanshift build -q --stores minshadow p"); !strings.Contains(o.Stderr, "warning: no function of the program is checked") {
			t.Errorf("%s: %v", flags, o)
		}
		if o := kit.Run(t, dir, "sanshift", "doctor", "p.fuzz"); o.Status == 0 || !regexp.MustCompile(`problem +checks +no function.*\nnote +unchecked +p\.c`).MatchString(o.Stdout) {
			t.Errorf("%s: %v", flags, o)
		}
	}
}

func TestWhatIsUncheckedIsNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range strings.Fields("flagged listed other member spare inner deep shared hidden") {
		kit.Write(t, dir, name+".c", "int "+name+"(int *p) { return *p; }")
	}
	kit.Write(t, dir, "outer.c", "int deep(int *); int outer(int *p) { return deep(p); }")
	kit.Write(t, dir, "marked.c", `__attribute__((no_sanitize("address"))) int marked(int *p) { return *p; }
		__attribute__((disable_sanitizer_instrumentation)) int disabled(int *p) { return *p; }
		int kept(int *p) { return *p; }`)
	kit.Write(t, dir, "data.c", "int data = 1;")
	kit.Write(t, dir, "bare.s", ".globl bare\nbare: ret\n.section .note.GNU-stack,\"\",@progbits\n")
	// Both copies of the inline function count as one, and the helpers that clang adds as none.
	const inline = "inline int twice(int *p) { return *p; } extern thread_local int local; void thrower();\n"
	kit.Write(t, dir, "one.cpp", inline+"thread_local int local; void thrower() {} int one(int *p) { return twice(p); }")
	kit.Write(t, dir, "harness.cpp", inline+`extern "C" int member(int *), outer(int *), shared(int *);
		extern "C" int LLVMFuzzerTestOneInput(int *p, long) noexcept { thrower(); return local + twice(p) + member(p) + outer(p) + shared(p); }`)
	kit.Write(t, dir, "ignore", "src:listed.c\n")
	built := kit.Shell(t, dir, `gcc -fPIC -c other.c member.c spare.c inner.c data.c; ar rc libold.a spare.o member.o
		sanshift-cc -shared -fPIC deep.c -o libdeep.so
		gcc -shared -fPIC outer.c -L. -ldeep -Wl,-rpath,'$ORIGIN' -o libouter.so
		sanshift-cc -shared -fPIC shared.c inner.o -o libshared.so
		sanshift-cc -fPIC -c hidden.c; gcc -shared hidden.o -o libhidden.so
		sanshift-cc -c -fno-sanitize=address flagged.c; sanshift-cc -c -fsanitize-ignorelist=ignore listed.c marked.c bare.s
		sanshift-c++ -fsanitize=fuzzer harness.cpp one.cpp flagged.o listed.o marked.o bare.o other.o data.o -L. -lold -louter -lshared -lhidden -lm -o p
		sanshift build --stores minshadow p`)
	doctor := kit.Succeed(t, dir, "sanshift", "doctor", "p.fuzz")
	gaps := []string{
		"marked.c, 2 of 3 functions: left out", "flagged.c, 1 function: left out", "listed.c, 1 function: left out",
		"bare.o, 1 function: assembly", "other.o, 1 function", "libold.a(member.o), 1 function", "inner.o, 1 function",
		"libouter.so, 1 function: not compiled and linked", "libhidden.so, 1 function",
	}
	for _, text := range []string{built.Stderr, doctor.Stdout} {
		for _, want := range append(gaps, "7 of 17 functions are checked (41%)") {
			if !strings.Contains(text, want) {
				t.Errorf("%q is not in:\n%s", want, text)
			}
		}
		if strings.Count(text, "unchecked") != len(gaps) {
			t.Errorf("more is named than is unchecked:\n%s", text)
		}
	}
	if !strings.Contains(doctor.Stdout, "note     checks") {
		t.Error(doctor)
	}
}

func TestALibraryThatCannotBeInspectedFailsTheBuild(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "lib.c", "int below(void); int f(void) { return below(); }")
	kit.Write(t, dir, "below.c", "int below(void) { return 0; }")
	kit.Write(t, dir, "p.c", "int f(void); int main(void) { return f(); }")
	// Only the library's own link names the copy that goes.
	kit.Shell(t, dir, `mkdir gone; gcc -shared -fPIC below.c -o libbelow.so; cp libbelow.so gone/libcopy.so
		sanshift-cc -shared -fPIC lib.c -Wl,--as-needed -L. -lbelow -Lgone -lcopy -o libf.so
		sanshift-cc p.c -L. -lf -lbelow -o p; rm -r gone`)
	o := kit.Run(t, dir, "sanshift", "build", "-q", "--stores", "minshadow", "p")
	if o.Status == 0 || !strings.Contains(o.Stderr, "cannot link libf.so for the inspecting variant") {
		t.Error(o)
	}
}
