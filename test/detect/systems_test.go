package detect

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/toolchain"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

func habits(t *testing.T) string {
	return kit.BundleOf(t, "habits", `clang -shared -fPIC systems/cancellable.c -o "$OUT.so"; sanshift-cc -O1 -pthread systems/habits.c "$OUT.so"`)
}

func TestNewerFunctionsOfLibcAreChecked(t *testing.T) {
	t.Parallel()
	program := kit.BundleOf(t, "newer", `clang -w -fno-builtin -shared -fPIC systems/older.c -o "$OUT.so"; sanshift-cc -w -fno-builtin systems/newer.c "$OUT.so"`)
	for _, store := range kit.OurStores {
		kit.Succeed(t, "", "SANSHIFT_STORE="+store, program, "versions")
		for name := range strings.FieldsSeq("strlcpy strlcpy_source strlcpy_chk strlcat wcslcpy strtol wcstol sscanf") {
			kit.Succeed(t, "", "SANSHIFT_STORE="+store, program, name)
			kit.WantBug(t, kit.Run(t, "", "SANSHIFT_STORE="+store, "ASAN_OPTIONS=symbolize=0", program, name, "short"), "heap-buffer-overflow")
		}
	}
}

func TestWhatNewerSystemsDoIsRewound(t *testing.T) {
	t.Parallel()
	for _, habit := range []string{"print", "site", "huge"} {
		output, err := os.Create(filepath.Join(t.TempDir(), "output"))
		kit.Check(t, err)
		s := kit.Serve(t, forksrv.Options{Bundle: habits(t), Stdout: output}, "reset=rewind")
		for range 20 {
			if r := s.Want(habit, forksrv.OK); r.ExitCode != 0 {
				t.Fatalf("%s exits with %d", habit, r.ExitCode)
			}
		}
		if stats := s.Stats(); stats.Rewound != 20 {
			t.Errorf("%s: got %+v", habit, stats)
		}
		kit.Check(t, output.Close())
		if habit == "site" && !strings.Contains(kit.Read(t, output.Name()), "patched 1") {
			t.Error("the shared site traps at every call")
		}
	}
}

// With more randomness than this kernel may have, libraries would otherwise land in the shadow.
func TestAnUnlimitedStackLeavesLibrariesHigh(t *testing.T) {
	t.Parallel()
	kit.UnderFuzzer(t, aflclient.Options{Argv: []string{"prlimit", "--stack=unlimited", habits(t)}}).WantExit("high", 0)
}

func TestAFallFromRewindIsTold(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	told := regexp.MustCompile(`\b\d+% rewound, because system call 141 cannot be undone: a new process costs at least [1-9]\d* µs, and a whole input takes [1-9]\d* µs`)
	if o := kit.Succeed(t, dir, "sanshift", "doctor", habits(t), "--input", kit.Write(t, dir, "seeds/one", "thread")); !told.MatchString(o.Stdout) {
		t.Error(o)
	}
	if o := kit.Succeed(t, dir, "sanshift", "doctor", habits(t)); !regexp.MustCompile(`ok +rewinding +100% rewound`).MatchString(o.Stdout) {
		t.Error(o)
	}
	if o := kit.Succeed(t, dir, kit.Forbid(t), "dispatch", "sanshift", "doctor", habits(t)); !strings.Contains(o.Stdout, "0% rewound, because the kernel offers no Syscall User Dispatch") {
		t.Error(o)
	}
	o := kit.Succeed(t, dir, "sanshift", "fuzz", habits(t), "-i", "seeds", "-o", "out", "-E", "3000")
	for _, line := range []string{"warning: inputs are only ", "not known\\)  "} {
		if !regexp.MustCompile(line + told.String()).MatchString(o.Stderr) {
			t.Errorf("want %q in %v", line, o)
		}
	}
}

