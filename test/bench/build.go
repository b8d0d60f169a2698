package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// build is one of the ways to compile a target.
type build struct {
	name, cc, cxx string
	env           []string
}

var (
	plainBuild = build{"plain", "afl-clang-fast", "afl-clang-fast++", nil}
	asanBuild  = build{"asan", "afl-clang-fast", "afl-clang-fast++", []string{"AFL_USE_ASAN=1"}}
	sandBuild  = build{"sand", "afl-clang-fast", "afl-clang-fast++", []string{"AFL_USE_ASAN=1", "AFL_LLVM_ONLY_FSRV=1"}}
	ourBuild   = build{"sanshift", "sanshift-cc", "sanshift-c++", nil}
)

// tool is the command that makes its bundles, or else empty.
func (b build) tool() string {
	if tool, isOurs := strings.CutSuffix(b.cc, "sanshift-cc"); isOurs {
		return tool + "sanshift"
	}
	return ""
}

func (b build) run(folder string, argv ...string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = folder
	// AFL++'s compiler would raise the optimisation level.
	cmd.Env = slices.Concat(os.Environ(), b.env, []string{"AFL_DONT_OPTIMIZE=1", "AFL_QUIET=1", "ASAN_OPTIONS=detect_leaks=0", "CC=" + b.cc, "CXX=" + b.cxx, "CFLAGS=-O2 -g"})
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, tail(out))
	}
	return nil
}

// tail is the end of a command's output, which says why it has failed.
func tail(out []byte) []byte { return out[max(0, len(out)-4000):] }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// fileName is what a target's programs are kept under. One package may have several recipes.
func (t target) fileName() string {
	if t.recipe != "" {
		return filepath.Base(filepath.Dir(t.recipe)) + "-" + t.name
	}
	return cmp.Or(t.like, t.name)
}

// compiled returns the target's ordinary program, which is kept.
func (b *bench) compiled(t target, how build) (path string, err error) {
	path = filepath.Join(b.folder, t.fileName()+"."+how.name)
	if t.tool != "" {
		path = filepath.Join(b.folder, "binutils-"+how.name, "binutils", t.tool)
	}
	if t.recipe != "" {
		path = filepath.Join(b.recipeFolder(t, how), "target")
	}
	if t.plant != nil {
		t.flags, err = t.plant.apply(filepath.Join(b.folder, "planted"), t.flags)
	}
	switch {
	case t.installed:
		path, err = b.installed(t)
	case exists(path), err != nil:
	case t.recipe != "":
		err = b.followRecipe(t, how)
	case t.tool != "":
		if err = b.configureBinutils(how); err == nil {
			err = b.makeBinutils(how)
		}
	case t.cxx:
		err = how.run("", slices.Concat([]string{how.cxx, "-O2", "-g", "-o", path}, t.flags)...)
	default:
		err = how.run("", slices.Concat([]string{how.cc, "-O2", "-g", "-o", path}, t.flags)...)
	}
	return path, err
}

// program returns the target's executable. A bundle is always made anew.
func (b *bench) program(t target, how build) (string, error) {
	name := t.fileName()
	key := name + "." + how.name
	if path := b.programs[key]; path != "" {
		return path, nil
	}
	path, err := b.compiled(t, how)
	if err == nil && how.tool() != "" {
		argv := []string{how.tool(), "build", path}
		if t.foreign != nil {
			argv = append(argv, "--binary", "--sysroot", b.rootOf(t))
		} else if t.installed {
			argv = append(argv, "--binary")
		} else if !listed(b.parts, "replay") || !slices.ContainsFunc(targets, func(other target) bool { return other.name == name }) {
			// Only the replays pin a token store, and those take longest to build.
			argv = append(argv, "--stores", "rbtree")
		}
		started := time.Now()
		path = filepath.Join(b.folder, key+".fuzz")
		err = how.run("", append(argv, "-o", path)...)
		log.Printf("sanshift build of %s took %v", t.name, time.Since(started).Round(time.Second))
	}
	b.programs[key] = path
	return path, err
}

func (b *bench) configureBinutils(how build) error {
	log.Printf("building binutils with %s %s", how.cc, how.env)
	tarballs, _ := filepath.Glob("/usr/src/binutils/binutils-*.tar.xz")
	if tarballs == nil {
		return errors.New("no binutils source: apt-get install binutils-source")
	}
	source := filepath.Join(b.folder, strings.TrimSuffix(filepath.Base(tarballs[0]), ".tar.xz"))
	if !exists(source) {
		if err := how.run(b.folder, "tar", "xf", tarballs[0]); err != nil {
			return err
		}
	}
	configure := []string{filepath.Join(source, "configure"), "--without-zstd", "--without-debuginfod"}
	// With cet's flags, AFL++ 5 writes bitcode that the linker cannot read.
	for part := range strings.FieldsSeq("cet gdb gdbserver sim ld gold gas gprof gprofng nls shared werror plugins libctf") {
		configure = append(configure, "--disable-"+part)
	}
	folder := filepath.Join(b.folder, "binutils-"+how.name)
	return errors.Join(os.MkdirAll(folder, 0o755), how.run(folder, configure...))
}

func (b *bench) makeBinutils(how build) error {
	return how.run(filepath.Join(b.folder, "binutils-"+how.name), "make", fmt.Sprint("-j", runtime.NumCPU()), "all-binutils", "MAKEINFO=true")
}
