// Command interrupter runs a command, and stops it and all its descendants at one of their writes below a folder.
//
//	interrupter -below DIR -- COMMAND...                    prints a line for each write
//	interrupter -below DIR -at LINE [-full] -- COMMAND...   kills them all there, or has the disk be full from there on
//
// It hears of each system call that changes a file through seccomp's notifications, so the programs run unchanged.
// The exit status is 0 if the write was reached, or none was named, and 2 if it was not.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sanshift/sanshift/test/aflclient"
)

var (
	below    = flag.String("below", "", "the folder whose writes count")
	at       = flag.String("at", "", "the write to stop at")
	isFull   = flag.Bool("full", false, "fill the disk, in the place of a kill")
	seed     = flag.Uint64("seed", 1, "decides how much of the last write arrives")
	isInside = flag.Bool("inside", false, "install the filter, and become the command")
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

var (
	// changing matches what differs from run to run in a name.
	changing = regexp.MustCompile(`sanshift-[A-Z0-9]{26}|scratch-\d+|,(time|src|sync|orig):.*|\d{4}-\d\d-\d\d-[\d:-]+|(batches|clock)/.*`)
	// A stream is written for each input, or each line. Its first write stands for all.
	stream = regexp.MustCompile(`^\w+ .*(\.log|\.cur_input|plot_data|\.sanshift-scratch/.*)$`)
)

type interrupter struct {
	seen      map[string]int
	isReached bool
}

// pointOf names a write in the same way in every run, or is empty for one that is no point of its own.
func (i *interrupter) pointOf(c call) string {
	name := c.kind + " " + changing.ReplaceAllString(strings.TrimPrefix(c.path, *below+"/"), "*")
	i.seen[name]++
	if i.seen[name] > 1 && stream.MatchString(name) {
		return ""
	}
	return fmt.Sprint(name, " ", i.seen[name])
}

// decide gives the error with which a call fails, or 0.
func (i *interrupter) decide(c call) unix.Errno {
	switch {
	case !strings.HasPrefix(c.path, *below+"/") && c.path != *below:
		return 0
	case i.isReached && !*isFull:
		return unix.EIO // it is about to be killed
	case i.isReached && (c.kind == "write" || c.kind == "mkdir" || c.kind == "link"): // a full disk still takes an empty file, and a rename
		return unix.ENOSPC
	}
	point := i.pointOf(c)
	if *at == "" && point != "" {
		fmt.Println(point)
	}
	if i.isReached || point == "" || point != *at {
		return 0
	}
	i.isReached = true
	c.writePart(rand.New(rand.NewPCG(*seed, uint64(len(point)))))
	if !*isFull {
		killDescendants()
	}
	return unix.ENOSPC
}

// killDescendants finds them all, since orphans become our children.
func killDescendants() {
	for _, pid := range aflclient.Tree(os.Getpid()) {
		if pid != os.Getpid() {
			_ = unix.Kill(pid, unix.SIGKILL) // it may have ended
		}
	}
}

func main() {
	flag.Parse()
	if *isInside {
		becomeFiltered(flag.Args())
	}
	must(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(err)
	cmd := exec.Command("/proc/self/exe", append([]string{"-inside", "--"}, flag.Args()...)...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stderr, os.Stderr, []*os.File{os.NewFile(uintptr(pair[1]), "socket")}
	must(cmd.Start())
	i, done := &interrupter{seen: map[string]int{}}, make(chan struct{})
	go func() {
		defer close(done)
		serve(receiveListener(pair[0]), i.decide)
	}()
	_ = cmd.Wait() // it may well fail
	for err := error(nil); err == nil || errors.Is(err, unix.EINTR); _, err = unix.Wait4(-1, nil, 0, nil) {
		killDescendants()
	}
	<-done
	if *at != "" && !i.isReached {
		os.Exit(2)
	}
}
