package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/internal/toolchain"
)

const crates = "test/bench/crates"

// cargoFuzzFlags are those of cargo-fuzz 0.13 at its defaults, but for the sanitizer.
const cargoFuzzFlags = "--cfg fuzzing -Cdebug-assertions -Ccodegen-units=1 -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4" +
	" -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares" +
	" -Cllvm-args=-sanitizer-coverage-stack-depth -Cllvm-args=-simplifycfg-branch-fold-threshold=0"

// rustSeed serves all the harnesses.
const rustSeed = "the\nGrüße, 世界! the quick brown fox -the ?fox jumps over = the lazy dog . <f and then the end\n"

// rustHarness builds all the harnesses for one side at once. The peers get clang's libFuzzer, as sanshift does, and
// clang's runtime for ASan, since Debian's rustc has none.
func (b *bench) rustHarness(t target, s side) (string, error) {
	project, folder := filepath.Join(b.folder, "crates", s.build.name), filepath.Join(b.folder, "crates", t.name+"."+s.build.name)
	if b.programs[project] == "" {
		llvm, err := toolchain.FindRelease(toolchain.Newest)
		if err != nil {
			return "", err
		}
		flags, cargo := cargoFuzzFlags+" -Clinker="+llvm.Tool("clang")+" -Cdefault-linker-libraries -Clink-arg=-fsanitize=fuzzer", []string{"RUSTC_BOOTSTRAP=1", "cargo"}
		if s.isOurs() {
			flags, cargo = cargoFuzzFlags, []string{"sanshift", "cargo"}
		} else if s.name == asanLibFuzzer.name {
			flags += " -Zsanitizer=address -Zexternal-clangrt -Clink-arg=-fsanitize=address"
		}
		log.Printf("building the crates for %s", s.name)
		if err := errors.Join(os.RemoveAll(project), os.CopyFS(project, os.DirFS(crates))); err != nil {
			return "", err
		}
		if err := s.build.run(project, slices.Concat([]string{"env", "RUSTFLAGS=" + flags}, cargo,
			[]string{"build", "--config", "debian.toml", "--release", "--target", rustTarget})...); err != nil {
			return "", err
		}
		b.programs[project] = project
	}
	program := filepath.Join(folder, "target")
	return folder, errors.Join(os.MkdirAll(filepath.Join(folder, "seeds"), 0o755), os.WriteFile(filepath.Join(folder, "seeds", "1"), []byte(rustSeed), 0o644),
		os.RemoveAll(program), os.Link(filepath.Join(project, "target", rustTarget, "release", t.name), program))
}

const rustTarget = "x86_64-unknown-linux-gnu"

func (b *bench) rust() error {
	_, err := b.underLibFuzzer("Rust", b.choose(target{name: "encoding_rs", isRust: true}, target{name: "hashbrown", isRust: true}, target{name: "memchr", isRust: true}))
	return err
}
