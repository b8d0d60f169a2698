// Package doctor checks that a machine can build and run bundles, and that a
// bundle's variants really detect.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/frontend/byhand"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/run/sandbox"
	"github.com/sanshift/sanshift/internal/toolchain"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// Level is how much a check's result matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Note    Level = "note" // something works less well, or not at all, but fuzzing does
	Problem Level = "problem"
)

// Check is one result.
type Check struct {
	Level         Level
	Subject, Text string
}

func verdict(subject string, level Level, err error, fine string) Check {
	if err != nil {
		return Check{level, subject, err.Error()}
	}
	return Check{OK, subject, fine}
}

// Machine checks what building and fuzzing need.
func Machine(given map[string]string) []Check {
	checks := []Check{llvm(), optional("AFL++", "afl-fuzz", "afl++"), emulator()}
	checks = append(append(checks, foreignGuests()...), optional("gdb", "gdb", "gdb"), rewinding(), files(), addressSpace(), corePattern())
	_, err := config.Load(given)
	checks = append(checks, verdict("settings", Problem, err, "valid"))
	options, err := config.ParseASan(os.Getenv("ASAN_OPTIONS"))
	switch {
	case err != nil:
		checks = append(checks, Check{Problem, "ASAN_OPTIONS", err.Error()})
	case len(options.Ignored()) > 0:
		checks = append(checks, Check{Note, "ASAN_OPTIONS", "only the asan store heeds " + strings.Join(options.Ignored(), ", ")})
	}
	return checks
}

func llvm() Check {
	found, err := toolchain.Find()
	if err != nil {
		return Check{Problem, "LLVM", err.Error()}
	}
	return verdict("LLVM", Problem, found.Missing(), fmt.Sprintf("%s, of release %d", found.Tool("clang"), found.Release))
}

// emulator gives no more than a note, since only programs without source need one.
func emulator() Check {
	qemu, err := toolchain.Emulator(toolchain.Architectures[0].Name)
	if err == nil && qemu.Untried() {
		return Check{Note, "QEMU", qemu.String() + ", is newer than this sanshift knows: test a bundle with `sanshift doctor BUNDLE`"}
	}
	return verdict("QEMU", Note, err, qemu.String())
}

// foreignGuests says whether programs for other processors can be made bundles of.
func foreignGuests() (checks []Check) {
	for _, guest := range toolchain.Architectures[1:] {
		qemu, err := toolchain.Emulator(guest.Name)
		if llvm, missing := toolchain.Find(); err == nil && missing == nil {
			err = llvm.CheckCross(context.Background(), guest)
		}
		checks = append(checks, verdict(guest.Name, Note, err, qemu.String()))
	}
	return checks
}

// optional looks for a program that only some commands need.
func optional(subject, program, debianPackage string) Check {
	path, err := exec.LookPath(program)
	if err != nil {
		return Check{Note, subject, program + " is not on the PATH: apt-get install " + debianPackage}
	}
	return Check{OK, subject, path}
}

func rewinding() Check {
	err := unix.Prctl(unix.PR_SET_SYSCALL_USER_DISPATCH, unix.PR_SYS_DISPATCH_OFF, 0, 0, 0)
	if err = errors.Join(err, unix.Access("/proc/self/pagemap", unix.R_OK)); err != nil {
		return Check{Note, "rewind", "needs Linux 5.11 and /proc/self/pagemap; every input will get a fork"}
	}
	return Check{OK, "rewind", "the kernel supports it"}
}

// files says how far the program's changes to files can be kept private.
func files() Check {
	const private = "only the working folder and new temporary files can be private, since there can be no overlay (%v); "
	switch s, err := sandbox.Try(); {
	case err != nil:
		return Check{Problem, "files", err.Error()}
	case s.Method == sandbox.Overlay:
		return Check{OK, "files", "every change is private, in an overlay"}
	case s.IsEnforced:
		return Check{Note, "files", fmt.Sprintf(private+"other writes are refused: allow user namespaces and mount to change that", s.WhyFolder)}
	default:
		return Check{Note, "files", fmt.Sprintf(private+"other writes are real: allow seccomp, Landlock or user namespaces", s.WhyFolder)}
	}
}

func addressSpace() Check {
	const shadowSize = 16 << 40
	memory, err := unix.Mmap(-1, 0, shadowSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return Check{Problem, "memory", "cannot reserve a shadow: lift ulimit -v, and keep vm.overcommit_memory below 2"}
	}
	return verdict("memory", Problem, unix.Munmap(memory), "a shadow can be reserved")
}

func corePattern() Check {
	if pattern, _ := os.ReadFile("/proc/sys/kernel/core_pattern"); strings.HasPrefix(string(pattern), "|") {
		return Check{Note, "core dumps", "they go to a program, which afl-fuzz refuses: echo core > /proc/sys/kernel/core_pattern"}
	}
	return Check{OK, "core dumps", "they do not delay crashes"}
}

// instrumentation says how much of the program is checked. The planted overflow cannot, since it lies in a module of ours.
func instrumentation(m *bundle.Manifest) []Check {
	if m.Instrumentation == nil {
		return nil
	}
	level, gaps := OK, m.Instrumentation.Gaps()
	if m.ChecksNothing() {
		level = Problem
	} else if len(gaps) > 0 {
		level = Note
	}
	checks := []Check{{level, "checks", m.Instrumentation.Summary()}}
	for _, gap := range gaps {
		checks = append(checks, Check{Note, "unchecked", gap})
	}
	return checks
}

// Bundle says how much of a bundle's program is checked, has each store overflow a block of its own heap, and tries rewinding
// with the sample, which may be nil.
func Bundle(ctx context.Context, job engine.Job, sample *corpus.File) []Check {
	path := job.Bundle
	b, err := bundle.Open(path, path)
	if err != nil {
		return []Check{{Problem, "bundle", err.Error()}}
	}
	defer b.Close()
	checks := []Check{{OK, "bundle", fmt.Sprintf("%s, with %d edges and the variants %s", b.Program, b.MapSize, strings.Join(b.Variants, ", "))}}
	if changed := b.Stale(); changed != "" {
		checks = append(checks, Check{Problem, "bundle", changed + " has changed since: " + b.Rebuild()})
	}
	checks = append(checks, instrumentation(&b.Manifest)...)
	for _, difference := range b.Differences {
		checks = append(checks, Check{Note, "difference", difference + ": " + bundle.DifferenceCure})
	}
	firstStore := len(checks)
	for _, store := range b.Variants {
		settings, err := config.Load(job.With(map[string]string{"store": store, "socket": ""}).Settings)
		if err != nil || ctx.Err() != nil {
			continue // the variant is no store
		}
		program := runner.Spec{Bundle: b, Settings: settings, Argv: []string{path}, Env: job.Environment(), Folder: job.Folder, Warn: func(string) {}}
		checks = append(checks, verdict(store, Problem, byhand.SelfTest(program), "catches a planted overflow"))
	}
	if !slices.ContainsFunc(checks[firstStore:], func(c Check) bool { return c.Level == Problem }) {
		checks = append(checks, withInput(ctx, job, sample)...)
	}
	return checks
}
