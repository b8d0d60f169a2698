package detect

import (
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/kit"
)

func TestUseAfterReturnIsFoundHoweverAFunctionIsLeft(t *testing.T) {
	t.Parallel()
	bundle := kit.BundleOf(t, "returns", `sanshift-c++ -O1 -g -w -shared -fPIC -DLIBRARY returns.cpp -o "$OUT.so"; sanshift-c++ -O1 -g -w -pthread returns.cpp "$OUT.so"`)
	const option = "ASAN_OPTIONS=detect_stack_use_after_return=1"
	ways := strings.Fields("small large library later longjmp unfollowed throw deep threads fibre collector")
	for _, store := range []string{"minshadow", "rbtree"} {
		s := kit.Serve(t, forksrv.Options{Bundle: bundle, Env: []string{option}}, "store="+store, "reset=rewind")
		for _, way := range ways {
			s.Want(way, forksrv.OK)
			s.Want(way, forksrv.OK)
			if r := s.Want(way+"!", forksrv.Crash).Report(); r.Bug != "stack-use-after-return" || !strings.Contains(r.Text, "'local' (line") {
				t.Errorf("%s in %s: %s", way, store, r.Text)
			}
		}
		if stats := s.Stats(); string(stats.Store) != store || int(stats.Rewound) != 2*len(ways) {
			t.Errorf("%+v", stats)
		}
	}
	by := func(input string, env ...string) kit.Outcome {
		return kit.Command{Stdin: input, Argv: append(env, bundle)}.Run(t)
	}
	kit.WantBug(t, by("library!", option, "SANSHIFT_STORE=asan"), "stack-use-after-return")
	if o := by("small!", option, "SANSHIFT_STORE=token"); kit.WantBug(t, o, "stack-use-after-return") != nil && !strings.Contains(o.Stderr, "selects the minshadow store") {
		t.Error(o)
	}
	kit.WantBug(t, by("small!"), "stack-use-after-return")
	for _, variable := range []string{"ASAN_OPTIONS=detect_stack_use_after_return=0", "SANSHIFT_STORE=token"} {
		if o := by("small!", variable); o.Status != 0 || o.Stderr != "" {
			t.Errorf("with %s: %v", variable, o)
		}
	}

	// A campaign tries its seeds first, and has no other here.
	dir := t.TempDir()
	kit.Write(t, dir, "seeds/bad", "small!")
	kit.WantPhrases(t, kit.Run(t, dir, "sanshift", "fuzz", bundle, "-i", "seeds", "-o", "out").Stderr, "every seed crashes")
	kit.WantBug(t, kit.Run(t, dir, "sh", "-c", kit.ListedBugs(t, dir, "out/bugs")[0].Command), "stack-use-after-return")
	kit.WantPhrases(t, kit.Read(t, dir, "out/sanshift-command.json"), "detect_stack_use_after_return=1")
}

func TestAFileMayDoWithoutFakeFrames(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{"never", "always"} {
		kit.Write(t, dir, name+".c", "extern char *kept; void "+name+"(void) { char local[8] = {0}; kept = local; }")
	}
	kit.Write(t, dir, "main.c", "char *kept; void never(void), always(void); int main(int n, char **v) { n > 1 ? always() : never(); volatile char c = *kept; }")
	const flag, option = "-fsanitize-address-use-after-return=", "ASAN_OPTIONS=detect_stack_use_after_return=1"
	kit.Succeed(t, dir, "sanshift-cc", "-c", flag+"always", "always.c")
	kit.Shell(t, dir, "sanshift-cc -c "+flag+"never never.c; sanshift-cc main.c never.o always.o -o prog; sanshift build -q prog --stores minshadow")
	kit.Succeed(t, dir, option, "./prog.fuzz")
	kit.WantBug(t, kit.Run(t, dir, "ASAN_OPTIONS=detect_stack_use_after_return=0", "./prog.fuzz", "main.c"), "stack-use-after-return")
}