func TestLibcxxWorksSharedAndStatic(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{"shared": "", "static": "-static-libstdc++"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program := kit.BundleOf(t, "libcxx-"+name, "sanshift-c++ -O1 -w -pthread -stdlib=libc++ systems/containers.cpp "+flags)
			for _, store := range append([]string{"asan"}, kit.OurStores...) {
				if o := kit.Succeed(t, "", "SANSHIFT_STORE="+store, program, "fine"); o.Stdout != "caught 42 5050\n" {
					t.Errorf("%s: %v", store, o)
				}
				for how, bug := range map[string]string{"vector": "container-overflow", "string": "heap-use-after-free", "delete": "alloc-dealloc-mismatch", "thrown": "stack-buffer-overflow"} {
					if store != "asan" || how != "thrown" {
						kit.WantBug(t, kit.Run(t, "", "SANSHIFT_STORE="+store, "ASAN_OPTIONS=symbolize=0", program, how), bug)
					}
				}
			}
		})
	}
}

// The plugin is compiled here against the oldest and the newest LLVM. `make matrix` runs the detection suite with both.
func TestTheOldestAndTheNewestLLVMWorkButDoNotMix(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "main.c", "void keep(int *); int read_kept(void); int main(void) { { int local = 1; keep(&local); } return read_kept(); }")
	kit.Write(t, dir, "keep.c", "static int *kept; void keep(int *p) { kept = p; } int read_kept(void) { return *kept; }")
	for _, release := range []int{toolchain.Oldest, toolchain.Newest} {
		kit.Shell(t, dir, fmt.Sprintf(`for name in main keep; do SANSHIFT_CLANG=clang-%d sanshift-cc -O2 -fsanitize=address -c $name.c -o ${name}%[1]d.o; done
			SANSHIFT_CLANG=clang-%[1]d sanshift-cc -fsanitize=address main%[1]d.o keep%[1]d.o -o prog`, release))
		kit.WantBug(t, kit.Run(t, dir, "./prog"), "stack-use-after-scope")
	}
	// The bundle is built by the program's own release, whichever is the default.
	kit.Shell(t, dir, "sanshift build -q prog --stores minshadow")
	kit.WantBug(t, kit.Run(t, dir, "./prog.fuzz"), "stack-use-after-scope")
	oldest, newest := fmt.Sprint(toolchain.Oldest), fmt.Sprint(toolchain.Newest)
	o := kit.Run(t, dir, "sanshift-cc", "-fsanitize=address", "main"+oldest+".o", "keep"+newest+".o", "-o", "mixed")
	if o.Status == 0 || !strings.Contains(o.Stderr, fmt.Sprintf("main%s.o was compiled by LLVM %[1]s, and keep%s.o by LLVM %[2]s", oldest, newest)) {
		t.Error(o)
	}
	kit.WantRefusal(t, kit.Run(t, dir, "SANSHIFT_CLANG=clang-"+oldest, "sanshift", "build", "prog"), "the code was compiled by LLVM "+newest, "apt-get install clang-"+newest)
}

func TestAMissingPartOfLLVMIsNamed(t *testing.T) {
	t.Parallel()
	llvm, err := toolchain.Find()
	kit.Check(t, err)
	parts := map[string]string{"bin/llvm-objcopy": "llvm-%d", "bin/ld.lld": "lld-%d", "include/llvm/Pass.h": "llvm-%d-dev", "lib/clang/%d/lib/linux/libclang_rt.asan.a": "libclang-rt-%d-dev"}
	numbered := strings.NewReplacer("%d", fmt.Sprint(llvm.Release)).Replace
	for lacking, name := range parts {
		dir := t.TempDir()
		kit.Check(t, os.Chmod(kit.Write(t, dir, "bin/clang", ""), 0o755))
		kit.Write(t, dir, numbered("lib/clang/%d/include/stddef.h"), "")
		for part := range parts {
			if part != lacking {
				kit.Write(t, dir, numbered(part), "")
			}
		}
		o := kit.Run(t, dir, "SANSHIFT_CLANG="+filepath.Join(dir, "bin/clang"), "sanshift-cc", "-c", "p.c")
		if _, cure, _ := strings.Cut(o.Stderr, "apt-get install "); !slices.Equal(strings.Fields(cure), []string{numbered(name)}) {
			t.Errorf("without %s: %v", lacking, o)
		}
	}
}
