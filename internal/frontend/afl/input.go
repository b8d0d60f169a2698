package afl

import (
	"cmp"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/workdir"
)

// inputName matches the names of the files that AFL++'s tools and LibAFL put inputs in.
var inputName = regexp.MustCompile(`(?:^|/)\.(cur_input(_\d+)*|afl-(showmap|tmin|analyze)-temp-\d+)`)

// findInput works out where the fuzzer puts each input, and how to read it from there.
func findInput() (delivery abi.Delivery, path string, fetch func() ([]byte, error)) {
	if start := inputArgument(); start != "" {
		path, _ = filepath.Abs(start + engine.NameRest(os.Args[1:], start))
		return abi.DeliveryFile, path, func() ([]byte, error) {
			// The rest of the name is the user's, or else from afl-fuzz -e.
			if input, err := os.ReadFile(start); err == nil {
				return input, nil
			}
			return os.ReadFile(path)
		}
	}
	// A tool's -f names a file of the user's choice.
	if named := theTool().option('f'); named != "" {
		path, _ = filepath.Abs(named)
		return abi.DeliveryFile, path, func() ([]byte, error) { return os.ReadFile(path) }
	}
	if info, err := os.Stdin.Stat(); err == nil && info.Mode().IsRegular() {
		return abi.DeliveryStdin, "", func() ([]byte, error) { return io.ReadAll(io.NewSectionReader(os.Stdin, 0, math.MaxInt64)) }
	}
	return abi.DeliveryNone, "", nil
}

// fileOrSegment keeps to the file if the first input is there. Later it may hold what a run has been given.
func fileOrSegment(file func() ([]byte, error), segment []byte) func() ([]byte, error) {
	usesFile := sync.OnceValue(func() bool {
		first, _ := file()
		return len(first) > 0
	})
	return func() ([]byte, error) {
		if usesFile() {
			return file()
		}
		return runner.InputIn(segment), nil
	}
}

// inputWithin finds the path that a tool has put for @@, which may stand anywhere in an argument.
func inputWithin(arg string, isFolder func(string) bool) string {
	for _, name := range inputName.FindAllStringIndex(arg, -1) {
		if arg[name[0]] != '/' { // LibAFL's lies in the working folder
			return arg[:name[1]]
		}
		// What the user has put before it may have slashes too.
		for start := 0; start <= name[0]; start++ {
			if (start == 0 || arg[start] == '/' || arg[start] == '.') && isFolder(arg[start:name[0]+1]) {
				return arg[start:name[1]]
			}
		}
	}
	return ""
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func inputArgument() string {
	for _, arg := range os.Args[1:] {
		if path := inputWithin(arg, isFolder); path != "" {
			return path
		}
	}
	return ""
}

// fuzzerHome is where afl-fuzz keeps its own crashes, if we can tell.
func fuzzerHome(inputPath string) workdir.Home {
	if t := theTool(); t.name == aflFuzz {
		output, _ := filepath.Abs(t.option('o'))
		instance, _, _ := strings.Cut(cmp.Or(t.option('M'), t.option('S'), "default"), ":")
		if home := workdir.Campaign(output).Home(instance); isFolder(home.Queue()) {
			return home
		}
	}
	if inputPath == "" {
		inputPath, _ = os.Readlink("/proc/self/fd/0")
	}
	if strings.HasPrefix(filepath.Base(inputPath), ".cur_input") {
		return workdir.Home(filepath.Dir(inputPath))
	}
	return ""
}
