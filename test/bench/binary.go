package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sanshift/sanshift/test/aflclient"
)

var installedTargets = []target{
	{name: "readelf", installed: true, args: []string{"-a", "@@"}, seeds: objectSeed},
	{name: "xmllint", installed: true, args: []string{"@@"},
		seeds: texts(`<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e "x">]><a b="1"><c>text &e;</c><!-- note --><![CDATA[d]]></a>`)},
}

var (
	// These start a process for each input.
	qemuSide     = side{name: "qemu", runner: []string{"qemu-x86_64"}}
	valgrindSide = side{name: "valgrind", runner: []string{"valgrind", "-q", "--undef-value-errors=no"}}
	// The strictest gate, with no audits, is as near as a user can get to coverage only.
	uncheckedSide = ours("unchecked", "GATE=coverage", "GATE_AUDIT=0")
)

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
	r, err := interleave(b.runs, chosen, []side{defaultSide, patternSide, uncheckedSide, qemuSide, valgrindSide}, func(t target, s side, round int) (measurement, error) {
		if s.runner != nil {
			return b.startEach(t, s)
		}
		return b.campaign(t, s, round)
	})
	if err != nil {
		return err
	}
	r.print("Without source: campaigns", speed, times(qemuSide), times(valgrindSide), onlyOurs(times(uncheckedSide)), onlyOurs(stability), onlyOurs(edges), checked, rewound)
	r, err = interleave(b.runs, chosen, []side{defaultSide, uncheckedSide}, func(t target, s side, _ int) (measurement, error) {
		return b.replay(t, s, func([]byte) {})
	})
	if err == nil {
		r.print("Without source: replay of one corpus", speed, times(uncheckedSide))
	}
	return err
}
