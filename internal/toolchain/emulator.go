package toolchain

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// EmulatorVariable names a QEMU that is to be used in place of the one on the PATH.
const EmulatorVariable = "SANSHIFT_QEMU"

// NewestPluginInterface is the last version of QEMU's interface that our plugin speaks.
const NewestPluginInterface = 7

const otherEmulator = "run sanshift's scripts/build-qemu, or name a QEMU with plugins in " + EmulatorVariable

// QEMU is a user-mode emulator that loads plugins.
type QEMU struct {
	Path         string
	Major, Minor int
}

func (q QEMU) since(major, minor int) bool {
	return slices.Compare([]int{q.Major, q.Minor}, []int{major, minor}) >= 0
}

func (q QEMU) String() string { return fmt.Sprintf("%s, release %d.%d", q.Path, q.Major, q.Minor) }

// PluginInterface is the oldest version of the plugins' interface that this release accepts.
func (q QEMU) PluginInterface() uint32 {
	switch {
	case q.since(11, 1):
		return NewestPluginInterface
	case q.since(9, 0):
		return 2
	default:
		return 1
	}
}

// ShowsRegisters is true of a release that lets a plugin read them at any instruction.
func (q QEMU) ShowsRegisters() bool { return q.since(9, 0) }

// Stepwise is the option that makes each instruction a block of its own.
func (q QEMU) Stepwise() string {
	if q.since(8, 1) {
		return "-one-insn-per-tb"
	}
	return "-singlestep"
}

// Untried is true of a release that is newer than all that the plugin is known to run under.
func (q QEMU) Untried() bool { return q.since(11, 2) }

var emulators sync.Map // by path

// Emulator finds QEMU's user-mode emulator for an architecture, and makes sure that it can load our plugin.
func Emulator(architecture string) (QEMU, error) {
	path, err := emulatorPath(architecture)
	if err != nil {
		return QEMU{}, err
	}
	if known, ok := emulators.Load(path); ok {
		return known.(QEMU), nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	// QEMU reads its options in order, and ends at the second one before it loads anything.
	ask := exec.CommandContext(ctx, path, "-plugin", "none", "-version")
	ask.Env = append(os.Environ(), "LD_PRELOAD=") // what the user preloads is meant for the guest
	answer, err := ask.CombinedOutput()
	if len(answer) == 0 && err != nil {
		answer = []byte(err.Error())
	}
	q, err := readEmulator(path, architecture, string(answer))
	if err == nil {
		emulators.Store(path, q)
	}
	return q, err
}

func emulatorPath(architecture string) (string, error) {
	if chosen := os.Getenv(EmulatorVariable); chosen != "" {
		// One that is named for another guest stands for its siblings.
		name, _ := strings.CutPrefix(filepath.Base(chosen), "qemu-")
		if sibling := strings.TrimSuffix(chosen, name) + architecture; ArchitectureNamed(name) != nil && exists(sibling) {
			chosen = sibling
		}
		path, err := exec.LookPath(chosen)
		if err != nil {
			return "", fmt.Errorf("%s is %q, which is no program: unset it, or give the path of qemu-%s", EmulatorVariable, chosen, architecture)
		}
		return filepath.Abs(path)
	}
	path, err := exec.LookPath("qemu-" + architecture)
	if err != nil {
		return "", fmt.Errorf("cannot find qemu-%s, which runs programs without source: apt-get install qemu-user, or from Debian 13 on run sanshift's scripts/build-qemu", architecture)
	}
	return path, nil
}

var emulatorBanner = regexp.MustCompile(`(?m)^qemu-(?:\S+-)?(\S+) version (\d{1,4})\.(\d{1,4})`)

// readEmulator judges a QEMU by what it answers when it is given a plugin and asked for its version.
func readEmulator(path, architecture, answer string) (QEMU, error) {
	q, banner := QEMU{Path: path}, emulatorBanner.FindStringSubmatch(answer)
	switch {
	case strings.Contains(answer, "unknown option 'plugin'"):
		return q, fmt.Errorf("%s was built without plugins, as Debian's is from release 13 on, and so cannot check a program: %s", path, otherEmulator)
	case banner == nil:
		first, _, _ := strings.Cut(strings.TrimSpace(answer), "\n")
		return q, fmt.Errorf("%s does not answer as qemu-%s does, but with %.200q: %s", path, architecture, first, otherEmulator)
	case banner[1] != architecture:
		return q, fmt.Errorf("%s emulates %s: name qemu-%s in %s", path, banner[1], architecture, EmulatorVariable)
	}
	q.Major, _ = strconv.Atoi(banner[2])
	q.Minor, _ = strconv.Atoi(banner[3])
	if !q.since(7, 2) {
		return q, fmt.Errorf("%s, is older than 7.2: name a newer QEMU with plugins in %s", q, EmulatorVariable)
	}
	return q, nil
}
