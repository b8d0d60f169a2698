package generated

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sanshift/sanshift/forksrv"
	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/toolchain"
)

const (
	stock       = "stock"
	checked     = "checked program"
	asanOptions = "ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:symbolize=0:print_legend=0"
)

// checker is a store, with the programs in the executable or in a shared library.
type checker struct {
	store     string
	inLibrary bool
	// inexact is set for a store that misses some bugs by design. Only its false alarms count.
	inexact bool
}

var checkers = slices.Concat([]checker{{store: checked}}, checkersOf(variants.Stores(), false), checkersOf(libraryStores, true))

// One library serves every store of ours, so a coarse one would show nothing new.
var libraryStores = variants.Where(func(v *traits.Variant) bool { return v.Role == traits.Store && v.Stock == nil && !v.Coarse })

func checkersOf(stores []*traits.Variant, inLibrary bool) (list []checker) {
	for _, store := range stores {
		list = append(list, checker{store.Name, inLibrary, store.Coarse})
	}
	return list
}

// reference stands for the program that clang itself has built with ASan.
var reference = checker{store: stock}

func (c checker) String() string {
	if c.inLibrary {
		return c.store + " in a library"
	}
	return c.store
}

// mustCatch says whether it has to report a kind of bug even where stock ASan does not.
func (c checker) mustCatch(planted string) bool {
	if store := variants.Named(c.store); c == reference || (store != nil && store.Stock != nil) {
		return false
	}
	// A checked program cannot run its input again.
	return slices.Contains(Overruns, planted) && (planted != pastBlock || c.store != checked)
}

func (c checker) bundle() string {
	if c.inLibrary {
		return "split.fuzz"
	}
	return "whole.fuzz"
}

// verdict says on which of a program's twins a checker reported.
type verdict struct{ good, bad bool }

// batch is programs that are built together at one level, since a build costs far more than a run.
type batch struct {
	programs        []program
	level           string
	folder, toolDir string
}

// verdicts gives each checker's verdict on each program, and stock ASan's.
func (b batch) verdicts(ctx context.Context) (map[checker][]verdict, error) {
	if err := errors.Join(writeSources(b.folder, b.programs), b.build(ctx)); err != nil {
		return nil, err
	}
	all := map[checker][]verdict{}
	var err error
	if all[reference], err = b.runProgram(ctx, stock); err != nil {
		return nil, err
	}
	for _, c := range checkers {
		if c.store == checked {
			all[c], err = b.runProgram(ctx, "whole")
		} else {
			all[c], err = b.runBundle(ctx, c)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c, err)
		}
	}
	return all, nil
}

// writeSources makes a folder whose C and C++ files together are one executable.
func writeSources(folder string, programs []program) error {
	support, err := fs.Sub(files, "support")
	if err != nil {
		return err
	}
	if err := os.CopyFS(folder, support); err != nil {
		return err
	}
	for name, cxx := range map[string]bool{"in_c.c": false, "in_cxx.cpp": true} {
		text := []byte("#include \"support.h\"\n")
		for _, p := range programs {
			if p.cxx == cxx {
				text = fmt.Appendf(text, "\n// Planted: %s.\n%s", p.planted, p.source)
			}
		}
		if err := os.WriteFile(filepath.Join(folder, name), text, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (b batch) build(ctx context.Context) error {
	llvm, err := toolchain.Find()
	if err != nil {
		return err
	}
	cc, cxx, sanshift := b.tool("sanshift-cc"), b.tool("sanshift-c++"), b.tool("sanshift")
	const flag = "-fsanitize=address"
	compile := []string{b.level, flag, "-w", "-fexceptions", "-fPIC", "-c"}
	// From release 15 on, libstdc++ has assertions at -O0, which would abort at a good twin's `&empty[0]`.
	inC, inCXX := []string{"main.c", "support.c", "in_c.c"}, []string{"-std=c++20", "-D_GLIBCXX_NO_ASSERTIONS", "in_cxx.cpp"}
	objects := []string{"support.o", "in_c.o", "in_cxx.o"}
	for _, argv := range [][]string{
		slices.Concat([]string{llvm.Tool("clang")}, compile, inC),
		slices.Concat([]string{llvm.Tool("clang++")}, compile, inCXX),
		slices.Concat([]string{llvm.Tool("clang++"), flag, "-fuse-ld=lld", "-o", stock, "main.o"}, objects),
		slices.Concat([]string{cc}, compile, inC),
		slices.Concat([]string{cxx}, compile, inCXX),
		slices.Concat([]string{cxx, flag, "-o", "whole", "main.o"}, objects),
		{sanshift, "build", "-q", "whole"},
		slices.Concat([]string{cxx, flag, "-shared", "-o", "libprograms.so"}, objects),
		{cxx, flag, "-o", "split", "main.o", "-L.", "-lprograms", "-Wl,-rpath," + b.folder},
		{sanshift, "build", "-q", "--stores", strings.Join(variants.Names(libraryStores), ","), "split"},
	} {
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Dir = b.folder
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%.4000s", cmd, err, out)
		}
	}
	return nil
}

// An empty toolDir leaves the search to the PATH.
func (b batch) tool(name string) string { return filepath.Join(b.toolDir, name) }

func twinInput(p program, bad int) string { return fmt.Sprintln(p.seed, bad) }

func (b batch) runProgram(ctx context.Context, name string) (verdicts []verdict, err error) {
	var inputs strings.Builder
	for _, p := range b.programs {
		inputs.WriteString(twinInput(p, 0) + twinInput(p, 1))
	}
	cmd := exec.CommandContext(ctx, filepath.Join(b.folder, name), "each")
	cmd.Env, cmd.Stdin = append(os.Environ(), asanOptions), strings.NewReader(inputs.String())
	out, err := cmd.Output()
	statuses := strings.Fields(string(out))
	if err != nil || len(statuses) != 2*len(b.programs) {
		return nil, errors.Join(fmt.Errorf("%s ran %d of %d twins", name, len(statuses), 2*len(b.programs)), err)
	}
	for twins := range slices.Chunk(statuses, 2) {
		verdicts = append(verdicts, verdict{good: twins[0] != "0", bad: twins[1] != "0"})
	}
	return verdicts, nil
}

func (b batch) runBundle(ctx context.Context, c checker) (verdicts []verdict, err error) {
	server, err := forksrv.Start(ctx, forksrv.Options{
		Bundle:   filepath.Join(b.folder, c.bundle()),
		Env:      []string{asanOptions},
		Timeout:  time.Minute,
		Settings: map[string]string{"store": c.store, "unrepeated": filepath.Join(b.folder, "unrepeated")},
		Logger:   slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	for _, p := range b.programs {
		unrepeated := server.Stats().Unrepeated
		good, err := server.Run(ctx, []byte(twinInput(p, 0)))
		if err != nil {
			return nil, err
		}
		// A finding that a second run did not confirm was a false alarm all the same.
		alarmed := good.Outcome != forksrv.OK || good.ExitCode != 0 || server.Stats().Unrepeated > unrepeated
		bad, err := server.Run(ctx, []byte(twinInput(p, 1)))
		if err != nil {
			return nil, err
		}
		verdicts = append(verdicts, verdict{good: alarmed, bad: bad.Outcome == forksrv.Crash})
	}
	return verdicts, nil
}
