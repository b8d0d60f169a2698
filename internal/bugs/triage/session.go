package triage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/bugs"
	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/variants"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/engine"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/replay"
	"github.com/sanshift/sanshift/internal/run/reporter"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/text/shell"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// Start runs a job's bundle for a list that is open. The caller has made sure that the program reads its input.
// HangsAfter is how long an input has to run to be a hang; with 0, the settings say.
func (t *Triage) Start(ctx context.Context, job engine.Job, hangsAfter time.Duration) error {
	command, err := replay.CommandOf(job)
	if err != nil {
		return err
	}
	manifest, err := bundle.ReadManifest(job.Bundle)
	if err != nil {
		return err
	}
	// Most runs here crash, and would have to be confirmed by a fork anyway. An emulator's forks are too slow for the rest.
	s, err := replay.Open(ctx, job, replay.Options{Reports: true, EveryOracle: true, Shallow: replay.ShallowListed, Forks: !manifest.Emulated(), Unrepeated: t.folder.Unrepeated()})
	if err != nil {
		return err
	}
	t.closeProgram = s.Close
	checks := checksOf(s)
	checks.Target, checks.HangsAfter = command.Target, cmp.Or(hangsAfter, s.Timeout())
	t.Attach(sessionProgram{s}, Subject{
		Command: command, Checks: checks, Patience: s.Patience(), InputName: job.FileName(),
		Build: bugs.Build{ID: s.Engine.Spec.Bundle.ID(), Made: madeAt(manifest)}, Linked: madeAt(manifest),
	})
	return nil
}

// madeAt is when the last of the program and its libraries was linked.
func madeAt(m *bundle.Manifest) time.Time {
	last := m.Source.Modified
	for _, library := range m.LibrarySources {
		last = max(last, library.Modified)
	}
	return time.Unix(0, last).UTC()
}

func checksOf(s *replay.Session) bugs.ChecksInUse {
	e := s.Engine
	c := bugs.ChecksInUse{Origin: bugs.NeedsSource, Extras: variants.Names(e.Spec.Oracles()), ChecksNothing: e.Spec.Bundle.ChecksNothing(), Unchecked: map[string]int{}}
	c.Extras, c.Undefined, c.UndefinedOptions = append(c.Extras, e.Spec.Bundle.Named...), e.Spec.Bundle.UndefinedChecks, undefinedOptions(s)
	if e.Spec.Bundle.Emulated() {
		c.Origin = bugs.NeedsBinary
	}
	if e.Spec.Bundle.Instrumentation != nil {
		for _, part := range e.Spec.Bundle.Instrumentation.Parts {
			c.Unchecked[part.Name] += part.Unchecked
		}
	}
	if store := variants.Named(e.Spec.Settings.Store); !e.Spec.Settings.SkipsBounds && (store == nil || store.Stock == nil) {
		c.Extras = append(c.Extras, bugs.NeedsBounds)
	}
	if e.Spec.LSan.On {
		c.Extras = append(c.Extras, bugs.NeedsLeaks)
	}
	if e.Spec.ASan.On(config.DetectAfterReturn) {
		c.Extras = append(c.Extras, bugs.NeedsAfterReturn)
	}
	// Those two are needs, which bear on one type of bug each.
	usual, _ := config.ParseASan(runner.FuzzingOptions) // they are valid
	usual[config.DetectLeaks], usual[config.DetectAfterReturn] = e.Spec.ASan[config.DetectLeaks], e.Spec.ASan[config.DetectAfterReturn]
	c.Options = e.Spec.ASan.ChecksBesides(usual)
	switch store := variants.Named(e.Spec.Settings.Store); {
	case store == nil:
	case !store.Complete:
		c.Options = append(c.Options, "store="+store.Name)
	case store.Stock != nil: // it heeds options that we do not know
		for _, name := range e.Spec.ASan.Ignored() {
			c.Options = append(c.Options, name+"="+e.Spec.ASan[name])
		}
	}
	c.OptionsFor = map[string][]string{bugs.Leak: leakOptions(s), bugs.OutOfMemory: memoryLimits(s)}
	return c
}

func leakOptions(s *replay.Session) (options []string) {
	e := s.Engine
	usual, _ := config.ParseLSan(e.Spec.ASan) // the session has read the same
	if e.Spec.LSan.Roots != usual.Roots || e.Spec.LSan.AtExit != usual.AtExit || e.Spec.LSan.MaxLeaks != usual.MaxLeaks {
		options = append(options, fmt.Sprintf("LSAN_OPTIONS=%v,%v,%v", e.Spec.LSan.Roots, e.Spec.LSan.AtExit, e.Spec.LSan.MaxLeaks))
	}
	file, _ := os.ReadFile(e.Spec.LSan.Suppressions) // there may be none
	return append(options, suppressionsOption(e.Spec.Bundle.Suppressions+" "+string(file))...)
}

func undefinedOptions(s *replay.Session) (options []string) {
	list, _ := config.ParseASan(config.UndefinedCheckOptions(s.Job.Getenv(runner.UndefinedVariable))) // it holds no wrong value
	if !list.On("halt_on_error") {
		options = append(options, "halt_on_error=0")
	}
	if list.On("silence_unsigned_overflow") {
		options = append(options, "silence_unsigned_overflow=1")
	}
	file, _ := os.ReadFile(list["suppressions"]) // there may be none
	return append(options, suppressionsOption(string(file))...)
}

func suppressionsOption(text string) []string {
	if patterns := strings.Fields(text); len(patterns) > 0 {
		return []string{"suppressions=" + saved.Hash([]byte(strings.Join(patterns, " ")))[:8]}
	}
	return nil
}

