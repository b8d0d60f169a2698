package config

import "github.com/sanshift/sanshift/internal/abi"

// LSan is what LSAN_OPTIONS makes of the search for leaks.
type LSan struct {
	On, AtExit                       bool
	ReportObjects, PrintSuppressions bool
	Roots                            abi.Roots
	ExitCode, MaxLeaks               int
	// Suppressions is the path of a file.
	Suppressions string
}

var rootOptions = map[string]abi.Roots{
	"use_globals": abi.RootsGlobals, "use_stacks": abi.RootsStacks, "use_registers": abi.RootsRegisters,
	"use_tls": abi.RootsThreadLocal, "use_root_regions": abi.RootsRegions,
	"use_unaligned": abi.RootsUnaligned, "use_poisoned": abi.RootsPoisoned,
}

// ParseLSan reads lists of options over ASan's. They can turn the search off, but not on: afl-fuzz asks for it there by default.
func ParseLSan(asan ASan, lists ...string) (l LSan, err error) {
	defaults := ASan{DetectLeaks: "1", "leak_check_at_exit": asan["leak_check_at_exit"], "exitcode": asan["exitcode"], "max_leaks": "0", "report_objects": "0", "print_suppressions": "1"}
	for name := range rootOptions {
		defaults[name] = "1"
	}
	defaults["use_unaligned"], defaults["use_poisoned"] = "0", "0"
	if !asan.On(DetectLeaks) {
		return l, nil
	}
	o, err := parseOptions("LSAN_OPTIONS", defaults, lists)
	l = LSan{On: o.On(DetectLeaks), AtExit: o.On("leak_check_at_exit"), ExitCode: o.Int("exitcode"), MaxLeaks: o.Int("max_leaks"), Suppressions: o["suppressions"]}
	l.ReportObjects, l.PrintSuppressions = o.On("report_objects"), o.On("print_suppressions")
	for name, root := range rootOptions {
		if o.On(name) {
			l.Roots |= root
		}
	}
	return l, err
}
