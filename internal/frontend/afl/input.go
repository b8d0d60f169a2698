package afl

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/internal/engine"
)

// inputName matches the names of the files that AFL++'s tools put inputs in.
var inputName = regexp.MustCompile(`/\.(cur_input(_\d+)?|afl-(showmap|tmin|analyze)-temp-\d+)`)

// findInput works out where the fuzzer puts each input, and how to read it from there.
func findInput() (delivery control.Delivery, path string, fetch func() ([]byte, error)) {
	if start := inputArgument(); start != "" {
		path, _ = filepath.Abs(start + engine.NameRest(os.Args[1:], start))
		return control.DeliveryFile, path, func() ([]byte, error) {
			// The rest of the name is the user's, or else from afl-fuzz -e.
			if input, err := os.ReadFile(start); err == nil {
				return input, nil
			}
			return os.ReadFile(path)
		}
	}
	// afl-fuzz -f names a file of the user's choice.
	if named := fuzzerOption("-f"); named != "" {
		path, _ = filepath.Abs(named)
		return control.DeliveryFile, path, func() ([]byte, error) { return os.ReadFile(path) }
	}
	if info, err := os.Stdin.Stat(); err == nil && info.Mode().IsRegular() {
		return control.DeliveryStdin, "", func() ([]byte, error) { return io.ReadAll(io.NewSectionReader(os.Stdin, 0, math.MaxInt64)) }
	}
	return control.DeliveryNone, "", nil
}

// inputWithin finds the path that a tool has put for @@, which may stand anywhere in an argument.
func inputWithin(arg string, isFolder func(string) bool) string {
	for _, name := range inputName.FindAllStringIndex(arg, -1) {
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

// fuzzerOption is the value that afl-fuzz was given for an option, if it is afl-fuzz that runs us.
func fuzzerOption(name string) string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", fuzzerPid()))
	words := strings.Split(string(line), "\x00")
	for i := 1; filepath.Base(words[0]) == "afl-fuzz" && i+1 < len(words) && words[i] != "--"; i++ {
		if attached, found := strings.CutPrefix(words[i], name); found {
			return cmp.Or(attached, words[i+1])
		}
		if words[i] == os.Args[0] {
			break
		}
	}
	return ""
}

// fuzzerFolder is where afl-fuzz keeps its own crashes, if we can tell.
func fuzzerFolder(inputPath string) string {
	if output := fuzzerOption("-o"); output != "" {
		instance, _, _ := strings.Cut(cmp.Or(fuzzerOption("-M"), fuzzerOption("-S"), "default"), ":")
		if folder, _ := filepath.Abs(filepath.Join(output, instance)); isFolder(filepath.Join(folder, "queue")) {
			return folder
		}
	}
	if inputPath == "" {
		inputPath, _ = os.Readlink("/proc/self/fd/0")
	}
	if strings.HasPrefix(filepath.Base(inputPath), ".cur_input") {
		return filepath.Dir(inputPath)
	}
	return ""
}
