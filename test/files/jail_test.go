package files

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

// machine is what the programs are allowed to do.
type machine struct {
	name string
	// filters are those of forbid.c.
	filters []string
	isRoot  bool
}

var (
	user      = machine{name: "user"}
	root      = machine{name: "root", isRoot: true}
	container = machine{name: "container", filters: []string{"container"}}
	machines  = []machine{user, root, container}
	// These two cannot be watched, as under another supervisor.
	unwatched = []machine{{name: "no-listener", filters: []string{"listener"}}, {name: "container-no-listener", filters: []string{"container", "listener"}}}
)

// jail is a scratch folder, in which commands run by scripts/jail. They start in its folder "around/work".
type jail struct {
	*testing.T
	machine
	dir string
}

const usersFiles = `mkdir -p around/work/{deep/er,empty} around/beside; cd around
	echo mine | tee beside/file work/{notes,other,deep/file,deep/er/file} >/dev/null
	ln -s notes work/link; touch -d 2001-01-01 $(find . ! -type l)`

func newJail(t *testing.T, m machine) jail {
	dir, err := os.MkdirTemp("", "jail-")
	kit.Check(t, err)
	// The janitor of a bundle that was killed may be removing a part of it at the same time.
	t.Cleanup(func() {
		kit.Eventually(t, "the jail was removed", func() bool { return kit.Run(t, "/", "sh", "-c", `chmod -R u+rwx "$0"; rm -rf "$0"`, dir).Status == 0 })
	})
	kit.Check(t, os.Chmod(dir, 0o755))
	kit.Shell(t, dir, usersFiles)
	return jail{t, m, dir}
}

func onEach(t *testing.T, all []machine, test func(jail)) {
	t.Parallel()
	for _, m := range all {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			test(newJail(t, m))
		})
	}
}

func (j jail) path(name string) string { return filepath.Join(j.dir, name) }

// run takes leading variables, as kit.Run does.
func (j jail) run(argv ...string) kit.Outcome {
	j.Helper()
	line := []string{filepath.Join(kit.Root, "scripts/jail"), j.dir}
	if j.isRoot {
		line = slices.Insert(line, 1, "--as-root")
	}
	for _, filter := range j.filters {
		line = append(line, kit.Forbid(j.T), filter)
	}
	return kit.Run(j, j.path("around/work"), slices.Concat(line, []string{"timeout", "200", "env"}, argv)...)
}

// hasOverlay is false for a machine without filters only if the tests themselves run in a container or a chroot.
func (j jail) hasOverlay() bool {
	return strings.Contains(j.run("sanshift", "doctor").Stdout, "in an overlay")
}

// state describes the user's files in full.
func (j jail) state() (lines []string) {
	kit.Check(j, filepath.WalkDir(j.path("around"), func(path string, entry fs.DirEntry, err error) error {
		info, _ := entry.Info()
		content, _ := os.ReadFile(path)
		lines = append(lines, fmt.Sprintf("%s %v %q", path, info.Mode(), content))
		if entry.Name() != "work" { // afl-showmap keeps a file there
			lines = append(lines, info.ModTime().String())
		}
		return err
	}))
	return lines
}

// keepsFiles checks at the test's end that the user's files are as they are now.
func (j jail) keepsFiles() {
	before := j.state()
	j.Cleanup(func() {
		if after := j.state(); !slices.Equal(before, after) {
			j.Errorf("the user's files were\n%s\nand are\n%s", strings.Join(before, "\n"), strings.Join(after, "\n"))
		}
	})
}

// inputs writes a folder of them, in which each has its index for a name.
func (j jail) inputs(folder string, scripts ...string) string {
	for i, script := range scripts {
		kit.Write(j, j.path(folder), fmt.Sprintf("%04d", i), script)
	}
	return j.path(folder)
}

// showMaps runs a folder of inputs under afl-showmap, and gives the lines that they print.
func (j jail) showMaps(folder string, variables []string, command ...string) (printed []string, o kit.Outcome) {
	j.Helper()
	o = j.run(slices.Concat(variables, []string{"AFL_DEBUG_CHILD=1", "afl-showmap", "-t", "20000", "-i", folder, "-o", folder + ".maps", "--"}, command)...)
	printed = printedLine.FindAllString(o.Stdout, -1)
	o.Stdout = strings.Join(printed, "\n")
	return printed, o
}

var printedLine = regexp.MustCompile(`#\d+ .*`)

func program(t *testing.T) string { return kit.BundleOf(t, "files", "sanshift-cc -O1 -g -w files.c") }

func harness(t *testing.T) string {
	return kit.BundleOf(t, "files-harness", "sanshift-cc -O1 -g -w -DHARNESS -fsanitize=fuzzer files.c")
}

// isRealRoot is false where the jail can only pretend.
func isRealRoot() bool { return os.Geteuid() == 0 }
