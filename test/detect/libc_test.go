package detect

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/test/kit"
)

const compileCalls = ` -w -fno-builtin -I/usr/include/tirpc cases/main.c cases/libc/calls.c -pthread -ldl -lrt -lm -lresolv -lcrypt -ltirpc -o "$OUT"`

func stockCalls(t *testing.T) string {
	// Stock ASan defines all that this program uses of libtirpc.
	return kit.MakeOnce(t, "calls-stock", "clang -fsanitize=address -DSTOCK_ASAN -Wl,--no-as-needed"+compileCalls)
}

func checkedCalls(t *testing.T) string {
	return kit.MakeOnce(t, "calls", "sanshift-cc -fsanitize=address -Wl,--as-needed"+compileCalls)
}

func (c detectionCase) isStrict() bool { return strings.HasPrefix(c.name, "strict_") }

// alone runs the good twin of a case in a program that is no bundle, and the bad one if it is asked to.
func (c detectionCase) alone(t *testing.T, program, dir string, withBad bool) {
	twin := func(bad int, strict bool) kit.Outcome {
		options := "ASAN_OPTIONS=symbolize=0:detect_leaks=0"
		if strict {
			options += ":strict_string_checks=1"
		}
		return kit.Run(t, "", options, program, kit.Write(t, dir, "input", c.input(bad)))
	}
	if o := twin(0, c.isStrict()); o.Status != 0 || o.Stderr != "" {
		t.Errorf("%s: the good twin fails: %v", c.name, o)
	}
	if c.isStrict() {
		if o := twin(1, false); o.Status != 0 {
			t.Errorf("%s is a bug without strict_string_checks: %v", c.name, o)
		}
	}
	if !withBad {
		return
	}
	if o := twin(1, c.isStrict()); !strings.Contains(o.Stderr, "ERROR: AddressSanitizer: "+c.bug) {
		t.Errorf("%s: want %s, got %v", c.name, c.bug, o)
	}
}

func TestStockASanAgreesWithTheRareCalls(t *testing.T) {
	t.Parallel()
	program, dir := stockCalls(t), t.TempDir()
	for _, c := range listCases(t, program) {
		c.alone(t, program, dir, !c.beyondASan)
	}
}

// Each report starts a process, so the next test has most of the bad twins.
func TestACheckedProgramChecksRareCalls(t *testing.T) {
	t.Parallel()
	program, dir := checkedCalls(t), t.TempDir()
	ownCode := strings.Fields("time clock_gettime timespec_get posix_spawn posix_spawnp dlopen xdr_short crypt sincos b64_pton dn_expand ioctl_writes strict_atoi")
	for _, c := range listCases(t, program) {
		c.alone(t, program, dir, *onlyCase != "" || slices.Contains(ownCode, c.name))
	}
}

func TestABundleChecksRareCalls(t *testing.T) {
	t.Parallel()
	program := kit.MakeOnce(t, "calls.fuzz", `sanshift build -q --stores token `+checkedCalls(t)+` -o "$OUT"`)
	// A token store looks at an output before the call, and the others after it. It cannot do so through a vector.
	throughVector := regexp.MustCompile(`^(preadv|recvm)`)
	for _, store := range []string{"minshadow", "token"} {
		options := kit.WithFile(program)
		options.Env = []string{"ASAN_OPTIONS=strict_string_checks=1:detect_leaks=0:detect_stack_use_after_return=0"}
		s := kit.Serve(t, options, "store="+store)
		for _, c := range listCases(t, checkedCalls(t)) {
			if r := s.Want(c.input(0), forksrv.OK); r.ExitCode != 0 {
				t.Errorf("%s, %s: the good twin exits with %d", store, c.name, r.ExitCode)
			}
			if store == "token" && throughVector.MatchString(c.name) {
				continue
			}
			r, err := s.Run(t.Context(), []byte(c.input(1)))
			kit.Check(t, err)
			if r.Outcome != forksrv.Crash {
				t.Errorf("%s, %s: want %s, got %v", store, c.name, c.bug, r.Outcome)
			}
		}
	}
}

// interceptors lists the functions for which a program has a replacement.
func interceptors(t *testing.T, program string) map[string]bool {
	names := map[string]bool{}
	for line := range strings.Lines(kit.Succeed(t, "", "nm", "--defined-only", program).Stdout) {
		if _, name, found := strings.Cut(strings.TrimSpace(line), " __interceptor_"); found && !strings.HasPrefix(name, "trampoline_") {
			names[name] = true
		}
	}
	if len(names) < 400 {
		t.Fatalf("%s replaces only %d functions", program, len(names))
	}
	return names
}

// linkable lists what a program can be linked with in the libraries that this one loads.
func linkable(t *testing.T, program string) map[string]bool {
	names := map[string]bool{}
	for _, path := range regexp.MustCompile(`/\S+`).FindAllString(kit.Succeed(t, "", "ldd", program).Stdout, -1) {
		for line := range strings.Lines(kit.Succeed(t, "", "nm", "-D", "--defined-only", "--with-symbol-versions", path).Stdout) {
			name, version, _ := strings.Cut(strings.Fields(line)[2], "@")
			if version == "" || strings.HasPrefix(version, "@") {
				names[name] = true
			}
		}
	}
	return names
}

