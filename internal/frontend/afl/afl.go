// Package afl speaks AFL's fork-server protocol, and turns each verdict into its language.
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
	"github.com/sanshift/sanshift/internal/engine"
	"github.com/sanshift/sanshift/internal/monitor"
	"github.com/sanshift/sanshift/internal/runner"
)

// afl-fuzz accepts only a target that holds this name with a NUL after it.
var coverageVariable = "__AFL_SHM_ID\x00"

const (
	inputVariable = "__AFL_SHM_FUZZ_ID"
	// sharedInputLimit is the size of AFL's input segment. Its tools put larger inputs in files.
	sharedInputLimit = 1 << 20
	fileInputLimit   = 128 << 20
)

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
	return fmt.Errorf("the fuzzer's coverage map is too small: set AFL_MAP_SIZE=%d", b.MapSize)
}

// CoverageMap finds the map of a tool that runs the bundle with no fork server. It gives runner.NoSegment if there is none.
func CoverageMap(b *bundle.Bundle) (id int, err error) {
	id, room, err := segment(coverageVariable)
	if err == nil && room < b.MapSize {
		err = mapTooSmall(b)
	}
	return id, err
}

// Serve answers the fuzzer until it goes away, or the context ends.
func Serve(ctx context.Context, program runner.Program) (err error) {
	b := program.Bundle
	program.Env = slices.DeleteFunc(program.Env, func(v string) bool {
		// A bundle that the program starts must not take the fuzzer for its own.
		return strings.HasPrefix(v, "__SANSHIFT_") || strings.HasPrefix(v, "__AFL_SHM") || strings.HasPrefix(v, cmplogMark)
	})
	c := engine.Config{Wiring: runner.Wiring{InputID: runner.NoSegment, Stdout: os.Stdout, Stderr: os.Stderr, Fuzzer: pipes{}}}
	c.Explain, c.Log = !isNull(os.Stderr), true
	coverage, room, err := segment(coverageVariable)
	if err != nil {
		return err
	}
	c.CoverageID = coverage
	var fetch func() ([]byte, error)
	c.Delivery, c.InputPath, fetch = findInput()
	c.FuzzerFolder = fuzzerFolder(c.InputPath)

	h := hello{mapSize: b.MapSize, newDialect: speaksNewDialect()}
	if IsCmpLog() {
		if program.Bundle, err = b.Inspecting(); err != nil {
			return fmt.Errorf("%w, or leave out -c", err)
		}
		if c.Comparisons, err = comparisonMap(); err != nil {
			return err
		}
		c.CoverageID, c.Explain, c.Log, program.Settings.Listen = runner.NoSegment, false, false, ""
	} else if os.Getenv("AFL_NO_AUTODICT") == "" {
		h.dictionary = b.Dictionary
	}
	// With shared input the fuzzer writes no file, so we must know which one to
	// write in its place, and no other kind of CmpLog binary may be waiting for it.
	c.InputLimit = fileInputLimit
	if input, _, err := segment(inputVariable); err == nil && input != runner.NoSegment && fetch != nil && !hasForeignCmpLog() {
		h.sharedInput, c.InputID, c.InputLimit, fetch = true, input, sharedInputLimit, nil
	}
	if room < b.MapSize {
		// The fuzzer is only asking for the size, and will start us again.
		if h.send() == nil {
			if _, err := readWord(); err == nil {
				return mapTooSmall(b)
			}
		}
		return nil
	}
	if program.Settings.Listen != "" {
		m := monitor.New(b.Program)
		views, err := monitor.Serve(program.Settings.Listen, program.Settings.Token, m.Views())
		if err != nil {
			// Of several fuzzers with one environment, only the first gets the address.
			program.Warn(err.Error())
		} else {
			defer views.Close()
			c.Observe = m.Observe
		}
	}
	e, err := engine.Start(ctx, program, c)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	return newConversation(e, fetch).converse(ctx, func() error {
		ShedMemory()
		return h.send()
	})
}

func newConversation(e *engine.Engine, fetch func() ([]byte, error)) *conversation {
	c := &conversation{Engine: e, fetch: fetch, outOfMemoryPaths: map[uint64]bool{}}
	c.clock = clock{sentinel: sentinel{host: e.Host}, leastPatience: nativePatience, usual: e.Sampler.Usual}
	if e.Bundle.Emulated() {
		c.clock.leastPatience = emulatedPatience
	}
	if path := os.Getenv(CountVariable); path != "" && !IsCmpLog() {
		if file, err := os.Create(path); err == nil {
			c.count = file
			e.OnClose(file.Close)
		}
	}
	return c
}

// CountVariable names a file in which a bundle under a fuzzer keeps two lines: its count of executions, and how far they are rewound.
const CountVariable = "__SANSHIFT_COUNT"
