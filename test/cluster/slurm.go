package main

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sanshift/sanshift/test/s3server"
)

const (
	workers = 4
	round   = 30 * time.Second
	// key comes before each word of secrets.c.
	key = "open-se"
)

// A node may claim more processors than it has.
const slurmConfig = `ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=FOLDER/munge.socket
StateSaveLocation=FOLDER/state
SlurmdSpoolDir=FOLDER/spool
SlurmctldPidFile=FOLDER/slurmctld.pid
SlurmdPidFile=FOLDER/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=localhost CPUs=4
PartitionName=all Nodes=ALL Default=YES MaxTime=INFINITE
`

// array is the example's, at work on secrets.c.
type array struct {
	*lab
	url string
	// jobs has the id of each worker's present job.
	jobs [workers]string
}

func (l *lab) startSlurm() {
	l.write(l.path("slurm.conf"), strings.ReplaceAll(slurmConfig, "FOLDER", l.folder))
	must(errors.Join(os.Setenv("SLURM_CONF", l.path("slurm.conf")), os.Setenv("TMPDIR", l.folder), os.Setenv("AFL_NO_AFFINITY", "1"), os.Chmod(l.folder, 0o755)))
	l.run("mungekey", "--create", "--keyfile=munge.key")
	l.serve("munged", "--foreground", "--key-file="+l.path("munge.key"), "--socket="+l.path("munge.socket"), "--pid-file="+l.path("munge.pid"), "--seed-file="+l.path("munge.seed"))
	await("munge answers", func() bool { _, err := l.try("munge", "--no-input", "--socket=munge.socket"); return err == nil })
	l.serve("slurmctld", "-D")
	l.serve("slurmd", "-D")
	await("the node is idle", func() bool { text, _ := l.try("sinfo", "-h", "-o", "%t"); return text == "idle\n" })
}

// submit starts some of the array's workers, or else all as the example has them, and waits until they fuzz.
func (a *array) submit(options ...string) {
	a.run(slices.Concat([]string{"sbatch"}, options, []string{filepath.Join(a.repository, "examples/cluster/fuzz.sbatch"), a.url})...)
	await("all workers fuzz", func() bool {
		fuzzing := 0
		for line := range strings.Lines(a.run("squeue", "-h", "-t", "running", "-o", "%K %A")) {
			var worker int
			var job string
			got(fmt.Sscan(line, &worker, &job))
			a.jobs[worker] = job
			if _, err := os.Stat(a.of(worker, "main/fuzzer_stats")); err == nil {
				fuzzing++
			}
		}
		return fuzzing == workers
	})
}

func (a *array) of(worker int, path string) string { return a.path("sanshift-"+a.jobs[worker], path) }

func (a *array) has(worker int, folder, input string) bool {
	return slices.ContainsFunc(got(filepath.Glob(a.of(worker, folder+"/id*"))), func(path string) bool {
		content, _ := os.ReadFile(path) // afl-fuzz may be writing it
		return string(content) == input
	})
}

func (a *array) allHave(folder, input string) bool {
	return !slices.ContainsFunc([]int{0, 1, 2, 3}, func(worker int) bool { return !a.has(worker, folder, input) })
}

// listed gives the functions of the campaign's bugs.
func (a *array) listed() (functions []string) {
	for _, b := range a.status(a.url).Bugs {
		functions = append(functions, b.Frames[0].Function)
	}
	return slices.Sorted(slices.Values(functions))
}

// plant has a worker find a bug that no other can.
func (a *array) plant(worker int, word string) {
	a.write(a.of(worker, "main/crashes/id:"+word), key+word)
	await("the worker lists "+word, func() bool {
		text, _ := os.ReadFile(a.of(worker, "bugs/bugs.txt")) // there is none at first
		return strings.Contains(string(text), " in "+word+" ")
	})
}

// kill leaves nothing of a worker, not even its disk, and starts another in its place.
func (a *array) kill(worker int) {
	a.run("scancel", "--signal=KILL", "--full", a.taskOf(worker))
	await("the worker is gone", func() bool { return a.taskOf(worker) == "" })
	must(os.RemoveAll(a.of(worker, "")))
	a.submit(fmt.Sprint("--array=", worker))
	log.Printf("killed and replaced worker %d", worker)
}

func (a *array) taskOf(worker int) string {
	for line := range strings.Lines(a.run("squeue", "-h", "-o", "%i")) {
		if strings.HasSuffix(line, fmt.Sprintf("_%d\n", worker)) {
			return strings.TrimSpace(line)
		}
	}
	return ""
}

func slurm(l *lab) {
	server, a := l.s3(), &array{lab: l, url: "s3://" + s3server.Bucket + "/prog"}
	l.run("sanshift-cc", "-O1", "-g", filepath.Join(l.repository, "test/testdata/secrets.c"), "-o", "prog")
	l.run("sanshift", "build", "-q", "prog")
	l.write(l.path("seeds/junk"), "junk")
	l.startSlurm()
	a.submit()
	await("the easy bug is listed", func() bool { return len(a.listed()) > 0 })

	// afl-fuzz takes the folder for another fuzzer's, and queues its input as it would one of its own.
	const secret = key + "hidden"
	a.write(a.of(0, "gift/queue/id:000000"), secret)
	await("worker 0 has queued the input", func() bool { return a.has(0, "main/queue", secret) })
	took := await("all have queued it", func() bool { return a.allHave("main/queue", secret) })
	finders := len(slices.DeleteFunc([]int{0, 1, 2, 3}, func(worker int) bool { return got(filepath.Glob(a.of(worker, "main/crashes/id*"))) == nil }))
	log.Printf("an input of one worker was in the queues of the other three after %v; a bug that %d found gave the list %q", took, finders, a.listed())
	if took > 2*round || finders < 2 || len(a.listed()) != 1 {
		log.Panic("that is not as promised")
	}

	want := []string{"easy"}
	for _, word := range []string{"amber", "birch", "cedar"} {
		worker := rand.N(workers)
		a.plant(worker, word)
		want = append(want, word)
		await(word+" is published", func() bool { return slices.Contains(a.listed(), word) })
		a.kill(worker)
	}
	server.Stop()
	log.Print("stopped the store")
	order, back := rand.Perm(workers), time.Now().Add(time.Minute)
	for i, word := range []string{"dune", "ember"} {
		a.plant(order[i], word)
		a.kill(order[2+i])
		want = append(want, word)
	}
	time.Sleep(time.Until(back))
	must(server.Start())
	slices.Sort(want)
	took = await("no bug is lost", func() bool { return slices.Equal(a.listed(), want) })
	log.Printf("%v after the store came back, the list was %q", took, want)
	await("the new workers have caught up", func() bool { return a.allHave("main/queue", secret) })
	a.run("scancel", "--user=root")
	await("all have ended", func() bool { return a.run("squeue", "-h") == "" })
	fmt.Print(a.run("sanshift", "status", a.url))
}
