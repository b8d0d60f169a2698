package detect

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/report"
	"github.com/sanshift/sanshift/test/kit"
)

func given(t *testing.T, input string, variables ...string) kit.Outcome {
	t.Helper()
	return kit.Command{Dir: t.TempDir(), Stdin: input, Argv: append(variables, kit.Workload(t))}.Run(t)
}

func TestABundleActsAsTheProgram(t *testing.T) {
	t.Parallel()
	for _, store := range append([]string{"auto", "asan"}, kit.OurStores...) {
		for _, input := range []string{"echo 3 and the rest\n", "exit 23", "signal 15", "signal 6", "reserve 3072"} {
			want := kit.Command{Stdin: input, Argv: []string{"GREETING=hello", kit.Workload(t) + ".plain"}}.Run(t)
			if got := given(t, input, "GREETING=hello", "SANSHIFT_STORE="+store); got != want {
				t.Errorf("%s, %q: got %v\nwant %v", store, input, got, want)
			}
		}
	}
	if o := kit.Shell(t, "", kit.Workload(t)+" <(echo echo 0 passed on)"); o.Stdout != " passed on\n" {
		t.Error(o)
	}
}

func TestARunByHandLeavesATraceLine(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "trace")
	given(t, "index 10", "SANSHIFT_STORE=rbtree", "SANSHIFT_TRACE="+trace)
	if lines := kit.ReadTrace(t, trace); len(lines) != 1 || lines[0].Store != "rbtree" || lines[0].HeapGiB != 16 || lines[0].Crashes != 1 {
		t.Errorf("got %+v", lines)
	}
}

func TestAReportHasItsStacks(t *testing.T) {
	t.Parallel()
	for _, store := range append([]string{"asan"}, kit.OurStores...) {
		o := kit.Run(t, "", "SANSHIFT_STORE="+store, kit.CasesBundle(t, "-O0"), kit.Write(t, t.TempDir(), "input", "vector_reallocated 1"))
		r := kit.WantBug(t, o, "heap-use-after-free")
		passesThrough := func(stack []report.Frame, function string) bool {
			return slices.ContainsFunc(stack, func(f report.Frame) bool { return strings.HasPrefix(f.Function, function) })
		}
		top := r.Stack[0]
		if top.Function != "run_vector_reallocated(int)" || !strings.Contains(strings.Split(kit.Read(t, top.File), "\n")[top.Line-1], "READ(bad ? old") ||
			r.Access != "READ" || r.Size != 1 || !passesThrough(r.Stack, "main") || !passesThrough(r.Allocated, "run_vector_reallocated") ||
			!passesThrough(r.Freed, "std::vector<int, std::allocator<int>>::push_back(") || !strings.Contains(r.Text, "0 bytes inside of 16-byte region") ||
			!strings.Contains(r.Text, "SUMMARY: AddressSanitizer: heap-use-after-free "+top.File) {
			t.Errorf("%s: %s", store, r.Text)
		}
	}
}

func TestAReportNamesTheVariable(t *testing.T) {
	t.Parallel()
	for input, want := range map[string]string{
		"stack_between_variables 1": "'b' (line 17) <== Memory access at offset 71 overflows this variable",
		"global_past_end 1":         "0 bytes after global variable 'exported' defined in '",
		"strcpy_write 1":            "WRITE of size 12",
		"freed_by_thread 1":         "freed by thread T1 here:",
		"null_pointer 1":            "The signal is caused by a READ memory access.",
	} {
		o := kit.Run(t, "", kit.CasesBundle(t, "-O0"), kit.Write(t, t.TempDir(), "input", input))
		if r, err := report.Parse(o.Stderr); err != nil || !strings.Contains(r.Text, want) || r.Stack[0].Function != "run_"+strings.Fields(input)[0] {
			t.Errorf("want %q, got %v", want, o)
		}
	}
}

