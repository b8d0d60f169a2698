package compile

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

// inLinks runs a script with our compilers, and with the sources of testdata/links in $SOURCES.
func inLinks(t *testing.T, dir, script string) kit.Outcome {
	t.Helper()
	sources := filepath.Join(kit.Testdata, "links")
	return kit.Succeed(t, dir, "CC=sanshift-cc", "CXX=sanshift-c++", "CPATH="+sources, "SOURCES="+sources, "bash", "-ec", script)
}

func wantPrinted(t *testing.T, dir, want string, argv ...string) {
	t.Helper()
	if o := kit.Succeed(t, dir, argv...); o.Stdout != want {
		t.Errorf("%q: want %q, got %v", argv, want, o)
	}
}

func TestABundleIsTheProgramThatWasLinked(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob(filepath.Join(kit.Testdata, "links", "*.sh"))
	kit.Check(t, err)
	// These run once more, with a variable.
	again := map[string]string{
		"scripts": "LINKER=-fuse-ld=lld", "odd-paths": "LINKER=-fuse-ld=lld", "wrappers": "LINKER=-fuse-ld=gold", "order": "LINKER=-fuse-ld=mold",
		"exports": "LINKER=-fuse-ld=lld", "objcopy": "JOIN='ld -r'",
	}
	for _, script := range scripts {
		name := strings.TrimSuffix(filepath.Base(script), ".sh")
		t.Run(name, func(t *testing.T) { checkLink(t, kit.Read(t, script)) })
		if variable := again[name]; variable != "" {
			t.Run(name+" again", func(t *testing.T) { checkLink(t, variable+"\n"+kit.Read(t, script)) })
			delete(again, name)
		}
	}
	if len(again) > 0 {
		t.Errorf("no scripts for %v", again)
	}
}

func checkLink(t *testing.T, script string) {
	t.Parallel()
	dir, want := t.TempDir(), regexp.MustCompile(`# prints: (.+)`).FindStringSubmatch(script)[1]
	inLinks(t, dir, script)
	wantPrinted(t, dir, want, "./p")
	// The program carries all but its shared libraries.
	if o := kit.Shell(t, dir, "find . -type f ! -name p ! -path './kept/*' -delete; sanshift build -q --stores minshadow p"); o.Stderr != "" {
		t.Error(o)
	}
	for _, store := range []string{"minshadow", "asan"} {
		wantPrinted(t, dir, want, "SANSHIFT_STORE="+store, "./p.fuzz")
	}
	kit.WantBug(t, kit.Run(t, dir, "OVERFLOW=1", "./p.fuzz"), "heap-buffer-overflow")
}

func TestAnIncludedFileIsNeverStale(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, text := range []string{"first", "second"} {
		kit.Write(t, dir, "text", text)
		inLinks(t, dir, `$CC -DFILE_NAME='"text"' $SOURCES/text.c -o p; echo later >text; sanshift build -q --stores minshadow p`)
		wantPrinted(t, dir, text+" old", "./p.fuzz")
	}
	// An assembler cannot be kept from a file that has an absolute path.
	inLinks(t, dir, `$CC -DFILE_NAME="\"$PWD/text\"" $SOURCES/text.c -o p; echo last >text`)
	kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "build", "-q", "p"), "text.c", dir+"/text, which has changed", "compile it again")
}

func TestAnEditThatCannotBeFollowedIsNamed(t *testing.T) {
	t.Parallel()
	const compile = `printf text >text; printf 'new\0' >new; $CC -DFILE_NAME='"text"' -c $SOURCES/text.c -o edited.o; `
	for name, c := range map[string]struct {
		script, prints string
		phrases        []string
	}{
		"an object": {"objcopy --update-section stamp=new edited.o; $CC edited.o -o p", "text new", []string{"edited.o", "objcopy"}},
		"a program": {"$CC edited.o -o p; objcopy --update-section stamp=new p", "text old", []string{"after its link", "objcopy"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			built := inLinks(t, dir, compile+c.script+"; sanshift build -q --stores minshadow p")
			wantPrinted(t, dir, c.prints, "./p.fuzz")
			kit.WantPhrases(t, built.Stderr, c.phrases...)
			kit.WantPhrases(t, kit.Run(t, dir, "sanshift", "doctor", "p.fuzz").Stdout, c.phrases...)
		})
	}
}

// An object that another tool has assembled does not tell of edits, so only the comparison of symbols can.
func TestVariantsThatDifferFromTheProgramAreNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "main.c", "#include <stdio.h>\nint descend(void) { return !fopen(\"f\", \"r\"); }\nint main(void) { return descend(); }")
	built := inLinks(t, dir, `$CC -S main.c; clang -c main.s; objcopy --redefine-sym fopen=fopen64 --redefine-sym descend=renamed main.o
		$CC main.o -o p; sanshift build -q --stores minshadow p`)
	kit.WantPhrases(t, built.Stderr, "warning", "calls fopen, which the program does not", "lacks renamed, which the program defines")
}

func TestAnErrorOfTheBackEndNamesItsSource(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	inLinks(t, dir, "$CC -O1 -fomit-frame-pointer $SOURCES/registers.c -o p")
	o := kit.Run(t, dir, "sanshift", "build", "-q", "--stores", "minshadow", "p")
	if !regexp.MustCompile(`(?s)^sanshift: cannot compile \S+/registers\.c .*more registers`).MatchString(o.Stderr) || o.Status == 0 {
		t.Error(o)
	}
}

func TestALayoutThatCannotServeIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Shell(t, dir, "ld -pie --verbose | sed '1,/^=====/d; /^=====/,$d' >whole.ld")
	for flags, phrases := range map[string][]string{
		"-T whole.ld": {"address 0x0", "-Ttext-segment"},
		"-fuse-ld=lld -Wl,--shuffle-sections=*=-1": {"sanshift_edges", "shuffles"},
	} {
		inLinks(t, dir, `$CC -DFILE_NAME='"whole.ld"' $SOURCES/text.c `+flags+" -o p; ./p")
		kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "build", "-q", "--stores", "minshadow", "p"), phrases...)
	}
}
