package files

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

// spoilers are inputs that change files in every way that files.c knows.
func spoilers(random *rand.Rand, count int, paths []string, renamesFolders bool) (scripts []string) {
	operations := strings.Fields("write append make mkdir unlink rmdir clear rename link symlink fifo truncate lock chmod touch mark fchmod map bind fork shell held kept spoil")
	pick := func(all []string) string { return all[random.IntN(len(all))] }
	for i := range count {
		script := fmt.Sprint("#", i)
		for k := range 1 + random.IntN(5) {
			operation, first, second := pick(operations), pick(paths), pick(paths)
			if k == 0 {
				operation = operations[i%len(operations)]
			}
			switch isFolder := slices.ContainsFunc([]string{"deep", "er", "empty"}, func(name string) bool { return strings.HasSuffix(first, name) }); {
			case operation == "fifo": // opening one would wait
				first = "pipe"
			case operation == "rename" && isFolder && !renamesFolders:
				first = "other"
			}
			script += fmt.Sprintf("\n%s %s %s", operation, first, second)
		}
		scripts = append(scripts, script)
	}
	return scripts
}

// startUp leaves a folder, a deleted file of the user's, an open file with no name, and a mapping.
const startUp = "START_UP=mkdir made\nwrite made/file early\nunlink deep/file\nhold unnamed\nheld abc\nunlink unnamed\nwrite mapped 1234\nkeep mapped"

func TestShuffledInputsMeetAFreshCopyOfTheFolder(t *testing.T) {
	onEach(t, slices.Concat(machines, unwatched), func(j jail) {
		paths := strings.Fields("notes other link deep deep/file deep/er deep/er/file empty new new/er empty/new made made/file ../work/notes")
		hasOverlay := j.hasOverlay()
		if hasOverlay {
			paths = append(paths, "/proc/self/cwd/other", j.path("around/work/notes"), "../beside/file")
		}
		random := rand.New(rand.NewPCG(1, 2))
		scripts := spoilers(random, 48, paths, !hasOverlay || (j.isRoot && isRealRoot()))
		alone := j.inputs("alone", scripts...)
		var order []int
		var shuffled []string
		for range 3 {
			for _, i := range random.Perm(len(scripts)) {
				order, shuffled = append(order, i), append(shuffled, scripts[i])
			}
		}
		all := j.inputs("all", shuffled...)

		type way struct{ variables, command []string }
		bundle := program(j.T)
		for _, early := range []string{"START_UP=", startUp} {
			// Each input runs in a process of its own, with real files. That is slow under afl-showmap, so one machine does for coverage.
			comparesCoverage, once := j.name == user.name && early == startUp, `"$2.plain"`
			if comparesCoverage {
				once = `rm -rf "$0/one"; mkdir "$0/one"; cp "$input" "$0/one"; AFL_DEBUG_CHILD=1 afl-showmap -t 20000 -i "$0/one" -o "$1.maps" -- "$2"`
			}
			fresh := j.run(early, "SANSHIFT_FILES=real", "bash", "-ec", `cd "$0"; mv around kept
				for input in "$1"/*; do
					cp -a kept around; (cd around/work; `+once+` <"$input")
					chmod -R u+rwx around; rm -r around
				done; mv kept around`, j.dir, alone, bundle)
			want := printedLine.FindAllString(fresh.Stdout, -1)
			if len(want) != len(scripts) {
				j.Fatal(fresh)
			}
			before := j.state()
			ways := map[string]way{"rewind": {[]string{"SANSHIFT_RESET=rewind"}, []string{bundle}}, "fork": {[]string{"SANSHIFT_RESET=fork"}, []string{bundle}}}
			if j.name == user.name || j.name == container.name {
				ways["file"] = way{nil, []string{bundle, "@@"}}
				if early == startUp {
					ways["guest"] = way{nil, []string{kit.BinaryOf(j.T, "files", "gcc -O1 -w files.c"), "@@"}}
				}
			}
			for name, w := range ways {
				printed, o := j.showMaps(all, append(w.variables, early), w.command...)
				if len(printed) < len(shuffled) || strings.Contains(o.Stderr, "sanshift:") {
					j.Fatalf("%s: %v", name, o)
				}
				for _, line := range printed {
					var i int
					_, _ = fmt.Sscanf(line, "#%d", &i)
					if line != want[i] {
						j.Fatalf("%s, %s: want %q, got %q for\n%s", name, early, want[i], line, scripts[i])
					}
				}
				for at, i := range order {
					if comparesCoverage && len(w.command) == 1 && kit.Read(j, all+".maps", fmt.Sprintf("%04d", at)) != kit.Read(j, alone+".maps", fmt.Sprintf("%04d", i)) {
						j.Fatalf("%s, %s: other coverage for\n%s", name, early, scripts[i])
					}
				}
			}
			if after := j.state(); !slices.Equal(before, after) {
				j.Fatalf("the user's files were %q, and are %q", before, after)
			}
		}
	})
}
