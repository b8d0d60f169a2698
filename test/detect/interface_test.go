package detect

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/report"
	"github.com/sanshift/sanshift/test/kit"
)

// interfacePrograms gives a folder with interface.cpp as clang builds it in stock/, and as we do in ours/. Each has the
// programs "plain" and "hooked". ours/mixed has a file and a library that clang has instrumented.
func interfacePrograms(t *testing.T) string {
	return kit.MakeOnce(t, "interface", `source=$PWD/interface.cpp; flags="-g -w -fsanitize=address,pointer-compare,pointer-subtract"
		for side in stock:clang++ ours:sanshift-c++; do
			mkdir -p "$OUT/${side%:*}"; cd "$OUT/${side%:*}"; cxx="${side#*:} $flags"
			$cxx -shared -fPIC -DLIBRARY $source -o libpart.so; cp libpart.so libsame.so
			$cxx -shared -fPIC -DLIBRARY -DTWICE=8 $source -o libother.so
			cp $source part.cpp; $cxx -c -DPART -fsanitize-address-use-after-return=always part.cpp
			$cxx -c $source
			$cxx interface.o part.o -L. -lpart -Wl,-rpath,$PWD -o plain
			$cxx -DDEFINES_HOOKS $source part.o -L. -lpart -Wl,-rpath,$PWD -o hooked
		done
		$cxx interface.o ../stock/part.o -L../stock -lpart -Wl,-rpath,$OUT/stock -o mixed`)
}

// interfaceCase is one run. Its stderr has to match the patterns.
type interfaceCase struct {
	program, name, options, bug string
	patterns                    []string
}

