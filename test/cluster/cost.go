package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v3/process"

	"github.com/sanshift/sanshift/internal/share/bucket"
	"github.com/sanshift/sanshift/internal/share/shared"
	"github.com/sanshift/sanshift/internal/workdir/corpus"
	"github.com/sanshift/sanshift/test/s3server"
)

const (
	costRuns, costRounds = 3, 3
	// peers each publish one input in each round.
	peers = 100
)

// busy gives the seconds of processor time of a process and its descendants, and how many of those are afl-fuzz's and its own.
func busy(p *process.Process) (all, fuzzing float64) {
	// Its own time, and that of the children that it has reaped.
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid)) // it may have ended
	if fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:])); len(fields) > 14 {
		for _, ticks := range fields[11:15] {
			all += got(strconv.ParseFloat(ticks, 64)) / 100
		}
	}
	for _, other := range got(process.Processes()) {
		if parent, _ := other.Ppid(); parent == p.Pid {
			more, moreFuzzing := busy(other)
			all, fuzzing = all+more, fuzzing+moreFuzzing
		}
	}
	if bytes.Contains(text, []byte("(afl-fuzz)")) {
		fuzzing = all
	}
	return all, fuzzing
}

// cost runs a worker beside a campaign that is alone, whose inputs the worker gets as if from many others.
// Speeds differ by more than syncing costs, so it also gives the share of processor time that is not the fuzzer's.
func cost(l *lab) {
	l.s3()
	l.run("sanshift-c++", "-O2", filepath.Join(l.repository, "test/bench/targets/json.cpp"), "-o", "prog")
	l.run("sanshift", "build", "-q", "prog")
	l.write(l.path("seeds/1"), `{"a": [1, 2.5, "three", null]}`)
	ctx := context.Background()
	fmt.Print("| run | inputs taken in | not fuzzing, alone | not fuzzing, synced | speed, synced to alone |\n|---|---|---|---|---|\n")
	for run := range costRuns {
		address, outputs := fmt.Sprintf("s3://%s/cost%d", s3server.Bucket, run), []string{fmt.Sprint("alone", run), fmt.Sprint("synced", run)}
		var workers []*exec.Cmd
		for i, flags := range [][]string{nil, {"--sync", address}} {
			core := fmt.Sprint((run + i) % 2)
			cmd := exec.Command("taskset", slices.Concat([]string{"-c", core, "sanshift", "fuzz", "prog.fuzz", "-i", "seeds", "-o", outputs[i], "-b", core}, flags, []string{"--", "@@"})...)
			cmd.Dir, workers = l.folder, append(workers, cmd)
			must(cmd.Start())
		}
		others, sent := shared.In(got(bucket.Open(address)), func(message string) { log.Panic(message) }).NewWorker(shared.Membership{}), 0
		must(others.Join(ctx))
		for range costRounds {
			time.Sleep(round / 6)
			queue := got(corpus.List(l.path(outputs[0], "main/queue")))
			for end := min(sent+peers, len(queue)); sent < end; sent++ {
				must(others.SendInputs(ctx, [][]byte{got(os.ReadFile(queue[sent].Path))}))
			}
			time.Sleep(round * 5 / 6)
		}
		var shares, executions [2]float64
		for i, cmd := range workers {
			all, fuzzing := busy(got(process.NewProcess(int32(cmd.Process.Pid))))
			shares[i] = 100 * (all - fuzzing) / all
			must(cmd.Process.Signal(os.Interrupt))
		}
		for i, cmd := range workers {
			must(cmd.Wait())
			executions[i] = float64(l.status(outputs[i]).Executions)
		}
		fmt.Printf("| %d | %d | %.2f%% | %.2f%% | %.2f |\n", run+1, sent, shares[0], shares[1], executions[1]/executions[0])
	}
}
