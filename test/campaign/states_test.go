package campaign

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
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
	kit.Write(t, dir, "p.cpp", twoBugs)
	kit.Write(t, dir, "crashes/mismatch", "m")
	kit.Write(t, dir, "crashes/overflow", "o")
	version := 0
	triage := func(compile, variable string, flags ...string) kit.BugList {
		version++
		kit.Shell(t, dir, fmt.Sprintf("sanshift-c++ -g -w -DVERSION=%d -DEARLIER=0 -DFIXED=0 %s p.cpp -o p; sanshift build -q --stores token-lite p", version, compile))
		kit.Succeed(t, dir, append([]string{variable, "sanshift", "triage", "p.fuzz", "crashes", "-o", "bugs"}, flags...)...)
		return kit.ListIn(t, dir, "bugs")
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
		if list := triage(c.compile, c.variable, strings.Fields(c.flags)...); len(list.Fixed) > 0 || !strings.Contains(kit.Read(t, dir, "bugs/bugs.txt"), c.doubt) {
			t.Errorf("%+v: %s", c, kit.Read(t, dir, "bugs/bugs.txt"))
		}
		triage("", "A=1")
	}
	if list := triage("-DFIXED=1", "A=1"); len(list.Fixed) != 3 || len(list.Earlier) > 0 {
		t.Error(kit.Read(t, dir, "bugs/bugs.txt"))
	}
}

func TestABugThatItsOwnInputStillShowsIsListed(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), hardSecrets(t, "-DOLD")
	kit.Write(t, dir, "crashes/a", kit.Key+"amber")
	kit.Write(t, dir, "later/a", "harmless")
	kit.Succeed(t, dir, "sanshift", "triage", bundle, "crashes", "--", "@@")
	kit.WantWords(t, kit.Run(t, dir, "sanshift", "triage", bundle, "later", "--known", kit.Write(t, dir, "known", ""), "--", "@@"), 3)
}

func TestEveryCommandFailsIfTheProgramReadsNoInput(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "in/a", "a")
	for _, line := range []string{"triage B in", "cover B -i in", "corpus merge B in -o m", "corpus replay B in", "profile B -i in", "tune B -i in -o best.yaml", "daemon B"} {
		words := strings.Fields("WANTS_FILE=1 sanshift " + strings.Replace(line, "B", kit.Silence(t), 1))
		kit.WantWords(t, kit.Run(t, dir, words...), 1, "status 5 without reading its stdin", "the program says: usage: silence FILE")
	}
	kit.WantPhrases(t, kit.Run(t, dir, "WANTS_FILE=1", "sanshift", "doctor", kit.Silence(t), "--input", "in/a").Stdout, "problem  input")
	// This one dies of the missing argument.
	kit.WantWords(t, kit.Run(t, dir, "sanshift", "cover", kit.Counts(t), "-i", "in", "--", "missing"), 1, "fails without reading")
}

func TestTheKnownBugsAreNotTheListThatIsRewritten(t *testing.T) {
	t.Parallel()
	dir, bundle := t.TempDir(), hardSecrets(t, "-DOLD")
	kit.Write(t, dir, "seeds/good", "junk")
	kit.Write(t, dir, "seeds/bad", kit.Key+"amber")
	kit.WantWords(t, kit.Run(t, dir, kit.FuzzLine(bundle, "-E", "300")...), 3)
	kit.Check(t, os.Symlink("out/bugs/bugs.txt", filepath.Join(dir, "link")))
	kit.WantRefusal(t, kit.Run(t, dir, kit.FuzzLine(bundle, "--known", "out/bugs/bugs.txt")...), "written anew by this run", "a copy")
	kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "triage", "out", "--known", "link"), "written anew by this run")
	kit.WantWords(t, kit.Run(t, dir, "sanshift", "corpus", "replay", bundle, "seeds", "-o", "out/bugs", "--known", "link", "--", "@@"), 1, "written anew by this run")
	kit.Succeed(t, dir, "sanshift", "triage", "out", "-o", "other", "--known", "link")
}