var interfaceCases = []interfaceCase{
	{"plain", "addresses", "", "", []string{`3 bytes inside of 10-byte region`, `#\d .* in ask_about_addresses`, `Live Heap Allocations`, `Stats: `}},
	{"plain", "allocator", "", "", nil},
	{"plain", "hooks", "", "", nil},
	{"hooked", "hooks", "", "", nil},
	{"plain", "listen", "", "heap-buffer-overflow", []string{"SUMMARY"}},
	{"hooked", "listen", "", "heap-buffer-overflow", nil},
	{"hooked", "listen", "print_summary=0", "heap-buffer-overflow", nil},
	{"plain", "report_fd", "", "heap-buffer-overflow", nil},
	{"plain", "report_path", "", "", []string{`^$`}},
	{"plain", "own_report", "", "heap-buffer-overflow", []string{"WRITE of size 4"}},
	{"plain", "coverage", "", "", []string{`\.sancov: 2 PCs written`}},
	{"plain", "thread", "", "heap-buffer-overflow", []string{
		`Thread T2 created by T1 here:\n.* in \w*pthread_create .*\n.* in in_outer_thread `, `Thread T1 created by T0 here:\n.*\n.* in main `,
	}},
	{"plain", "global", "", "global-buffer-overflow", []string{`variable 'numbers' defined in '.*/interface.cpp:\d+' \(0x\w+\) of size 40\n`}},
	{"plain", "freed", "", "heap-use-after-free", []string{`#0 .* in \w*strlen .*\n +#1 .* in main `, `#0 .* in \w*free `, `#0 .* in \w*malloc `}},
	{"plain", "freed", "malloc_context_size=2", "heap-use-after-free", []string{`#1 .* in allocate_here .*\n\n`}},
	{"plain", "part_return", "detect_stack_use_after_return=0", "stack-use-after-return", nil},
	{"plain", "fills", "malloc_fill_byte=7:max_malloc_fill_size=9000:max_free_fill_size=99:allocator_frees_and_returns_null_on_realloc_zero=0", "", nil},
	{"plain", "poison", "allow_user_poisoning=0:report_globals=0", "", nil},

	{"plain", "freed", "print_scariness=1", "heap-use-after-free", []string{`SCARINESS: \d+ \(\w+-byte-read-heap-use-after-free\)`}},
	{"plain", "straddle", "print_scariness=1", "stack-buffer-overflow", []string{"partially overflows", `SCARINESS: 48 \(2-byte-write-stack-buffer-overflow\)`}},
	{"plain", "unterminated", "", "heap-buffer-overflow", []string{"READ of size 11 "}},
	{"plain", "unterminated", "intercept_strchr=0:detect_leaks=0", "", nil},
	{"plain", "thread_local", "", "", nil},
	{"hooked", "put_off", "", "", nil},
	{"plain", "leak_new", "halt_on_error=0", "memory-leak", nil},
	{"plain", "leak_new", "LSAN_OPTIONS=report_objects=1:print_summary=0", "detected", []string{`leaked above:\n0x\w+ \(\d+ bytes\)`}},

	{"plain", "nothing", "check_initialization_order=1", "initialization-order-fiasco", []string{"variable 'late'"}},
	{"plain", "pair", "detect_invalid_pointer_pairs=2", "", nil},
	{"plain", "pair_stack", "", "", nil},
	{"plain", "pair_stack", "detect_invalid_pointer_pairs=1", "invalid-pointer-pair", []string{"'other'"}},
	{"plain", "pair_global", "detect_invalid_pointer_pairs=1", "invalid-pointer-pair", []string{"9000-byte region", "variable 'numbers'"}},
	{"plain", "pair_null", "detect_invalid_pointer_pairs=1", "", nil},
	{"plain", "pair_null", "detect_invalid_pointer_pairs=2", "invalid-pointer-pair", nil},
	{"plain", "same_size", "", "odr-violation", nil},
	{"plain", "same_size", "detect_odr_violation=1", "", nil},
	{"plain", "other_size", "detect_odr_violation=1", "odr-violation", []string{`size=8 'twice'`, `size=4 'twice'`}},

	{"plain", "known", "", "", nil},
	{"plain", "library", "suppressions=no such kind", "", []string{"suppressions|PATTERN"}},
	{"plain", "library", "suppressions=interceptor_name:strcpy", "heap-buffer-overflow", nil},
	{"plain", "library", "suppressions=interceptor_name:strncpy", "", nil},
	{"plain", "library", "suppressions=interceptor_via_fun:library_copy", "", nil},
	{"plain", "library", "suppressions=interceptor_via_lib:libpart.so", "", nil},
	{"plain", "library", "replace_str=0", "", nil},
	{"plain", "other_size", "suppressions=odr_violation:twice", "", nil},
	{"plain", "leak_copy", "suppressions=leak:operator new", "memory-leak", []string{`#0 .* in \w*strdup `}},
	{"plain", "leak_copy", "suppressions=leak:strdup", "", []string{`Suppressions used:\n.*\n +1 +\d+ strdup\n`}},
	{"plain", "leak_new", "suppressions=leak:operator new", "", nil},
	{"plain", "leak_in_libc", "fast_unwind_on_malloc=0", "memory-leak", []string{" in lose "}},

	{"mixed", "part_heap", "", "heap-buffer-overflow", []string{"#0 .* in part_reads "}},
	{"mixed", "part_stack", "", "stack-buffer-overflow", nil},
	{"mixed", "part_global", "", "global-buffer-overflow", nil},
	{"mixed", "part_return", "", "stack-use-after-return", nil},
	{"mixed", "library", "", "heap-buffer-overflow", nil},
	{"mixed", "allocator", "", "", nil},
}

// run takes the option suppressions for the content of such a file.
func (c interfaceCase) run(t *testing.T, program string) kit.Outcome {
	dir, options := t.TempDir(), "ASAN_OPTIONS="+c.options
	if text, found := strings.CutPrefix(c.options, "suppressions="); found {
		options = "ASAN_OPTIONS=suppressions=" + kit.Write(t, dir, "known", text)
		if strings.HasPrefix(text, "leak:") {
			options = "L" + options[1:]
		}
	}
	if strings.HasPrefix(c.options, "LSAN_OPTIONS=") {
		options = c.options
	}
	o := kit.Run(t, dir, options, program, c.name)
	bug := ""
	if r, err := report.Parse(o.Stderr); err == nil {
		bug = r.Bug
	}
	if bug != c.bug || slices.ContainsFunc(c.patterns, func(p string) bool { return !regexp.MustCompile(p).MatchString(o.Stderr) }) {
		t.Errorf("%s: want %+v, got %v", program, c, o)
	}
	return o
}

