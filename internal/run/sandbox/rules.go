package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Rules say what a program may write, and where. All paths are absolute and hold no links.
type Rules struct {
	// Folder is the working folder.
	Folder string
	// Input, if set, is the file that holds each input.
	Input string
	// InputIsUnseen is set if the fuzzer writes each input to a file that we do not know.
	InputIsUnseen bool
	// Real are the files and folders that are written for real. Streams are the files behind stdout and stderr.
	Real, Streams []string
	// Outputs match the names of logs and profiles that the environment asks for.
	Outputs []string
	// Limit is how many bytes an input may write.
	Limit int64
}

// maxEntries is how many files and folders an input may make.
const maxEntries = 1 << 16

// devices keep nothing of what is written to them.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"}

// temporaryFolders are those that programs name without asking TMPDIR.
var temporaryFolders = []string{"/tmp", "/var/tmp", "/dev/shm"}

var (
	ofAProcess     = regexp.MustCompile(`^/proc/\d+/|^/memfd:`)
	profilePattern = regexp.MustCompile(`%\d*\w`)
	logPathOption  = regexp.MustCompile(`(?:^|[:, ])log_path=(?:"([^"]*)"|'([^']*)'|([^:, ]*))`)
)

// NewRules takes the paths as the user gives them, and the program's environment.
func NewRules(folder, input string, realPaths []string, limit int64, getenv func(name string) string) (r Rules, err error) {
	if folder, err = filepath.Abs(folder); err != nil {
		return r, err
	}
	r = Rules{Folder: resolve("/", folder), Limit: limit}
	if input != "" {
		r.Input = filepath.Join(resolve("/", filepath.Dir(input)), filepath.Base(input))
	}
	for _, path := range realPaths {
		if r.Real = append(r.Real, resolve(r.Folder, path)); !exists(r.Real[len(r.Real)-1]) {
			return r, fmt.Errorf("%s is to be written for real, and does not exist: make it first, or name its folder in SANSHIFT_REAL_PATHS", path)
		}
	}
	r.Outputs = outputsIn(getenv, func(path string) string { return resolve(r.Folder, path) })
	return r, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// outputsIn gives regular expressions for the files that an environment has sanitizers, profilers and QEMU write.
func outputsIn(getenv func(string) string, absolute func(string) string) (patterns []string) {
	quoted := func(path string) string { return "^" + regexp.QuoteMeta(absolute(path)) }
	for _, path := range []string{getenv("LLVM_PROFILE_FILE"), getenv("QEMU_LOG_FILENAME")} {
		if path != "" {
			patterns = append(patterns, profilePattern.ReplaceAllString(quoted(path), `[^/]*`)+"$")
		}
	}
	if path := getenv("GCOV_PREFIX"); path != "" {
		patterns = append(patterns, quoted(path)+`/.*\.gcda$`)
	}
	for _, sanitizer := range []string{"ASAN", "UBSAN", "MSAN", "TSAN", "LSAN"} {
		for _, found := range logPathOption.FindAllStringSubmatch(getenv(sanitizer+"_OPTIONS"), -1) {
			if path := found[1] + found[2] + found[3]; !slices.Contains([]string{"", "stderr", "stdout"}, path) {
				patterns = append(patterns, quoted(path)+`\.([^/]*\.)?\d+$`)
			}
		}
	}
	return patterns
}

func isWithin(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

func isWithinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return isWithin(path, folder) })
}

// isReal reports whether a path may be changed with no further ado.
func (r *Rules) isReal(path string) bool {
	return isWithinAny(path, r.Real) || isWithinAny(path, devices) || slices.Contains(r.Streams, path) || ofAProcess.MatchString(path)
}

// isOfTheSystem is true of devices and of the kernel's settings, which no sandbox can make private.
func isOfTheSystem(path string) bool {
	return isWithinAny(path, []string{"/dev", "/proc", "/sys"}) && !isWithin(path, "/dev/shm")
}

// isOutput reports whether a file is a sanitizer's log or a coverage profile. The test is narrow, since an input may choose any name.
func (r *Rules) isOutput(path string) bool {
	if name, isProfile := strings.CutSuffix(path, ".gcda"); isProfile && exists(name+".gcno") {
		return true
	}
	if isDefault, _ := filepath.Match("default*.profraw", filepath.Base(path)); isDefault && filepath.Dir(path) == r.Folder {
		return true
	}
	return slices.ContainsFunc(r.Outputs, func(pattern string) bool {
		matches, _ := regexp.MatchString(pattern, path) // a path that is no UTF-8 makes no pattern, and stays private
		return matches
	})
}
