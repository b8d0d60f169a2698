package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// inJail prepares a command that can change nothing but a folder. It starts among some files of a user, and keptFiles fails if
// those, or the folders around them, have changed.
func inJail(folder, program string, argv []string) (cmd *exec.Cmd, keptFiles func() error, err error) {
	const describe = `find around -printf '%p %M %s %T@ %l\n' | sort; find around -type f | sort | xargs -d '\n' sha256sum; ls -A`
	shell := func(script string) ([]byte, error) {
		cmd := exec.Command("bash", "-ec", script, program)
		cmd.Dir = folder
		return cmd.Output()
	}
	// The jailed user may be unable to reach the program where it is.
	_, err = shell(`mkdir -p around/{work,beside} tmp default; cp "$0" program; touch trace.jsonl; printf 'one\ntwo\n' | tee around/work/notes >around/beside/notes`)
	before, describeErr := shell(describe)
	jail, _ := filepath.Abs("scripts/jail")
	argv = slices.Clone(argv)
	argv[slices.Index(argv, program)] = filepath.Join(folder, "program")
	cmd = exec.Command(jail, slices.Concat([]string{folder, "prlimit", "--nproc=500", "--fsize=1000000000"}, argv)...)
	cmd.Dir = filepath.Join(folder, "around/work")
	return cmd, func() error {
		if after, err := shell(describe); err != nil || !slices.Equal(before, after) {
			return fmt.Errorf("the files in %s have changed: %w\n%s\n%s", folder, err, before, after)
		}
		return nil
	}, errors.Join(err, describeErr)
}

// listsPlantedBug runs `sanshift fuzz`, and gives the first line of its list that names that bug.
func (b *bench) listsPlantedBug(t target) (string, error) {
	program, err := b.program(t, ourBuild)
	out := b.output(t, defaultSide)
	if err = errors.Join(err, emptyFolder(out)); err != nil {
		return "", err
	}
	if err := os.CopyFS(filepath.Join(out, "seeds"), os.DirFS(filepath.Join(b.recipeFolder(t, ourBuild), "seeds"))); err != nil {
		return "", err
	}
	fuzz := []string{"sanshift", "fuzz", program, "-i", filepath.Join(out, "seeds"), "-o", filepath.Join(out, "default"), "--time", strconv.Itoa(min(b.seconds, 20)), "--"}
	cmd, keptFiles, err := inJail(out, program, append(fuzz, t.args...))
	if err != nil {
		return "", err
	}
	list, _ := cmd.CombinedOutput() // a bug gives a status
	for line := range strings.Lines(string(list)) {
		if strings.HasPrefix(line, "found ") && strings.Contains(line, "planted_overflow") {
			return strings.TrimSpace(line), keptFiles()
		}
	}
	return "", fmt.Errorf("%s has not listed the planted bug:\n%s", t.name, list)
}

func (b *bench) writers() error {
	all, err := b.describedRecipes("test/bench/writers")
	if err != nil || len(all) == 0 {
		return err
	}
	// The jailed user may be unable to enter the home folder, which holds the other campaigns.
	jails, err := os.MkdirTemp("", "sanshift-bench-")
	defer os.RemoveAll(jails)
	if err := errors.Join(err, os.Chmod(jails, 0o755)); err != nil {
		return err
	}
	for i := range all {
		all[i].jails = jails
	}
	r, err := interleave(b.runs, all, []side{plainSide, defaultSide}, b.campaign)
	if err != nil {
		return err
	}
	r.print("Tools that write files, which have left the user's as they were", speed, times(plainSide), stability, checked, rewound)
	heading("A bug that is planted after a write", "target", "listed as")
	for _, t := range all {
		t.name, t.recipeEnv = t.name+"-bug", []string{"PLANT=planted_overflow();"}
		line, err := b.listsPlantedBug(t)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %s |\n", t.name, line)
	}
	return nil
}
