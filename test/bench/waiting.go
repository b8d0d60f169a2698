package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// untilFuzzing runs a campaign until its bundle is whole, and gives the time to its first input.
func untilFuzzing(program, folder string) (time.Duration, error) {
	out := filepath.Join(folder, "out")
	stats := filepath.Join(out, "main", "fuzzer_stats")
	if err := os.RemoveAll(filepath.Dir(stats)); err != nil {
		return 0, err
	}
	cmd := exec.Command("sanshift", "fuzz", program, "-i", filepath.Join(folder, "seeds"), "-o", out, "--time", "5", "--", "@@")
	cmd.Env = append(os.Environ(), "XDG_CACHE_HOME="+folder)
	started, ended := time.Now(), make(chan error, 1)
	go func() {
		text, err := cmd.CombinedOutput()
		if err != nil && cmd.ProcessState.ExitCode() != 3 { // it may find a bug
			ended <- fmt.Errorf("%s: %w\n%s", cmd, err, text)
		}
		close(ended)
	}()
	for !exists(stats) {
		select {
		case err := <-ended:
			return 0, errors.Join(err, errors.New("nothing was fuzzed"))
		case <-time.After(20 * time.Millisecond):
		}
	}
	took := time.Since(started)
	return took, <-ended
}

// waiting holds the time from a finished make to the first input of nm against AFL++'s plain make. It measures once.
func (b *bench) waiting() error {
	nm, folder := targets[0], filepath.Join(b.folder, "waiting")
	if _, err := b.compiled(nm, ourBuild); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(filepath.Join(b.folder, "binutils-"+plainBuild.name)), b.configureBinutils(plainBuild)); err != nil {
		return err
	}
	started := time.Now()
	if err := b.makeBinutils(plainBuild); err != nil {
		return err
	}
	plain := time.Since(started)

	// The plugin and the runtimes are compiled once for all programs.
	seeds, err := nm.seeds()
	small, warming := filepath.Join(folder, "small"), ourBuild
	warming.env = []string{"XDG_CACHE_HOME=" + folder}
	if err := errors.Join(err, emptyFolder(folder), emptyFolder(filepath.Join(folder, "seeds"))); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(filepath.Join(folder, "seeds", "1"), seeds[0], 0o644),
		warming.run("", warming.cc, sources+"sparse.c", "-o", small), warming.run("", "sanshift", "build", small, "-o", small+".fuzz")); err != nil {
		return err
	}
	program := filepath.Join(b.folder, "binutils-"+ourBuild.name, "binutils", nm.tool)
	cold, err := untilFuzzing(program, folder)
	if err != nil {
		return err
	}
	if err := b.editBinutils(folder); err != nil {
		return err
	}
	edited, err := untilFuzzing(program, folder)
	if err == nil {
		heading("From make to the first input of nm", "", "seconds", "× AFL++'s plain make")
		for i, took := range []time.Duration{plain, cold, edited} {
			fmt.Printf("| %s | %.1f | %.2f |\n", []string{"that make", "no module in the cache", "after an edit of nm.c"}[i], took.Seconds(), took.Seconds()/plain.Seconds())
		}
	}
	return err
}

// editBinutils compiles one file again with one more line.
func (b *bench) editBinutils(folder string) error {
	line := filepath.Join(folder, "edit.h")
	return errors.Join(os.WriteFile(line, fmt.Appendf(nil, "long edited_at = %d;\n", time.Now().Unix()), 0o644),
		os.Remove(filepath.Join(b.folder, "binutils-"+ourBuild.name, "binutils", "nm.o")),
		ourBuild.run(filepath.Join(b.folder, "binutils-"+ourBuild.name, "binutils"), "make", "nm-new", "CPPFLAGS=-include "+line))
}
