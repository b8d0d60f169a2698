package test

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
)

func TestTheMemoryOracleSeesWhatOtherCodeWrote(t *testing.T) {
	t.Parallel()
	// Whatever the fills are, these have long runs of each.
	var everyByte, noise []byte
	for c := range 256 * 40 {
		everyByte = append(everyByte, byte(c/40))
	}
	for random := rand.New(rand.NewPCG(1, 1)); len(noise) < 100000; {
		noise = append(noise, byte(random.Uint32()))
	}
	for _, level := range []string{"-O0", "-O2"} {
		compile := "sanshift-c++ -std=c++17 -g -w uninit.cpp " + level
		bundle := makeOnce(t, "uninit"+level, `export SANSHIFT_ORACLES=memory,undefined
			`+compile+` -shared -fPIC -DLIBRARY -o "$OUT.so"; `+compile+` "$OUT.so" -lz -o "$OUT.plain"; sanshift build -q --stores minshadow "$OUT.plain" -o "$OUT"`)
		s := serve(t, withFile(bundle), "gate=pattern", "gate_audit=100")
		for _, rest := range []string{"", "\nwidth 1.5\nheight 2\nwidth 3\nunparsed line\n", string(everyByte), string(noise)} {
			s.want("plain"+rest, forksrv.OK)
			if r := s.want("UNINITh"+rest, forksrv.Crash).Report(); r.Bug != "use-of-uninitialized-value" || !strings.HasPrefix(r.Stack[1].Function, "plant") {
				t.Errorf("%s: %s", level, r.Text)
			}
		}
		for _, which := range "spbrcdl" {
			if r := s.want("UNINIT"+string(which)+string(everyByte), forksrv.Crash).Report(); r.Bug != "use-of-uninitialized-value" || !strings.Contains(r.Text, " in plant") {
				t.Errorf("%c at %s: %s", which, level, r.Text)
			}
		}
		if r := s.want("UNINITo", forksrv.Crash).Report(); !strings.Contains(r.Text, "signed integer overflow") {
			t.Errorf("%s: %s", level, r.Text)
		}
		if saved, _ := os.ReadDir(s.apart); len(saved) > 0 || s.warnings.Len() > 0 {
			t.Errorf("saved %v: %s", saved, s.warnings)
		}
		dir := t.TempDir()
		if o := run(t, dir, bundle, write(t, dir, "good", string(everyByte))); o.status != 0 || o.stderr != "" {
			t.Error(o)
		}
		wantBug(t, run(t, dir, bundle, write(t, dir, "bad", "UNINITh"+string(everyByte))), "use-of-uninitialized-value")
	}
}
