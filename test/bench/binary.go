package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/variants"
	"github.com/sanshift/sanshift/test/aflclient"
)

var installedTargets = []target{
	{name: "readelf", installed: true, args: []string{"-a", "@@"}, seeds: objectSeed},
	{name: "xmllint", installed: true, args: []string{"@@"},
		seeds: texts(`<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e "x">]><a b="1"><c>text &e;</c><!-- note --><![CDATA[d]]></a>`)},
}

var (
	// These start a process for each input.
	qemuSide      = side{name: "qemu", runner: []string{"qemu-x86_64"}}
	valgrindSide  = side{name: "valgrind", runner: []string{"valgrind", "-q", "--undef-value-errors=no"}}
	uncheckedSide = side{name: "unchecked", build: ourBuild, unchecked: true}
)

// withoutChecks copies a bundle, with the gate's variant in the place of the
// one that checks. That is coverage only, which no setting offers.
func withoutChecks(path string) (string, error) {
	b, err := bundle.Open(path, path)
	if err != nil {
		return "", err
	}
	defer b.Close()
	contents := bundle.Contents{Variants: map[string]string{}, Libraries: map[string]string{b.Program: b.Source.Path}}
	contents.Parent, err = exec.LookPath("sanshift")
	for _, variant := range b.Variants {
		contents.Variants[variant] = path + "." + variant
		err = errors.Join(err, bundle.WriteExecutable(path+"."+variant, func(to io.Writer) error { return b.CopyVariant(to, variant) }))
	}
	contents.Variants[variants.Default.Name] = contents.Variants[variants.Plain.Name]
	return path + ".unchecked", errors.Join(err, bundle.Write(path+".unchecked", b.Manifest, contents))
}

// startEach runs the corpus for two seconds, with a new process for each input.
func (b *bench) startEach(t target, s side) (m measurement, err error) {
	corpus, err := b.corpus(t)
	path, lookErr := exec.LookPath(t.name)
	restore, coreErr := aflclient.OnOneCore()
	defer restore()
	if err := errors.Join(err, lookErr, coreErr); err != nil {
		return m, err
	}
	input := filepath.Join(b.folder, "input")
	argv := slices.Concat(s.runner, []string{path}, strings.Fields(strings.ReplaceAll(strings.Join(t.args, " "), "@@", "input")))
	runs, started := 0, time.Now()
	for ; time.Since(started) < 2*time.Second; runs++ {
		cmd := exec.Command(argv[0], argv[1:]...)
		// A stride that spreads the few runs over the corpus.
		cmd.Dir, err = b.folder, os.WriteFile(input, corpus[runs*37%len(corpus)], 0o644)
		if runErr := cmd.Run(); err != nil || cmd.ProcessState == nil {
			return m, errors.Join(err, runErr)
		}
	}
	m.perSecond = float64(runs) / time.Since(started).Seconds()
	return m, nil
}

func (b *bench) binaries() error {
	chosen := b.choose(installedTargets...)
	r, err := interleave(b.runs, chosen, []side{defaultSide, patternSide, ours("coverage", "GATE=coverage"), uncheckedSide, qemuSide, valgrindSide}, func(t target, s side, round int) (measurement, error) {
		if s.runner != nil {
			return b.startEach(t, s)
		}
		return b.campaign(t, s, round)
	})
	if err != nil {
		return err
	}
	r.print("Without source: campaigns", speed, times(qemuSide), times(valgrindSide), onlyOurs(times(uncheckedSide)), onlyOurs(stability), onlyOurs(edges), rewound,
		column{"checked", func(r results, t target, s side) string {
			if s.unchecked {
				return "0%"
			}
			return checked.cell(r, t, s)
		}})
	r, err = interleave(b.runs, chosen, []side{defaultSide, uncheckedSide}, func(t target, s side, _ int) (measurement, error) {
		return b.replay(t, s, func([]byte) {})
	})
	if err == nil {
		r.print("Without source: replay of one corpus", speed, times(uncheckedSide))
	}
	return err
}
