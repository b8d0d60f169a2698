package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// twoBugs has a mismatched delete and an overflow by one byte. With EARLIER, another bug comes before both.
const twoBugs = `#include <stdio.h>
#include <stdlib.h>
volatile int version = VERSION;
int main() {
  int c = getchar();
  volatile char *volatile block = new char[5];
  if (EARLIER) *(volatile char *)8 = 0;
  if (c == 'm' && !FIXED) return delete block, 0;
  if (c == 'o' && !FIXED) block[5] = 1;
  delete[] block;
}`

func TestABugIsFixedOnlyIfTheSameCheckIsSurvived(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "p.cpp", twoBugs)
	write(t, dir, "crashes/mismatch", "m")
	write(t, dir, "crashes/overflow", "o")
	version := 0
	triage := func(compile, variable string, flags ...string) bugList {
		version++
		shell(t, dir, fmt.Sprintf("sanshift-c++ -g -w -DVERSION=%d -DEARLIER=0 -DFIXED=0 %s p.cpp -o p; sanshift build -q --stores token-lite p", version, compile))
		succeed(t, dir, append([]string{variable, "sanshift", "triage", "p.fuzz", "crashes", "-o", "bugs"}, flags...)...)
		return listIn(t, dir, "bugs")
	}
	if list := triage("", "A=1"); len(list.Bugs) != 2 {
		t.Fatalf("got %+v", list)
	}
	for _, c := range []struct{ compile, variable, flags, doubt string }{
		{"", "ASAN_OPTIONS=alloc_dealloc_mismatch=0", "", "this run has alloc_dealloc_mismatch=0"},
		{"", "A=1", "--store token-lite", "this run has store=token-lite"},
		{"-fno-sanitize=address", "A=1", "", "no longer checked"},
		{"-DEARLIER=1", "A=1", "", "which may hide it"},
	} {
		if list := triage(c.compile, c.variable, strings.Fields(c.flags)...); len(list.Fixed) > 0 || !strings.Contains(read(t, dir, "bugs/bugs.txt"), c.doubt) {
			t.Errorf("%+v: %s", c, read(t, dir, "bugs/bugs.txt"))
		}
		triage("", "A=1")
	}
	if list := triage("-DFIXED=1", "A=1"); len(list.Fixed) != 3 || len(list.Earlier) > 0 {
		t.Error(read(t, dir, "bugs/bugs.txt"))
	}
}

func TestABugThatItsOwnInputStillShowsIsListed(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), hardSecrets(t, "-DOLD")
	write(t, dir, "crashes/a", key+"amber")
	write(t, dir, "later/a", "harmless")
	succeed(t, dir, "sanshift", "triage", bundle, "crashes", "--", "@@")
	wantWords(t, run(t, dir, "sanshift", "triage", bundle, "later", "--known", write(t, dir, "known", ""), "--", "@@"), 3)
}

func TestEveryCommandFailsIfTheProgramReadsNoInput(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "in/a", "a")
	for _, line := range []string{"triage B in", "cover B -i in", "corpus merge B in -o m", "corpus replay B in", "profile B -i in", "tune B -i in -o best.yaml", "daemon B"} {
		words := strings.Fields("WANTS_FILE=1 sanshift " + strings.Replace(line, "B", silence(t), 1))
		wantWords(t, run(t, dir, words...), 1, "status 5 without reading its stdin", "the program says: usage: silence FILE")
	}
	wantPhrases(t, run(t, dir, "WANTS_FILE=1", "sanshift", "doctor", silence(t), "--input", "in/a").stdout, "problem  input")
	// This one dies of the missing argument.
	wantWords(t, run(t, dir, "sanshift", "cover", counts(t), "-i", "in", "--", "missing"), 1, "fails without reading")
}

func TestReadingIsSeenOnADiskWithoutAccessTimes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "in/a", "a")
	triage := func(variable string) outcome {
		script := `mkdir -p tmp; mount -t tmpfs -o noatime none tmp; TMPDIR=$PWD/tmp sanshift triage "$0" in -- @@`
		return run(t, dir, variable, "unshare", "--map-root-user", "--mount", "sh", "-ec", script, silence(t))
	}
	wantWords(t, triage("NEEDS=table.dat"), 1, "without reading its input")
	wantWords(t, triage("A=1"), 0)
}

func TestTheKnownBugsAreNotTheListThatIsRewritten(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), hardSecrets(t, "-DOLD")
	write(t, dir, "seeds/good", "junk")
	write(t, dir, "seeds/bad", key+"amber")
	wantWords(t, run(t, dir, fuzzLine(bundle, "-E", "300")...), 3)
	check(t, os.Symlink("out/bugs/bugs.txt", filepath.Join(dir, "link")))
	wantRefusal(t, run(t, dir, fuzzLine(bundle, "--known", "out/bugs/bugs.txt")...), "written anew by this run", "a copy")
	wantRefusal(t, run(t, dir, "sanshift", "triage", "out", "--known", "link"), "written anew by this run")
	wantWords(t, run(t, dir, "sanshift", "corpus", "replay", bundle, "seeds", "-o", "out/bugs", "--known", "link", "--", "@@"), 1, "written anew by this run")
	succeed(t, dir, "sanshift", "triage", "out", "-o", "other", "--known", "link")
}
