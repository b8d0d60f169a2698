package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// recipesIn lists a folder of recipes. Each is named for one of Debian's source packages, and runs in its tree as an
// OSS-Fuzz project's build.sh would. It leaves a target and seeds in $OUT, and the arguments, unless they are "@@".
func (b *bench) recipesIn(folder string) ([]target, error) {
	entries, err := os.ReadDir(folder)
	var all []target
	for _, entry := range entries {
		all = append(all, target{name: entry.Name(), recipe: filepath.Join(folder, entry.Name())})
	}
	return b.choose(all...), err
}

func (b *bench) recipeFolder(t target, how build) string {
	return filepath.Join(b.folder, filepath.Base(filepath.Dir(t.recipe)), t.name+"."+how.name)
}

// followRecipe builds a target in an empty folder. If that fails, it leaves none.
func (b *bench) followRecipe(t target, how build, env ...string) error {
	folder := b.recipeFolder(t, how)
	root, _ := os.Getwd()
	tree := filepath.Join(folder, "source")
	log.Printf("building %s", filepath.Base(folder))
	if err := errors.Join(os.RemoveAll(folder), os.MkdirAll(filepath.Join(folder, "seeds"), 0o755)); err != nil {
		return err
	}
	if err := how.run("", "scripts/debian-source", filepath.Join(b.folder, "apt"), filepath.Base(t.recipe), tree, t.release); err != nil {
		return err
	}
	err := how.run(tree, slices.Concat([]string{"env", fmt.Sprint("MAKEFLAGS=-j", runtime.NumCPU()), "OUT=" + folder, "TARGETS=" + filepath.Join(root, sources)},
		env, t.recipeEnv, []string{"bash", "-e", filepath.Join(root, t.recipe)})...)
	if err != nil {
		return errors.Join(err, os.RemoveAll(filepath.Join(folder, "target")))
	}
	return nil
}

// described takes a target's arguments and seeds from one build, so that all sides have the same.
func (b *bench) described(t target) (target, error) {
	program, err := b.compiled(t, b.describer)
	folder := filepath.Dir(program)
	t.args = []string{"@@"}
	if args, err := os.ReadFile(filepath.Join(folder, "args")); err == nil {
		t.args = strings.Fields(string(args))
	}
	socket, _ := os.ReadFile(filepath.Join(folder, "socket")) // only a server has one
	t.socket = strings.TrimSpace(string(socket))
	t.seeds = func() ([][]byte, error) { return corpus.Sequence(filepath.Join(folder, "seeds")) }
	return t, err
}

// describedRecipes describes each of a folder of recipes.
func (b *bench) describedRecipes(folder string) ([]target, error) {
	all, err := b.recipesIn(folder)
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = b.described(all[i])
	}
	return all, err
}

func (b *bench) tools() error {
	all, err := b.describedRecipes("test/bench/tools")
	if err != nil {
		return err
	}
	r, err := interleave(b.runs, all, []side{plainSide, defaultSide}, b.campaign)
	if err == nil && len(r.targets) > 0 {
		r.print("Debian's tools", speed, times(plainSide), stability, checked, rewound)
		r.printMeans("the tools", func(target) bool { return true })
	}
	return err
}
