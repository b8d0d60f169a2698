// Package afl speaks AFL's fork-server protocol, and turns each verdict into a wait status. README.md explains how second runs
// are kept off the fuzzer's clock.
package afl

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/notes"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/web/monitor"
)

// afl-fuzz accepts only a target that holds this name with a NUL after it.
var coverageVariable = "__AFL_SHM_ID\x00"

const (
	inputVariable  = "__AFL_SHM_FUZZ_ID"
	fileInputLimit = 128 << 20
)

// ReportVariable names the file from which ClusterFuzz reads the reports of a target for AFL++.
const ReportVariable = "AFL_DRIVER_STDERR_DUPLICATE_FILENAME"

// segment finds the shared memory that a variable names. If it is unset, that is no segment, of any size.
func segment(variable string) (id, size int, err error) {
	variable = strings.TrimSuffix(variable, "\x00")
	value := os.Getenv(variable)
	if value == "" {
		return runner.NoSegment, math.MaxInt, nil
	}
	var description unix.SysvShmDesc
	if id, err = strconv.Atoi(value); err == nil {
		_, err = unix.SysvShmCtl(id, unix.IPC_STAT, &description)
	}
	if err != nil {
		return 0, 0, fmt.Errorf("%s=%s names no System V segment: unset it, or use an AFL++ built without USEMMAP", variable, value)
	}
	return id, int(description.Segsz), nil
}

func mapTooSmall(b *bundle.Bundle) error {
	return fmt.Errorf("the fuzzer's coverage map is too small: set AFL_MAP_SIZE=%d, or build the fuzzer with so large a map", b.MapSize)
}

// CoverageMap finds the map of a tool that runs the bundle with no fork server. It gives runner.NoSegment if there is none.
func CoverageMap(b *bundle.Bundle) (id int, err error) {
	id, room, err := segment(coverageVariable)
	if err == nil && room < b.MapSize {
		err = mapTooSmall(b)
	}
	return id, err
}

// isForUs reports whether a variable belongs to the protocol between the fuzzer and us. The program does not get those, or a
// bundle that it starts would try to talk to the fuzzer.
func isForUs(variable string) bool {
	return slices.ContainsFunc([]string{"__SANSHIFT_", "__AFL_SHM", "__AFL_PERSISTENT=", cmplogMark, futexVariable}, func(start string) bool {
		return strings.HasPrefix(variable, start)
	})
}

// wireInput says how inputs come. It gives the means to fetch one that the fuzzer puts in a file.
func wireInput(c *engine.Config, warn func(string)) (fetch func() ([]byte, error), err error) {
	c.Delivery, c.InputPath, fetch = findInput()
	c.Home, c.InputID, c.InputLimit = fuzzerHome(c.InputPath), runner.NoSegment, fileInputLimit
	room := 0
	id, size, err := segment(inputVariable)
	if err == nil && id != runner.NoSegment {
		room = min(size-4, math.MaxInt32)
	}
	from, warning, err := surveySharing(theTool(), room, fetch != nil).decide()
	if warning != "" {
		warn(warning)
	}
	switch from {
	case fromSegment:
		c.InputID, c.InputLimit = id, room
	case fromEither:
		memory, err := unix.SysvShmAttach(id, 0, unix.SHM_RDONLY)
		if err != nil {
			return nil, fmt.Errorf("cannot attach the fuzzer's input: %w: check %s", err, inputVariable)
		}
		return fileOrSegment(fetch, memory), nil
	case fromFile:
	}
	return fetch, err
}

// Serve answers the fuzzer until it goes away, or the context ends.
func Serve(ctx context.Context, program runner.Spec) (err error) {
	b, l := program.Bundle, &requests{}
	program.Env = slices.DeleteFunc(program.Env, isForUs)
	c := engine.Config{Wiring: runner.Wiring{Stdout: os.Stdout, Stderr: os.Stderr, Fuzzer: l}}
	c.Explain, c.Log = !isNull(os.Stderr) || program.ReportFile != "", true
	coverage, room, err := segment(coverageVariable)
	if err != nil {
		return err
	}
	fetch, err := wireInput(&c, program.Warn)
	if err != nil {
		return err
	}
	constants := fuzzerConstants()
	h := hello{mapSize: b.MapSize, sharedInput: c.InputID != runner.NoSegment, newDialect: speaksNewDialect(constants)}
	timeout := timeoutStatus(constants)
	c.CoverageID = runner.NoSegment
	switch {
	case IsCmpLog():
		if program.Bundle, err = b.Inspecting(); err != nil {
			return fmt.Errorf("%w, or leave out -c", err)
		}
		layout, err := comparisonMap(program.Warn)
		if err != nil {
			return err
		}
		c.Comparisons = layout.Comparisons
		c.Explain, c.Log, program.Settings.Listen = false, false, ""
	case isSanitizer(theTool()): // the map holds the target's run, which the fuzzer has yet to look at
	default:
		c.SkipsDuplicates = true
		if b.Mutates {
			program.Warn("AFL++ does not use the harness's custom mutator: fuzz with libFuzzer, as `sanshift fuzz --engine libfuzzer` does")
		}
		c.CoverageID = coverage
		if os.Getenv("AFL_NO_AUTODICT") == "" {
			h.dictionary = b.Dictionary
			if program.Settings.Socket != "" {
				h.dictionary = append(notes.Dictionary([]string{config.MessageSeparator}), b.Dictionary...)
			}
		}
	}
	if room < b.MapSize {
		// The fuzzer is only asking for the size, and will start us again.
		if _, err := h.send(ctx, l); err == nil {
			if _, err := l.take(ctx); err == nil {
				return mapTooSmall(b)
			}
		}
		return nil
	}
	var m *monitor.Monitor
	if program.Settings.Listen != "" {
		m = monitor.New(b.Program)
		views, err := serveViews(program.Settings, m)
		if err != nil {
			// Of several fuzzers with one environment, only the first gets the address.
			program.Warn(err.Error())
		} else {
			defer views.Close()
			c.Observe, c.Crashed = m.Observe, listCrashes(ctx, m)
		}
	}
	if len(program.Oracles()) > 0 {
		c.Thorough, c.Seeds = replaysFiles(), engine.SeedsIn(theTool().seedFolders(c.Home)...)
	}
	e, err := engine.Start(ctx, program, c)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	if h.newDialect && c.CoverageID != runner.NoSegment && !b.Emulated() {
		if offered := offeredFutex(coverage, b.MapSize, room); offered != nil {
			e.Pool.UseAFLFutex(offered.offset)
			l.futex, h.futex = offered, true
		}
	}
	ShedMemory()
	talk := newConversation(e, l, fetch, timeout)
	talk.monitor = m
	return talk.converse(ctx, h)
}

func newConversation(e *engine.Engine, l *requests, fetch func() ([]byte, error), timeout unix.WaitStatus) *conversation {
	c := &conversation{engine: e, fetch: fetch, timeoutStatus: timeout, outOfMemoryPaths: map[uint64]bool{}}
	c.clock = fuzzerClock{requests: l, decoy: decoy{host: e.Pool.Host}, leastPatience: nativePatience, usual: e.Sampler.Usual}
	if e.Spec.Bundle.Emulated() {
		c.clock.leastPatience = emulatedPatience
	}
	if path := os.Getenv(runner.CountVariable); path != "" && !IsCmpLog() && !isSanitizer(theTool()) {
		if file, err := os.Create(path); err == nil {
			c.count = file
			e.Pool.Host.OnClose(file.Close)
		}
	}
	return c
}
