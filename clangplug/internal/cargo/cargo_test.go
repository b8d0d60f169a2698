package cargo

import (
	"slices"
	"strings"
	"testing"
)

func TestACrateLosesWhatWouldGetInTheWay(t *testing.T) {
	for given, want := range map[string]string{
		"a.rs -C lto=fat -Cstrip=symbols --codegen=linker=cc -C incremental=x -Ccodegen_units=16 -Cpanic=abort":  "a.rs -Cpanic=abort",
		"-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 -Z sanitizer=address -Cllvm-args=-other": "-Cllvm-args=-other",
		"-C debuginfo=line-tables-only --cfg fuzzing":                                                            "--cfg fuzzing",
		"-C debuginfo=2 -C opt-level=s": "-C debuginfo=2 -C opt-level=s",
	} {
		if c, err := parseCrate(strings.Fields(given)); err != nil || strings.Join(c.args, " ") != want || c.isForProgram {
			t.Errorf("%s: got %+v, %v", given, c, err)
		}
	}
	for _, refused := range []string{"-Zsanitizer=thread", "--target=wasm32-wasip1"} {
		if _, err := parseCrate([]string{refused}); err == nil {
			t.Errorf("%s is taken", refused)
		}
	}
}

func TestAnUnoptimisedCrateKeepsItsAssertionsAndItsLevel(t *testing.T) {
	c, err := parseCrate(strings.Fields("--target " + triple + " -C debug-assertions=off"))
	args := c.argsForBitcode("ld")
	if err != nil || !c.isForProgram || !slices.Contains(args, "-Clink-arg=-O0") || args[len(args)-1] != "-Copt-level=1" ||
		slices.Index(args, "-Cdebug-assertions=on") > slices.Index(args, "debug-assertions=off") {
		t.Errorf("got %q, %v", args, err)
	}
}

func TestFuzzCommandsBecomeCargos(t *testing.T) {
	const manifest = " --manifest-path f/Cargo.toml --features="
	for given, want := range map[string]string{
		"build":                        "build" + manifest + " --release --bins",
		"build -D t --features a":      "build" + manifest + "a --bin t",
		"run t":                        "run" + manifest + " --release --bin t -- -artifact_prefix=f/artifacts/t/ f/corpus/t",
		"run -O t crash -- -runs=1 -x": "run" + manifest + " --release --bin t -- -artifact_prefix=f/artifacts/t/ -runs=1 -x crash",
	} {
		if f, err := parseFuzzCommand(strings.Fields("--fuzz-dir f " + given)); err != nil || strings.Join(f.cargoArgs(), " ") != want {
			t.Errorf("%s: got %q, %v", given, f.cargoArgs(), err)
		}
	}
	for _, refused := range []string{"", "run", "build a b", "cmin t", "run t --sanitizer none"} {
		if _, err := parseFuzzCommand(strings.Fields(refused)); err == nil {
			t.Errorf("%q is taken", refused)
		}
	}
}