func TestASanOptionsAreHonoured(t *testing.T) {
	t.Parallel()
	if o := given(t, "index 10", "ASAN_OPTIONS=unheard_of=1,exitcode=42 symbolize=0"); o.Status.ExitStatus() != 42 || strings.Contains(o.Stderr, "workload.c") {
		t.Error(o)
	}
	if o := given(t, "index 10", "ASAN_OPTIONS=abort_on_error=true"); o.Status.Signal() != syscall.SIGABRT || !strings.Contains(o.Stderr, "SUMMARY") {
		t.Error(o)
	}
	kit.WantBug(t, given(t, "reserve 20", "ASAN_OPTIONS=max_allocation_size_mb=10"), "allocation-size-too-big")
	if o := given(t, "reserve 20", "ASAN_OPTIONS=max_allocation_size_mb=10:allocator_may_return_null=1"); o.Status.ExitStatus() != 7 {
		t.Error(o)
	}
	log := filepath.Join(t.TempDir(), "with space", "log")
	o := given(t, "index 10", `ASAN_OPTIONS=log_path="`+log+`"`)
	if logs, _ := filepath.Glob(log + ".*"); o.Stderr != "" || len(logs) != 1 || !strings.Contains(kit.Read(t, logs[0]), "heap-buffer-overflow") {
		t.Error(o)
	}
	kit.WantRefusal(t, given(t, "exit 0", "ASAN_OPTIONS=exitcode=many"), "exitcode=many")
}

func TestLeaksAndUseAfterReturnCanBeSwitchedOn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Write(t, dir, "p.c", `const char *__asan_default_options(void) { return "exitcode=9"; }
		char *volatile kept; __attribute__((noinline)) void keep(void) { char a[8] = ""; kept = a; }
		int main(void) { keep(); volatile char c = *kept; return 0; }`)
	kit.Shell(t, dir, "sanshift-cc p.c -o p; sanshift build -q --stores minshadow p; ASAN_OPTIONS=detect_stack_use_after_return=0 ./p.fuzz")
	o := kit.Run(t, dir, "SANSHIFT_STORE=minshadow", "ASAN_OPTIONS=detect_stack_use_after_return=1", "./p.fuzz")
	kit.WantBug(t, o, "stack-use-after-return")
	if o.Status.ExitStatus() != 9 {
		t.Error(o)
	}
	if o := given(t, "leak 100"); o.Status != 0 {
		t.Error(o)
	}
	kit.WantBug(t, given(t, "leak 100", "SANSHIFT_STORE=rbtree", "ASAN_OPTIONS=detect_leaks=1"), "memory-leak")
	s := kit.Serve(t, forksrv.Options{Bundle: kit.Workload(t), Env: []string{"ASAN_OPTIONS=detect_leaks=1"}})
	s.Want("exit 23", forksrv.OK)
	if r := s.Want("leak 100", forksrv.Crash).Report(); r.Bug != "memory-leak" || !strings.Contains(r.Text, "workload.c") {
		t.Error(r.Text)
	}
}

func TestBadBundlesAndSettingsAreRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Shell(t, dir, "head -c -100 "+kit.Workload(t)+" > cut; chmod +x cut")
	kit.WantRefusal(t, kit.Run(t, dir, "./cut"), "truncated", "sanshift build")
	kit.WantRefusal(t, given(t, "exit 0", "SANSHIFT_STORE=tree"), "SANSHIFT_STORE", "rbtree, minshadow")
	kit.WantRefusal(t, given(t, "exit 0", "SANSHIFT_STOER=rbtree"), "SANSHIFT_STOER", "SANSHIFT_STORE")
	if _, err := forksrv.Start(t.Context(), forksrv.Options{Bundle: kit.Workload(t) + ".plain"}); err == nil || !strings.Contains(err.Error(), "sanshift build") {
		t.Errorf("got %v", err)
	}
}

func TestDoctorProvesEachStore(t *testing.T) {
	t.Parallel()
	o := kit.Succeed(t, "", "ASAN_OPTIONS=verbosity=1:exitcode=2", "sanshift", "doctor", kit.Workload(t))
	if strings.Count(o.Stdout, "catches a planted overflow") != 5 || !strings.Contains(o.Stdout, "heeds verbosity\n") {
		t.Error(o)
	}
	dir := t.TempDir()
	kit.Write(t, dir, "p.c", `static char pool[1 << 20], *next = pool; void free(void *p) {} int main(void) {}
		__attribute__((no_sanitize("address"))) void *malloc(unsigned long n) { return (next += (n + 79) & ~15ul) - ((n + 79) & ~15ul); }`)
	if o := kit.Shell(t, dir, "sanshift-cc p.c -o p; sanshift build --stores minshadow p"); !strings.Contains(o.Stderr, "has its own malloc") {
		t.Error(o)
	}
	if o := kit.Run(t, dir, "sanshift", "doctor", "p.fuzz"); o.Status == 0 || !strings.Contains(o.Stdout, "misses a planted overflow") {
		t.Error(o)
	}
}
