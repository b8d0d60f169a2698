package detect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

// samePath gives a bundle whose harness has a shared library. The program has ".plain" added to its name.
func samePath(t *testing.T, name, compile string) string {
	compile += " -w -g -O0 undefined/harness.c"
	return kit.MakeOnce(t, "same-path-"+name, compile+` -DLIBRARY -shared -fPIC -o "$OUT.so"; `+compile+` -fsanitize=fuzzer "$OUT.so" -o "$OUT.plain"
		sanshift build -q --stores minshadow "$OUT.plain" -o "$OUT"`)
}

func TestLibFuzzerSavesWhatUBSanHaltsAt(t *testing.T) {
	t.Parallel()
	bundle := samePath(t, "flag", "sanshift-cc -fsanitize=address,undefined")
	for _, program := range []string{bundle + ".plain", bundle} {
		dir := t.TempDir()
		fuzz := []string{program, "-seed=1", "-runs=100000", "-max_len=2", "-exact_artifact_path=found", "-close_fd_mask=2"}
		kit.WantWords(t, kit.Run(t, dir, fuzz...), 0, "signed integer overflow", "Done 100000 runs")
		kit.WantWords(t, kit.Run(t, dir, append([]string{"UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1"}, fuzz...)...), 1, " in add ")
		if found := kit.Read(t, dir, "found"); !strings.HasPrefix(found, "i") {
			t.Errorf("got %q", found)
		}
	}
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{bundle}})
	for range 3 {
		f.WantOrdinary("ok")
		f.WantCrash("i.")
	}
}

func TestACampaignListsWhatUBSanWouldRecoverFrom(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/fine", "ok")
	fuzzer := kit.Command{Dir: dir, Argv: []string{
		"sanshift", "fuzz", samePath(t, "flag", "sanshift-cc -fsanitize=address,undefined"), "--engine", "libfuzzer", "-i", "seeds", "-o", "out", "-j", "1", "--time", "200",
	}}.Prepare(t.Context())
	kit.Check(t, fuzzer.Start())
	kit.Eventually(t, "the bug was listed", func() bool {
		list, _ := os.ReadFile(filepath.Join(dir, "out/bugs/bugs.txt"))
		return strings.Contains(string(list), "signed-integer-overflow")
	})
	kit.Check(t, fuzzer.Process.Signal(os.Interrupt))
	_ = fuzzer.Wait() // its status says that it has found a bug
	b := kit.ListedBugs(t, dir, "out/bugs")[0]
	kit.WantBug(t, kit.Run(t, dir, "sh", "-c", b.Command), "signed-integer-overflow")
}

func TestTheMemoryFlagChecksEveryInput(t *testing.T) {
	t.Parallel()
	bundle, dir := samePath(t, "memory", "sanshift-cc -fsanitize=memory"), t.TempDir()
	f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{bundle}})
	for range 20 {
		f.WantOrdinary("ok")
	}
	f.WantCrash("u.")
	f.WantCrash("p.")
	kit.WantWords(t, kit.Run(t, dir, bundle, kit.Write(t, dir, "bad", "u.")), 1, "use-of-uninitialized-value", "created by a heap allocation", "harness.c:40")
	kit.Write(t, dir, "words", `"u."`+"\n")
	kit.WantWords(t, kit.Run(t, dir, bundle, "-seed=1", "-runs=100000", "-max_len=2", "-len_control=0", "-dict=words"), 1, "use-of-uninitialized-value")
}

func TestAnOracleChecksEverySeedAndNamedFile(t *testing.T) {
	t.Parallel()
	bundle, dir := samePath(t, "oracle", "SANSHIFT_ORACLES=undefined sanshift-cc"), t.TempDir()
	// Each tool takes them by name, by size or backwards, so the bad one is never the first.
	for name, input := range map[string]string{"a": "ok", "b": "i..", "c": "okay"} {
		kit.Write(t, dir, "seeds/"+name, input)
	}
	kit.WantWords(t, kit.Run(t, dir, bundle, "-runs=1", "seeds/a", "seeds/b"), 1, "signed integer overflow")
	kit.WantWords(t, kit.Run(t, dir, bundle, "-runs=0", "seeds"), 1, "signed integer overflow")
	o := kit.Run(t, dir, "AFL_EXIT_ON_SEED_ISSUES=1", "afl-fuzz", "-E", "100", "-t", "5000", "-i", "seeds", "-o", "out", "--", bundle)
	kit.WantPhrases(t, o.Stdout+o.Stderr, "orig:b' results in a crash")
}