func memoryLimits(s *replay.Session) (limits []string) {
	if mb := s.Engine.Spec.Settings.RSSLimitMB; mb != config.DefaultRSSLimitMB {
		limits = append(limits, fmt.Sprint("rss_limit_mb=", mb))
	}
	return append(limits, slices.DeleteFunc(slices.Clone(s.Job.LibFuzzerFlags), func(flag string) bool { return !strings.Contains(flag, "_limit_mb=") })...)
}

// sessionProgram is the Replayer that runs a real bundle.
type sessionProgram struct{ *replay.Session }

func (p sessionProgram) Run(e bugs.Evidence, timeout time.Duration) (Observation, error) {
	if slices.ContainsFunc(e.Inputs, func(input []byte) bool { return len(input) > p.Engine.InputLimit }) {
		return Observation{}, errTooLarge
	}
	if e.IsSequence {
		return observe(p.Engine.Replay(context.Background(), e.Inputs, timeout))
	}
	return observe(p.Engine.Run(context.Background(), e.Inputs[0], timeout))
}

var errTooLarge = errors.New("its input is over --max-input-bytes")

func (p sessionProgram) Stall(input []byte, limit time.Duration) (Observation, error) {
	if len(input) > p.Engine.InputLimit {
		return Observation{}, errTooLarge
	}
	return observe(p.Engine.Stall(context.Background(), input, limit))
}

var libFuzzersOwn = regexp.MustCompile(`ERROR: libFuzzer: ([\w -]+)`)

// Reported gives one of libFuzzer's own reports the first line of a sanitizer's, by which its stack can be read.
func (p sessionProgram) Reported(text string) Observation {
	text = libFuzzersOwn.ReplaceAllStringFunc(text, func(head string) string {
		return "ERROR: AddressSanitizer: " + strings.ReplaceAll(strings.TrimSpace(libFuzzersOwn.FindStringSubmatch(head)[1]), " ", "-")
	})
	seen, _ := observe(engine.Result{Outcome: judge.Crash, Report: p.Engine.Reporter.OfText(text)}, nil)
	return seen
}

func observe(r engine.Result, err error) (Observation, error) {
	seen := Observation{Outcome: r.Outcome, Took: r.Took, IsUnsteady: r.Flaky}
	if err != nil {
		return seen, err
	}
	var all []engine.Result
	reports := map[string]*reporter.RawReport{}
	add := func(part engine.Result) (count int) {
		all = append(all, part)
		found := identify(part)
		for _, b := range found {
			// A check that cannot recover is first taken for one that can.
			seen.Bugs = slices.DeleteFunc(seen.Bugs, func(earlier bugs.Bug) bool { return earlier.ID == b.ID })
			b.IsBehindShallow = len(seen.Bugs) > 0 && len(r.Shallow) > 0
			seen.Bugs, reports[b.ID] = append(seen.Bugs, b), part.Report
		}
		return len(found)
	}
	for _, passed := range r.Shallow {
		add(engine.Result{Report: passed})
	}
	seen.Shallow = len(seen.Bugs)
	if r.Outcome == judge.Crash || (r.Outcome != judge.OK && r.Report != nil) {
		count := add(r)
		seen.Shallow = len(seen.Bugs) - count
	} else if r.Outcome == judge.OK && seen.Shallow > 0 {
		seen.Outcome = judge.Crash
	}
	seen.FormerIDs = func() map[string]string {
		ids := map[string]string{}
		for _, part := range all {
			maps.Copy(ids, formerIDs(part))
		}
		return ids
	}
	seen.Report = func(id string) string {
		if reports[id] == nil {
			return "The program died of " + seen.bug(id).Type + ", with no report.\n"
		}
		return reports[id].Symbolized()
	}
	return seen, nil
}

// Command has the options that the bug was found with.
func (p sessionProgram) Command(r *bugs.Bug, program, input string, isSequence bool) string {
	e := p.Engine
	options := strings.TrimSuffix(runner.FuzzingOptions+":"+e.Spec.Getenv("ASAN_OPTIONS"), ":")
	if !e.Spec.ASan.On(config.DetectAfterReturn) && !e.Spec.Bundle.Emulated() { // by hand it would be on, and might find another bug first
		options = config.WithOption(options, config.DetectAfterReturn, false)
	}
	words := []string{"ASAN_OPTIONS=" + shell.Word(options)}
	words = append(words, e.OtherOptions()...)
	if r.IsBehindShallow {
		words = append(words, config.VariableOf("shallow")+"=once")
	}
	if e.Spec.Settings.Socket != "" {
		words = append(words, config.VariableOf("socket")+"="+shell.Word(e.Spec.Settings.Socket))
	}
	// By hand the files would be real, and the second run might find what the first has left.
	if e.Pool.Host.MayHaveWritten() {
		words = append(words, config.VariableOf("files")+"="+config.PrivateFiles)
	}
	args := p.Job.Argv(input)[1:]
	if isSequence {
		words, args = append(words, config.ReplayVariable+"="+shell.Word(input)), p.Job.Args
	}
	words = append(words, shell.Line(append([]string{program}, args...)...))
	switch {
	case isSequence || p.Job.TakesFile():
	case e.Spec.Bundle.Fuzzer == string(config.LibFuzzer): // it would start to fuzz if it were given no file
		words = append(words, shell.Word(input))
	default:
		words = append(words, "<", shell.Word(input))
	}
	return strings.Join(words, " ")
}
