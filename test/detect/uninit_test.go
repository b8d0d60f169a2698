package detect

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/kit"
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
		bundle := kit.MakeOnce(t, "uninit"+level, `export SANSHIFT_ORACLES=memory,undefined
			`+compile+` -shared -fPIC -DLIBRARY -o "$OUT.so"; `+compile+` "$OUT.so" -lz -o "$OUT.plain"; sanshift build -q --stores minshadow "$OUT.plain" -o "$OUT"`)
		s := kit.Serve(t, kit.WithFile(bundle), "gate=pattern", "gate_audit=100")
		for _, rest := range []string{"", "\nwidth 1.5\nheight 2\nwidth 3\nunparsed line\n", string(everyByte), string(noise)} {
			s.Want("plain"+rest, forksrv.OK)
			if r := s.Want("UNINITh"+rest, forksrv.Crash).Report(); r.Bug != "use-of-uninitialized-value" || !strings.HasPrefix(r.Stack[1].Function, "plant") {
				t.Errorf("%s: %s", level, r.Text)
			}
		}
		for _, which := range "spbrcdl" {
			if r := s.Want("UNINIT"+string(which)+string(everyByte), forksrv.Crash).Report(); r.Bug != "use-of-uninitialized-value" || !strings.Contains(r.Text, " in plant") {
				t.Errorf("%c at %s: %s", which, level, r.Text)
			}
		}
		if r := s.Want("UNINITo", forksrv.Crash).Report(); !strings.Contains(r.Text, "signed integer overflow") {
			t.Errorf("%s: %s", level, r.Text)
		}
		if saved, _ := os.ReadDir(s.Apart); len(saved) > 0 || s.Warnings.Len() > 0 {
			t.Errorf("saved %v: %s", saved, s.Warnings)
		}
		dir := t.TempDir()
		if o := kit.Run(t, dir, bundle, kit.Write(t, dir, "good", string(everyByte))); o.Status != 0 || o.Stderr != "" {
			t.Error(o)
		}
		kit.WantBug(t, kit.Run(t, dir, bundle, kit.Write(t, dir, "bad", "UNINITh"+string(everyByte))), "use-of-uninitialized-value")
	}
}
