package rewind

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/aflclient"
	"github.com/sanshift/sanshift/test/kit"
)

// withItsFiles is a folder with a program, its bundle, its libraries and its data. A second bundle lies beside the folder.
func withItsFiles(t *testing.T) string {
	return kit.MakeOnce(t, "with-its-files", `mkdir -p "$OUT"/{lib,plugins}; cp inside/*.c "$OUT"; cd "$OUT"; touch table.dat lib/library.dat
		sanshift-cc -shared -fPIC library.c -ldl -o lib/libdata.so
		for name in first second; do echo 'int plugin;' | sanshift-cc -shared -fPIC -x c - -o plugins/$name.so; done
		echo 'int plugin;' | sanshift-cc -shared -fPIC -Wl,-z,execstack -x c - -o plugins/execstack.so
		sanshift-cc -O1 -w self.c -pthread -ldl -Llib -ldata -Wl,-rpath,'$ORIGIN/lib:$ORIGIN/plugins' -o prog
		sanshift build -q prog -o prog.fuzz --stores token
		sanshift build -q prog -o "$OUT.fuzz" --stores token`)
}

var waysToStartAgain = strings.Fields("execv execle execlp spawn vfork")

func TestAProcessLooksOrdinaryFromInside(t *testing.T) {
	t.Parallel()
	home, moved := withItsFiles(t), filepath.Join(t.TempDir(), "moved")
	// The folder that it was built in is gone.
	kit.Shell(t, ".", "cp -r "+home+" "+moved+"0; cd "+moved+"0; sanshift build -q prog -o prog.fuzz --stores token; rm prog; mv "+moved+"0 "+moved)
	looks := append(strings.Fields("readlink readlinkat realpath execfn origin dladdr vector stack"), waysToStartAgain...)
	if kit.Run(t, "/", home+"/prog", "execstack").Status == 0 { // glibc 2.41 refuses such a library
		looks = append(looks, "execstack")
	}
	for _, program := range []string{home + "/prog", home + "/prog.fuzz", home + ".fuzz", moved + "/prog.fuzz"} {
		for _, how := range looks {
			for _, store := range []string{"minshadow", "token", "asan"} {
				if o := kit.Run(t, "/", "SANSHIFT_STORE="+store, program, how); o.Stdout != "ok\n" || o.Status != 0 {
					t.Errorf("%s %s in %s: %v", program, how, store, o)
				}
			}
		}
	}
	// So many arguments reach into another page.
	kit.Succeed(t, "/", append([]string{home + ".fuzz", "stack"}, slices.Repeat([]string{"more"}, 600)...)...)
	for _, how := range strings.Fields("readlink origin dladdr vector stack") {
		f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{home + ".fuzz", how, "fuzzed"}})
		f.WantExit("first", 0)
		f.WantExit("second", 0)
	}
}

func TestAProgramThatStartsItselfAgainIsChecked(t *testing.T) {
	t.Parallel()
	for _, how := range waysToStartAgain {
		s := kit.Serve(t, forksrv.Options{Bundle: withItsFiles(t) + ".fuzz", Args: []string{how}})
		plain := s.Want("a", forksrv.OK)
		edges := slices.Clone(plain.Coverage)
		if plain.ExitCode != 0 || !slices.Equal(edges, s.Want("b", forksrv.OK).Coverage) || slices.Equal(edges, s.Want("p", forksrv.OK).Coverage) {
			t.Errorf("%s: the new process leaves no coverage, or fails with %d", how, plain.ExitCode)
		}
		s.WantFindingOf("X", "heap-buffer-overflow")
	}
	s := kit.Serve(t, forksrv.Options{Bundle: kit.BundleOf(t, "restarts", "sanshift-cc inside/restarts.c")}, "reset=rewind")
	for _, input := range []string{"a", "b", "c"} {
		if r := s.Want(input, forksrv.OK); r.ExitCode != int(input[0]) {
			t.Errorf("%s gave %d", input, r.ExitCode)
		}
	}
	if s.Stats().Rewound != 3 || s.Warnings.Len() > 0 {
		t.Errorf("got %+v\n%s", s.Stats(), s.Warnings)
	}
}

