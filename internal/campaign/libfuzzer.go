package campaign

import (
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sanshift/sanshift/internal/bugs/triage"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// libFuzzer runs instances of the bundle itself, which share one folder. Each ends at its first finding, and is started again.
type libFuzzer struct {
	*campaign
	home      string
	flags     []string
	isNudging atomic.Bool

	mutex sync.Mutex
	// executions are those of the processes that have ended.
	executions int
	hasFound   bool
	// fuzzing is when each instance last got through its corpus.
	fuzzing map[string]time.Time
}

func newLibFuzzer(c *campaign) (f *libFuzzer, err error) {
	if !c.manifest.Has(variants.LibFuzzer.Name) {
		return nil, fmt.Errorf("%s holds no libFuzzer: link a harness with -fsanitize=fuzzer, and if it is one, %s", c.Bundle, c.manifest.Rebuild())
	}
	f = &libFuzzer{campaign: c, fuzzing: map[string]time.Time{}}
	f.home, _ = filepath.Abs(filepath.Join(c.Output, corpus.LibFuzzerHome))
	if f.flags, c.Args, err = libFuzzerFlags(c.Flags, c.Args); err != nil {
		return nil, err
	}
	return f, saved.Whole(filepath.Join(f.home, corpus.LibFuzzerMark), nil)
}

func (*libFuzzer) String() string    { return "libFuzzer" }
func (f *libFuzzer) homes() []string { return []string{f.home} }
func (f *libFuzzer) queue() string   { return filepath.Join(f.home, "queue") }

// seedLimit has no need to be short, since libFuzzer sets a slow seed aside itself.
func (f *libFuzzer) seedLimit() time.Duration { return max(seedLimit(f.Flags), f.triage.Patience()) }

// prepare has a hang take no longer than a slow input does by libFuzzer's default.
func (f *libFuzzer) prepare(o *triage.Options) {
	const slow = 10
	o.LibFuzzer, o.LibFuzzerFlags, o.HangsAfter = true, f.flags, time.Duration(min(cmp.Or(lastValue(f.flags, "timeout"), slow), slow))*time.Second
}

func (f *libFuzzer) seesMoreThanEdges() bool { return lastValue(f.flags, "use_value_profile") != 0 }

// stage names a seed as libFuzzer names its own inputs, and its findings.
func (f *libFuzzer) stage(seed []byte) error {
	// It reads its queue again only if that has changed in a later second than it last did so.
	if !f.isNudging.Swap(true) {
		time.AfterFunc(2*time.Second, func() {
			f.isNudging.Store(false)
			_ = os.Chtimes(f.queue(), time.Time{}, time.Now()) // the campaign may be over
		})
	}
	return saved.Whole(filepath.Join(f.queue(), fmt.Sprintf("%x", sha1.Sum(seed))), seed)
}

func (f *libFuzzer) run(ctx context.Context, name string) error {
	artifacts := filepath.Join(f.home, "."+name)
	// A campaign that was killed may have left some.
	_, err := f.collect(artifacts, "")
	if err := errors.Join(err, os.MkdirAll(artifacts, 0o755), os.MkdirAll(f.queue(), 0o755)); err != nil {
		return err
	}
	program, _ := filepath.Abs(f.Bundle)
	argv := slices.Concat([]string{program, f.queue(), "-artifact_prefix=" + artifacts + "/"}, f.flags)
	env := runner.WithVariables(f.environment(), "SANSHIFT_UNREPEATED="+f.home, runner.CountVariable+"="+f.countOf(name),
		"ASAN_OPTIONS="+runner.FuzzingOptions+":"+f.manifest.ASanOptions+":"+os.Getenv("ASAN_OPTIONS")+":symbolize=0:log_path=stderr")
	for last := ""; ctx.Err() == nil; {
		started, said := time.Now(), libFuzzerLog{}
		failure := f.runProcess(ctx, name, argv, env, func(line string) { f.read(name, &said, line) })
		f.addUp(name, said.executions)
		found, err := f.collect(artifacts, said.report.String())
		if err != nil || found == "" {
			return errors.Join(err, failure)
		}
		if found == last && !f.hasFuzzed(name, started) && ctx.Err() == nil {
			return fmt.Errorf("the harness fails on an input with which libFuzzer begins, such as the empty one: fix that first (%s has the report)", f.logOf(name))
		}
		last = found
	}
	return nil
}

// collect files the inputs that a process has left, and names the one that ended it. They leave the queue, where they would end each later process too.
func (f *libFuzzer) collect(artifacts, report string) (found string, err error) {
	entries, _ := os.ReadDir(artifacts) // there is none at first
	for _, entry := range entries {
		name, folder := entry.Name(), "crashes"
		at := max(strings.LastIndex(name, "-"), 0)
		switch name[:at] {
		case "timeout", "slow-unit":
			folder = saved.HangsName
		case "oom":
			folder = saved.OutOfMemoryName
		default:
			if report != "" {
				err = errors.Join(err, saved.Whole(filepath.Join(f.home, saved.ReportsName, name), []byte(report)))
			}
		}
		if name[:at] != "slow-unit" {
			found, _ = name, os.Remove(filepath.Join(f.queue(), name[at+1:])) // most are not there
		}
		folder = filepath.Join(f.home, folder)
		err = errors.Join(err, os.MkdirAll(folder, 0o755), os.Rename(filepath.Join(artifacts, name), filepath.Join(folder, name)))
	}
	return found, err
}

// libFuzzerLog is what one process has said so far.
type libFuzzerLog struct {
	executions int
	report     strings.Builder
}

var (
	countLine   = regexp.MustCompile(`^#(\d+)\t(\w+)|^stat::number_of_executed_units: (\d+)`)
	reportStart = regexp.MustCompile(`==\d+== ?ERROR: `)
)

func (f *libFuzzer) read(name string, said *libFuzzerLog, line string) {
	if reportStart.MatchString(line) {
		said.report.Reset()
		said.report.WriteString(line)
	} else if said.report.Len() > 0 && said.report.Len() < triage.MaxReport {
		said.report.WriteString(line)
	}
	found := countLine.FindStringSubmatch(line)
	if found == nil {
		return
	}
	count, _ := strconv.Atoi(found[1] + found[3])
	f.mutex.Lock()
	defer f.mutex.Unlock()
	said.executions = max(count, said.executions)
	if f.hasFound = f.hasFound || found[2] == "NEW"; found[2] == "INITED" {
		f.fuzzing[name] = time.Now()
	}
}

func (f *libFuzzer) hasFuzzed(name string, since time.Time) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.fuzzing[name].After(since)
}

// addUp follows the end of a process. What it has said is later than its file.
func (f *libFuzzer) addUp(name string, said int) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	count, _ := f.readCount(name)
	f.executions, _ = f.executions+max(count, said), os.Remove(f.countOf(name)) // an older bundle writes none
}

func (f *libFuzzer) progress() progress {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	p := progress{executions: f.executions}
	for _, name := range f.names() {
		count, _ := f.readCount(name)
		p.executions += count
	}
	return p
}

func (f *libFuzzer) hasNewPath() bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.hasFound
}

func (*libFuzzer) check(time.Time) error { return nil }