func TestTheInterfaceAndTheOptionsWorkAsInASan(t *testing.T) {
	t.Parallel()
	dir := interfacePrograms(t)
	for _, c := range interfaceCases {
		ours := c.run(t, filepath.Join(dir, "ours", c.program))
		stock := c.run(t, filepath.Join(dir, "stock", strings.Replace(c.program, "mixed", "plain", 1)))
		if ours.Stdout != stock.Stdout || ours.Status != stock.Status || strings.Contains(ours.Stderr, "SUMMARY") != strings.Contains(stock.Stderr, "SUMMARY") {
			t.Errorf("%+v: got %v\nwhere ASan has %v", c, ours, stock)
		}
		if c.name == "global" {
			kit.WantPhrases(t, ours.Stderr, ours.Stdout+"'")
		}
	}
	// ASan gives no stack here.
	interfaceCase{"plain", "wild_call", "print_scariness=1", "SEGV", []string{`SCARINESS: 10 \(null-deref\)`, `#1 .* in main `}}.run(t, filepath.Join(dir, "ours", "plain"))
	// ASan looks ten times a second, and so may miss this.
	interfaceCase{"plain", "hoard", "hard_rss_limit_mb=100", "rss-limit-exceeded", nil}.run(t, filepath.Join(dir, "ours", "plain"))
}

func TestABundleServesTheInterface(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(interfacePrograms(t), "ours")
	kit.WantRefusal(t, kit.Run(t, dir, "sanshift", "build", "-q", "mixed"), "part.o", "-fsanitize=address")
	kit.Succeed(t, dir, "sanshift", "build", "-q", "--stores", "minshadow", "plain")
	bundle := filepath.Join(dir, "plain.fuzz")
	for _, c := range interfaceCases {
		if c.program == "plain" && !strings.Contains(c.options, "no such") && slices.Contains(strings.Fields("addresses hooks listen report_fd report_path thread global known library nothing"), c.name) {
			if got, want := c.run(t, bundle), c.run(t, filepath.Join(dir, "plain")); got.Stdout != want.Stdout {
				t.Errorf("%+v: got %v\nwhere the checked program has %v", c, got, want)
			}
		}
	}
	// Under a fuzzer nobody answers.
	s := kit.Serve(t, forksrv.Options{Bundle: bundle})
	for _, name := range strings.Fields("addresses allocator hooks coverage known known") {
		s.Want(name, forksrv.OK)
	}
	for _, name := range strings.Fields("listen report_path library") {
		s.WantFindingOf(name, "heap-buffer-overflow")
	}
}

// The headers of every installed release count, since a program may have been written against any.
func TestEveryFunctionOfTheHeadersIsServed(t *testing.T) {
	t.Parallel()
	own := filepath.Join(strings.TrimSpace(kit.Succeed(t, "", "sanshift-cc", "-print-resource-dir").Stdout), "include", "sanitizer")
	others, _ := filepath.Glob("/usr/lib/llvm-*/lib/clang/*/include/sanitizer")
	symbols := kit.Succeed(t, interfacePrograms(t), "nm", "-D", "ours/plain").Stdout
	table := kit.Read(t, kit.Testdata, "../../child/abi/interface.def")
	// The program defines these.
	isHook := regexp.MustCompile(`_hook|_default_|__asan_on_error|__lsan_is_turned_off|_error_summary`)
	count := 0
	for _, folder := range append(others, own) {
		for _, header := range strings.Fields("asan_interface lsan_interface common_interface_defs allocator_interface coverage_interface") {
			text, err := os.ReadFile(filepath.Join(folder, header+".h"))
			kit.Check(t, err)
			code := regexp.MustCompile(`(?m)//.*|^#(.*\\\n)*.*|/\*(?s:.*?)\*/`).ReplaceAllString(string(text), "")
			for _, found := range regexp.MustCompile(`\b(__(?:asan|lsan|sanitizer)_\w+)\(`).FindAllStringSubmatch(code, -1) {
				name := found[1]
				count++
				if isHook.MatchString(name) && !strings.Contains(name, "_install_") {
					// The comparisons' hooks are called by way of a table of libc's functions.
					if !strings.Contains(name, "_weak_hook_") && !strings.Contains(symbols, " "+name+"\n") {
						t.Errorf("the runtime does not look for %s", name)
					}
				} else if !regexp.MustCompile(`\w [TW] ` + name + "\n").MatchString(symbols) {
					t.Errorf("the runtime lacks %s", name)
				} else if !strings.Contains(table, "("+name+")") && !strings.Contains(name, "_unaligned_") {
					t.Errorf("interface.def lacks %s", name)
				}
			}
		}
	}
	if count < 80 {
		t.Errorf("found only %d functions", count)
	}
}
