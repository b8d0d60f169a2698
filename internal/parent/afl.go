package parent

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/internal/engine"
	"github.com/sanshift/sanshift/internal/monitor"
)

// afl-fuzz accepts only a target that holds this name with a NUL after it.
var coverageVariable = "__AFL_SHM_ID\x00"

const (
	inputVariable = "__AFL_SHM_FUZZ_ID"
	// sharedInputLimit is the size of AFL's input segment. Its tools put larger inputs in files.
	sharedInputLimit = 1 << 20
	fileInputLimit   = 128 << 20
)

func underFuzzer() bool {
	flags, err := unix.FcntlInt(control.FDFuzzerOut, unix.F_GETFL, 0)
	_, otherErr := unix.FcntlInt(control.FDFuzzerIn, unix.F_GETFL, 0)
	return err == nil && otherErr == nil && flags&unix.O_ACCMODE != unix.O_RDONLY
}

// segment finds the shared memory that a variable names. If it is unset, that is no segment, of any size.
func segment(variable string) (id, size int, err error) {
	variable = strings.TrimSuffix(variable, "\x00")
	value := os.Getenv(variable)
	if value == "" {
		return engine.NoSegment, math.MaxInt, nil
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

func serve(ctx context.Context, program engine.Program) error {
	b := program.Bundle
	program.Env = slices.DeleteFunc(program.Env, func(v string) bool {
		// A bundle that the program starts must not take the fuzzer for its own.
		return strings.HasPrefix(v, "__SANSHIFT_") || strings.HasPrefix(v, "__AFL_SHM") || strings.HasPrefix(v, cmplogMark)
	})
	c := engine.Config{InputID: engine.NoSegment, Stdout: os.Stdout, Stderr: os.Stderr}
	c.Explain, c.Log = !isNull(os.Stderr), true
	coverage, room, err := segment(coverageVariable)
	if err != nil {
		return err
	}
	c.CoverageID = coverage
	var fetch func() ([]byte, error)
	c.Delivery, c.InputPath, fetch = findInput()
	if program.Settings.Unrepeated == "" {
		program.Settings.Unrepeated = unrepeatedFolder(c.InputPath)
	}

	h := hello{mapSize: b.MapSize, newDialect: speaksNewDialect()}
	if os.Getenv(cmplogMark) != "" {
		if program.Bundle, err = b.Inspecting(); err != nil {
			return fmt.Errorf("%w, or leave out -c", err)
		}
		if c.Comparisons, err = comparisonMap(); err != nil {
			return err
		}
		c.CoverageID, c.Explain, c.Log, program.Settings.Listen = engine.NoSegment, false, false, ""
	} else if os.Getenv("AFL_NO_AUTODICT") == "" {
		h.dictionary = b.Dictionary
	}
	// With shared input the fuzzer writes no file, so we must know which one to
	// write in its place, and no other kind of CmpLog binary may be waiting for it.
	c.InputLimit = fileInputLimit
	if input, _, err := segment(inputVariable); err == nil && input != engine.NoSegment && fetch != nil && !hasForeignCmpLog() {
		h.sharedInput, c.InputID, c.InputLimit, fetch = true, input, sharedInputLimit, nil
	}
	if room < b.MapSize {
		// The fuzzer is only asking for the size, and will start us again.
		if h.send() == nil {
			if _, err := engine.ReadWord(); err == nil {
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
	fuzzer := engine.Fuzzer{Fetch: fetch, Hello: func() error {
		shedMemory()
		return h.send()
	}}
	if path := os.Getenv(CountVariable); path != "" && os.Getenv(cmplogMark) == "" {
		if file, err := os.Create(path); err == nil {
			defer file.Close()
			// It only feeds a status line, so a failure stops nothing.
			fuzzer.Count = func(executions uint64) { _, _ = file.WriteAt(fmt.Appendln(nil, executions), 0) }
		}
	}
	return engine.Serve(ctx, program, c, fuzzer)
}

// CountVariable names a file in which a bundle under a fuzzer keeps its count of executions.
const CountVariable = "__SANSHIFT_COUNT"
