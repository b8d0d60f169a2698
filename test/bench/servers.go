package main

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

const serverRecipes = "test/bench/servers"

func withPlantedBug(t target) target {
	t.name, t.recipeEnv = t.name+"-bug", []string{"PLANT=planted_overflow();"}
	return t
}

// socketSettings send a server's input to its socket. AFL++ plain gets a library for that, which opens no real port.
func (b *bench) socketSettings(t target, s side) ([]string, error) {
	if t.socket == "" {
		return nil, nil
	}
	if s.isOurs() {
		return []string{"SANSHIFT_SOCKET=" + t.socket}, nil
	}
	library := filepath.Join(b.folder, "desocket.so")
	return []string{"AFL_PRELOAD=" + library}, s.build.run("", "cc", "-O2", "-shared", "-fPIC", sources+"desocket.c", "-o", library)
}

// replayedFinding is the time of a campaign's first crash that shows the planted bug when it is run by hand.
func (b *bench) replayedFinding(t target) (float64, error) {
	argv, err := b.command(t, defaultSide)
	if err != nil {
		return 0, err
	}
	crashes, _ := filepath.Glob(filepath.Join(b.output(t, defaultSide), "default", "crashes", "id*"))
	for _, path := range crashes {
		input, err := os.ReadFile(path)
		if err != nil {
			return 0, err
		}
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Env, cmd.Stdin = append(os.Environ(), "SANSHIFT_SOCKET="+t.socket), bytes.NewReader(input)
		if report, err := cmd.CombinedOutput(); err != nil && bytes.Contains(report, []byte("in planted_overflow")) {
			milliseconds, err := strconv.ParseFloat(foundAt.FindStringSubmatch(filepath.Base(path))[1], 64)
			return milliseconds / 1000, err
		}
	}
	return math.Inf(1), nil
}

func (b *bench) servers() error {
	all, err := b.recipesIn(serverRecipes)
	// The peer's library serves only these.
	all = slices.DeleteFunc(all, func(t target) bool { return t.name != "dnsmasq" && t.name != "lighttpd" })
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = b.described(all[i])
	}
	if err != nil || len(all) == 0 {
		return err
	}
	r, err := interleave(b.runs, all, []side{plainSide, defaultSide}, b.campaign)
	if err != nil {
		return err
	}
	r.print("Servers", speed, times(plainSide), stability, checked, rewound)
	for i := range all {
		all[i] = withPlantedBug(all[i])
	}
	r, err = interleave(b.runs, all, []side{defaultSide}, func(t target, s side, round int) (m measurement, err error) {
		if m, err = b.campaign(t, s, round); err == nil {
			m.firstFinding, err = b.replayedFinding(t)
		}
		return m, err
	})
	if err == nil {
		r.print(fmt.Sprintf("A planted bug in a server, in %d seconds", b.seconds), secondsToFinding)
	}
	return err
}
