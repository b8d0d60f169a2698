package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/bundle"
	"github.com/sanshift/sanshift/internal/bundle/variants"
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
	path, lookErr := b.installed(t)
	restore, coreErr := aflclient.OnOneCore()
	defer restore()
	if err := errors.Join(err, lookErr, coreErr); err != nil {
		return m, err
	}
	input := filepath.Join(b.folder, "input")
	if t.foreign != nil {
		s.runner = []string{"qemu-" + t.foreign.qemu, "-L", b.rootOf(t)}
	}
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

// foreign names another processor, as Debian and QEMU do, and a program of Debian's for it.
type foreign struct{ debian, qemu, program string }

func (b *bench) rootOf(t target) string { return filepath.Join(b.folder, "root-"+t.foreign.debian) }

// installed gives a program's path. Those for another processor are fetched once.
func (b *bench) installed(t target) (string, error) {
	if t.foreign == nil {
		return exec.LookPath(t.name)
	}
	path := filepath.Join(b.rootOf(t), "usr/bin", t.foreign.program)
	if !exists(path) {
		return path, ourBuild.run("", "scripts/debian-root", t.foreign.debian, b.rootOf(t), "binutils", "libxml2-utils")
	}
	return path, nil
}

func (b *bench) onARM() error {
	var all []target
	for _, f := range []foreign{{debian: "arm64", qemu: "aarch64"}, {debian: "armhf", qemu: "arm"}} {
		for _, t := range installedTargets {
			t.name, t.foreign = t.name+"-"+f.debian, &foreign{f.debian, f.qemu, t.name}
			all = append(all, t)
		}
	}
	return b.withoutSource("On ARM", b.choose(all...), nil, qemuSide)
}

func (b *bench) binaries() error {
	return b.withoutSource("Without source", b.choose(installedTargets...), []side{patternSide, ours("coverage", "GATE=coverage")}, qemuSide, valgrindSide)
}

func (b *bench) withoutSource(title string, chosen []target, gated []side, peers ...side) error {
	r, err := interleave(b.runs, chosen, slices.Concat([]side{defaultSide}, gated, []side{uncheckedSide}, peers), func(t target, s side, round int) (measurement, error) {
		if s.runner != nil {
			return b.startEach(t, s)
		}
		return b.campaign(t, s, round)
	})
	if err != nil {
		return err
	}
	columns := []column{speed}
	for _, peer := range peers {
		columns = append(columns, times(peer))
	}
	crashes := column{"most crashes", func(r results, t target, s side) string {
		return fmt.Sprint(slices.Max(r.values(t, s, func(m measurement) float64 { return m.crashes })))
	}}
	r.print(title+": campaigns", append(columns, onlyOurs(times(uncheckedSide)), onlyOurs(stability), onlyOurs(edges), onlyOurs(crashes), rewound,
		column{"checked", func(r results, t target, s side) string {
			if s.unchecked {
				return "0%"
			}
			return checked.cell(r, t, s)
		}})...)
	r, err = interleave(b.runs, chosen, []side{defaultSide, uncheckedSide}, func(t target, s side, _ int) (measurement, error) {
		return b.replay(t, s, func([]byte) {})
	})
	if err == nil {
		r.print(title+": replay of one corpus", speed, times(uncheckedSide))
	}
	return err
}
