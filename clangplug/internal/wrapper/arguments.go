package wrapper

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/clangplug/internal/files"
	"github.com/sanshift/sanshift/clangplug/internal/sanitize"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/config"
)

// compilerArguments is a compiler's parsed command line. args lacks the flags that sanshift handles itself.
type compilerArguments struct {
	args    []string
	sources []int // the indices in args of C and C++ sources
	// noCode is set when nothing is compiled to an object: -E, -M, -fsyntax-only.
	noCode bool
	// assembles is set when the last step makes objects: -c.
	assembles bool
	query     bool // clang is only asked about itself
	debugInfo bool
	// linesOnly is set if the last flag for a level of debug information asks for line tables alone.
	linesOnly bool
	// afterReturn is the last value of -fsanitize-address-use-after-return.
	afterReturn string
	sanitizers  sanitize.Flags
	// engine is set if a library is named that has a harness's main function.
	engine config.FuzzerName
	// preloadsRuntime is set if LLVM's shared runtime is asked for, which only clang's own code can use.
	preloadsRuntime bool
	// linksRuntime is false after -fno-sanitize-link-runtime.
	linksRuntime bool
	linker       string
	// fuzzer is the one that SANSHIFT_ENGINE names.
	fuzzer config.FuzzerName
	// oracles are the sanitizers for which each source is compiled once more.
	oracles []*traits.Variant
}

var (
	// debugLevel matches the flags that set the level of debug information. Naming a format or a debugger does so too.
	debugLevel     = regexp.MustCompile(`^-g(\d|gdb\d?|lldb|sce|dbx|dwarf(-\d|32|64)?|full|used|modules|line-directives-only)?$`)
	linesOnlyFlags = strings.Fields("-gline-tables-only -gmlt -g1 -ggdb1")
)

// takesValue lists the options whose value is the next argument.
var takesValue = strings.Fields(`-o --output -x -I -L -l -D -U -MF -MT -MQ -MJ -T -u -z -e -B -F -include -include-pch -imacros
	-isystem -iquote -idirafter -isysroot -iprefix -iwithprefix -Xclang -Xlinker -Xassembler -Xpreprocessor -mllvm -target
	--param --sysroot --config -rpath -serialize-diagnostics --serialize-diagnostics`)

var sourceSuffixes = strings.Fields(".c .i .cc .cp .cpp .cxx .c++ .C .CC .CPP .ii .cppm")

// libFuzzers are the names by which build scripts link libFuzzer without its flag.
var libFuzzers = []string{"libFuzzingEngine.a", "-lFuzzingEngine", "libFuzzer.a", "-lFuzzer", "libclang_rt.fuzzer*.a"}

func parseCommand(args []string) (*compilerArguments, error) {
	args, err := files.ExpandResponseFiles(args)
	if err != nil {
		return nil, err
	}
	c := &compilerArguments{linker: "ld", linksRuntime: true}
	language := ""
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if slices.Contains(takesValue, arg) && i+1 < len(args) {
			i++
			if arg == "-x" {
				language = args[i]
			}
			c.args = append(c.args, arg, args[i])
			continue
		}
		if strings.HasPrefix(arg, "-x") {
			language = arg[2:]
		}
		keep, err := c.interpret(arg)
		if err != nil {
			return nil, err
		}
		if !keep {
			continue
		}
		if isSource(arg, language) {
			c.sources = append(c.sources, len(c.args))
		}
		c.args = append(c.args, arg)
	}
	return c, nil
}

// objects are the files that a command with -c may write.
func (c *compilerArguments) objects() (paths []string) {
	if !c.assembles || c.noCode || slices.Contains(c.args, "-###") {
		return nil
	}
	output := ""
	for i := 0; i < len(c.args); i++ {
		switch arg := c.args[i]; {
		case slices.Contains(takesValue, arg) && i+1 < len(c.args):
			i++
			if arg == "-o" || arg == "--output" {
				output = c.args[i]
			}
		case strings.HasPrefix(arg, "-o") && !strings.HasPrefix(arg, "-obj"):
			output = arg[len("-o"):]
		case strings.HasPrefix(arg, "--output="):
			output = arg[len("--output="):]
		case (arg == "-" || !strings.HasPrefix(arg, "-")) && filepath.Ext(arg) != ".o":
			paths = append(paths, "./"+strings.TrimSuffix(filepath.Base(arg), filepath.Ext(arg))+".o")
		}
	}
	if output != "" {
		return []string{output}
	}
	return paths
}

func isSource(arg, language string) bool {
	if strings.HasPrefix(arg, "-") && arg != "-" {
		return false
	}
	if language == "" || language == "none" {
		return slices.Contains(sourceSuffixes, filepath.Ext(arg))
	}
	return language == "c" || language == "c++" || strings.HasSuffix(language, "cpp-output")
}

// interpret notes what one argument asks for, and reports whether clang is to get it too.
func (c *compilerArguments) interpret(arg string) (keep bool, err error) {
	name, value, _ := strings.Cut(arg, "=")
	switch {
	case sanitize.IsFlag(arg):
		c.sanitizers = append(c.sanitizers, arg)
		return false, nil
	case arg == "-fsanitize-link-runtime" || arg == "-fno-sanitize-link-runtime":
		c.linksRuntime = arg == "-fsanitize-link-runtime"
		return false, nil
	case name == "-fsanitize-address-use-after-return":
		c.afterReturn = value
	case name == "-fuse-ld" && !strings.Contains(value, "/") && value != "ld":
		c.linker = "ld." + value
		return false, nil
	case name == "-fuse-ld" || name == "--ld-path":
		c.linker = value
		return false, nil
	case arg == "-shared-libasan" || arg == "-shared-libsan":
		c.preloadsRuntime = true
	// Objects must be machine code.
	case name == "-flto" || name == "-fwhole-program-vtables" || name == "-fvirtual-function-elimination" || name == "-ffat-lto-objects":
		return false, nil
	case arg == "-m32" || arg == "-mx32":
		return false, errors.New(arg + " is not supported: build for x86_64")
	case filepath.Base(arg) == "libAFLDriver.a":
		c.engine = config.AFL
		return false, nil
	case slices.ContainsFunc(libFuzzers, func(p string) bool { ok, _ := filepath.Match(p, filepath.Base(arg)); return ok }):
		c.engine = config.LibFuzzer
		return false, nil
	case arg == "-E" || arg == "-M" || arg == "-MM" || arg == "-fsyntax-only":
		c.noCode = true
	case arg == "-c" || arg == "--compile":
		c.assembles = true
	case arg == "--version" || arg == "--help" || arg == "-dumpversion" || arg == "-dumpmachine" ||
		strings.HasPrefix(strings.TrimPrefix(arg, "-"), "-print-") || strings.HasPrefix(arg, "-print-"):
		c.query = true
	case strings.HasPrefix(arg, "-g") && !strings.HasPrefix(arg, "-gno-") && !strings.HasPrefix(arg, "-gz"):
		c.debugInfo = true
		c.linesOnly = slices.Contains(linesOnlyFlags, arg) || (c.linesOnly && !debugLevel.MatchString(arg))
	}
	return true, nil
}