func TestALibraryThatIsBuiltAgainDoesNotReachARunningBundle(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Shell(t, dir, `echo 'int value(void) { return 7; }' | sanshift-cc -shared -fPIC -x c - -o libvalue.so
		echo 'int value(void); int main(void) { return value(); }' | sanshift-cc -x c - -L. -lvalue -o prog
		sanshift build -q prog -o prog.fuzz --stores token
		echo 'int value(void) { return 8; }' | sanshift-cc -shared -fPIC -x c - -o new.so`)
	s := kit.Serve(t, forksrv.Options{Bundle: filepath.Join(dir, "prog.fuzz")})
	kit.Check(t, os.Rename(filepath.Join(dir, "new.so"), filepath.Join(dir, "libvalue.so")))
	kit.Check(t, s.Pin("token"))
	if r, o := s.Want("", forksrv.OK), kit.Run(t, dir, "./prog.fuzz"); r.ExitCode != 7 || o.Status.ExitStatus() != 7 {
		t.Errorf("got %d and %v", r.ExitCode, o)
	}
}

func TestAHarnessMayLieInASharedLibrary(t *testing.T) {
	t.Parallel()
	dir := kit.CopyOf(t, "elsewhere")
	kit.Shell(t, dir, `library() { sanshift-cc -w -shared -fPIC -Wl,-z,defs,-Bsymbolic code.c "$@"; }
		program() { sanshift-cc -L. -Wl,-rpath,'$ORIGIN',--as-needed -o "$@"; sanshift build -q $1 -o $1.fuzz --stores token; }
		library -DHARNESS -fsanitize=fuzzer-no-link -o libharness.so; program harness -fsanitize=fuzzer -lharness
		library -DENTRY=main -o libmain.so; program main -lmain
		library -DENTRY=serve -o libplugin.so; program plugin loader.c; program deferred -DDEFERRED loader.c`)
	for _, name := range []string{"harness", "main", "plugin", "deferred"} {
		program := filepath.Join(dir, name)
		if o := (kit.Command{Stdin: "fine", Argv: []string{program, kit.Write(t, dir, "fine", "fine")}}).Run(t); o.Status != 0 {
			t.Errorf("%s: %v", name, o)
		}
		kit.WantBug(t, kit.Command{Stdin: "X", Argv: []string{program + ".fuzz"}}.Run(t), "heap-buffer-overflow")
		f := kit.UnderFuzzer(t, aflclient.Options{Argv: []string{program + ".fuzz"}, Env: []string{"SANSHIFT_UNREPEATED=" + t.TempDir()}})
		f.WantExit("fine", 0)
		f.WantCrash("X")
		if o := kit.Succeed(t, dir, "sanshift", "doctor", program+".fuzz"); !strings.Contains(o.Stdout, "(100%)") {
			t.Errorf("%s: %v", name, o)
		}
		s := kit.Serve(t, forksrv.Options{Bundle: program + ".fuzz"}, "reset=rewind")
		for range 5 {
			s.Want("fine", forksrv.OK)
		}
		if stats := s.Stats(); stats.Rewound != 5 {
			t.Errorf("%s has no loop: %+v", name, stats)
		}
	}
}

func TestAFixedMappingOverTheShadowNamesTheCure(t *testing.T) {
	t.Parallel()
	program := kit.BundleOf(t, "fixed", `echo '#include <sys/mman.h>
		int main(void) { return mmap((void *)0x80000000, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED; }' | sanshift-cc -x c -`)
	kit.WantRefusal(t, kit.Run(t, ".", program), "the minshadow variant has its shadow where the program maps memory", "SANSHIFT_STORE=token")
	kit.Succeed(t, ".", "SANSHIFT_STORE=token", program)
}
