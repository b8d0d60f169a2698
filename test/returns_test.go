package test

import (
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
)

func TestUseAfterReturnIsFoundHoweverAFunctionIsLeft(t *testing.T) {
	t.Parallel()
	bundle := bundleOf(t, "returns", `sanshift-c++ -O1 -g -w -shared -fPIC -DLIBRARY returns.cpp -o "$OUT.so"; sanshift-c++ -O1 -g -w -pthread returns.cpp "$OUT.so"`)
	const option = "ASAN_OPTIONS=detect_stack_use_after_return=1"
	ways := strings.Fields("small large library later longjmp unfollowed throw deep threads fibre collector")
	for _, store := range []string{"minshadow", "rbtree"} {
		s := serve(t, forksrv.Options{Bundle: bundle, Env: []string{option}}, "store="+store, "reset=rewind")
		for _, way := range ways {
			s.want(way, forksrv.OK)
			s.want(way, forksrv.OK)
			if r := s.want(way+"!", forksrv.Crash).Report(); r.Bug != "stack-use-after-return" || !strings.Contains(r.Text, "'local' (line") {
				t.Errorf("%s in %s: %s", way, store, r.Text)
			}
		}
		if stats := s.Stats(); string(stats.Store) != store || int(stats.Rewound) != 2*len(ways) {
			t.Errorf("%+v", stats)
		}
	}
	by := func(input string, env ...string) outcome {
		return command{stdin: input, argv: append(env, bundle)}.run(t)
	}
	wantBug(t, by("library!", option, "SANSHIFT_STORE=asan"), "stack-use-after-return")
	if o := by("small!", option, "SANSHIFT_STORE=token"); wantBug(t, o, "stack-use-after-return") != nil && !strings.Contains(o.stderr, "selects the minshadow store") {
		t.Error(o)
	}
	if o := by("small!"); o.status != 0 {
		t.Errorf("it is on by default: %v", o)
	}
}

func TestAFileMayDoWithoutFakeFrames(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{"never", "always"} {
		write(t, dir, name+".c", "extern char *kept; void "+name+"(void) { char local[8] = {0}; kept = local; }")
	}
	write(t, dir, "main.c", "char *kept; void never(void), always(void); int main(int n, char **v) { n > 1 ? always() : never(); volatile char c = *kept; }")
	const flag, option = "-fsanitize-address-use-after-return=", "ASAN_OPTIONS=detect_stack_use_after_return=1"
	if o := succeed(t, dir, "sanshift-cc", "-c", flag+"always", "always.c"); !strings.Contains(o.stderr, option) {
		t.Errorf("no word of the option: %v", o)
	}
	shell(t, dir, "sanshift-cc -c "+flag+"never never.c; sanshift-cc main.c never.o always.o -o prog; sanshift build -q prog --stores minshadow")
	succeed(t, dir, option, "./prog.fuzz")
	wantBug(t, run(t, dir, option, "./prog.fuzz", "main.c"), "stack-use-after-return")
}
