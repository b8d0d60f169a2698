package parent

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/control"
)

// inputNames begin the names of the files that AFL++'s tools put inputs in.
var inputNames = []string{".cur_input", ".afl-showmap-temp", ".afl-tmin-temp", ".afl-analyze-temp"}

// findInput works out where the fuzzer puts each input, and how to read it from there.
func findInput() (delivery control.Delivery, path string, fetch func() ([]byte, error)) {
	if path = inputArgument(); path != "" {
		return control.DeliveryFile, path, func() ([]byte, error) { return os.ReadFile(path) }
	}
	if info, err := os.Stdin.Stat(); err == nil && info.Mode().IsRegular() {
		return control.DeliveryStdin, "", func() ([]byte, error) { return io.ReadAll(io.NewSectionReader(os.Stdin, 0, math.MaxInt64)) }
	}
	return control.DeliveryNone, "", nil
}

func inputArgument() string {
	for _, arg := range os.Args[1:] {
		// The tools put an absolute path for @@, which may follow an option's name.
		_, rest, hasSlash := strings.Cut(arg, "/")
		if hasSlash && slices.ContainsFunc(inputNames, func(name string) bool { return strings.HasPrefix(filepath.Base(rest), name) }) {
			if strings.HasPrefix(arg, ".") {
				path, _ := filepath.Abs(arg)
				return path
			}
			return "/" + rest
		}
	}
	// afl-fuzz -f names a file of the user's choice.
	if named := fuzzerOption("-f"); named != "" {
		path, _ := filepath.Abs(named)
		return path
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

// unrepeatedFolder lies beside afl-fuzz's own crashes, if we can tell where those are.
func unrepeatedFolder(inputPath string) string {
	if inputPath == "" {
		inputPath, _ = os.Readlink("/proc/self/fd/0")
	}
	if strings.HasPrefix(filepath.Base(inputPath), inputNames[0]) {
		return filepath.Join(filepath.Dir(inputPath), "unrepeated")
	}
	return ""
}