func TestEachCallThatASanReplacesIsCheckedOrNamed(t *testing.T) {
	t.Parallel()
	_, section, _ := strings.Cut(kit.Read(t, kit.Testdata, "../../docs/detection.md"), "\n### Calls that are left alone\n")
	section, _, _ = strings.Cut(section, "\n#")
	named := map[string]bool{}
	for _, found := range regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(section, -1) {
		named[found[1]] = true
	}
	ours, exists := interceptors(t, checkedCalls(t)), linkable(t, checkedCalls(t))
	for _, compiler := range []string{"clang", "clang-16", "clang-22"} {
		stock := kit.MakeOnce(t, "empty-"+compiler, `echo 'int main() {}' | `+compiler+` -x c - -fsanitize=address -o "$OUT"`)
		for _, name := range slices.Sorted(maps.Keys(interceptors(t, stock))) {
			if exists[name] && !ours[name] && !named[name] {
				t.Errorf("%s replaces %s: check it, or say in docs/detection.md why not", compiler, name)
			}
		}
	}
	for name := range named {
		if ours[name] {
			t.Errorf("docs/detection.md says that %s is left alone", name)
		}
	}
}

func TestALinkBelievesInNoFunctionThatLibcLacks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "own.c", `int xdr_int(int a) { return a + 1; } int crypt(int a) { return a + 2; }`)
	kit.Write(t, dir, "p.c", `int xdr_int(int), crypt(int); int main(void) { return xdr_int(1) + crypt(2) != 6; }`)
	kit.Shell(t, dir, `sanshift-cc -w -c own.c; ar rc libtirpc.a own.o; sanshift-cc -w -fsanitize=address p.c -L. -ltirpc -o p; ./p`)
	if o := kit.Run(t, dir, "sanshift-cc", "-w", "-fsanitize=address", "p.c", "-o", "probe"); o.Status == 0 {
		t.Error("xdr_int and crypt link without their libraries")
	}
	program := filepath.Join(dir, "p")
	exists := linkable(t, program)
	// These work all the same. Libraries that were built for an older glibc still call them.
	withdrawn := regexp.MustCompile(`^(cfree|__[fl]?xstat(64)?)$`)
	for _, name := range slices.Sorted(maps.Keys(interceptors(t, program))) {
		if !exists[name] && !withdrawn.MatchString(name) && !strings.HasPrefix(name, "xdr") && !strings.HasPrefix(name, "crypt") {
			t.Errorf("a checked program has %s, which this machine's libc lacks", name)
		}
	}
}

func TestAVariantLoadsOnlyTheLibrariesOfItsProgram(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "plugin.c", `double remquo(double, double, int *); int call(void) { int q; return remquo(7, 2, &q) == -1; }`)
	kit.Write(t, dir, "p.c", `#include <dlfcn.h>
		#include <resolv.h>
		int main(int argc, char **argv) {
			unsigned char out[4];
			if (dlopen("libm.so.6", RTLD_LAZY | RTLD_NOLOAD) || !dlopen("libresolv.so.2", RTLD_LAZY | RTLD_NOLOAD)) return 1;
			return b64_pton("QUJD", out, 4) != 3 || !((int (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "call"))();
		}`)
	kit.Shell(t, dir, `clang -fno-builtin -shared -fPIC plugin.c -lm -o plugin.so
		sanshift-cc -w p.c -rdynamic -Wl,--as-needed -lresolv -lm -ldl -o p; ./p $PWD/plugin.so
		sanshift build -q --stores minshadow p; SANSHIFT_STORE=minshadow ./p.fuzz $PWD/plugin.so`)
}

func TestAFirstCallOfLibcDisturbsNothing(t *testing.T) {
	t.Parallel()
	program := kit.MakeOnce(t, "first-calls", `clang -shared -fPIC -DPLUGIN cases/libc/first_calls.c -pthread -o "$OUT.plugin"
		clang -shared -fPIC -DPRELOADED -Wl,--hash-style=sysv cases/libc/first_calls.c -o "$OUT.preloaded"
		sanshift-cc -fno-builtin -fsanitize=address cases/libc/first_calls.c -o "$OUT"`)
	kit.Succeed(t, "", "LD_PRELOAD="+program+".preloaded", program, program+".plugin")
}

func TestAProgramsHooksOfComparisonsAreCalled(t *testing.T) {
	t.Parallel()
	const want = "memcmp=0 strcmp=0 strncmp=1 strcasecmp=1 strncasecmp=1 strstr=0 strcasestr=1 memmem=0 "
	for flags, want := range map[string]string{"clang": want, "sanshift-cc": want, "sanshift-cc -DNO_HOOKS": ""} {
		source := filepath.Join(kit.Testdata, "cases/libc/hooks.c")
		if o := kit.Shell(t, t.TempDir(), flags+" -w -fno-builtin -fsanitize=address "+source+"; ./a.out"); o.Stdout != want {
			t.Errorf("%s: %v", flags, o)
		}
	}
}
