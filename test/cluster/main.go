// Command cluster tries shared campaigns on real servers, and prints what it has measured. Run it as root from the
// repository's root, with sanshift on the PATH. It moves to a network of its own, which has only loopback.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sanshift/sanshift/internal/web/status"
	"github.com/sanshift/sanshift/test/s3server"
)

const insideVariable = "CLUSTER_FOLDER"

var parts = map[string]func(*lab){"slurm": slurm, "kubernetes": kubernetes, "crowd": crowd, "cost": cost}

var kubernetesPackages = []string{"kubernetes-server", "kubernetes-client", "etcd"}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func got[T any](value T, err error) T {
	must(err)
	return value
}

func main() {
	log.SetFlags(log.Ltime)
	flag.Parse()
	if parts[flag.Arg(0)] == nil {
		log.Fatal("give slurm, kubernetes, crowd or cost")
	}
	if folder := os.Getenv(insideVariable); folder != "" {
		l := &lab{repository: got(os.Getwd()), folder: folder}
		l.run("hostname", "localhost")
		l.run("ip", "link", "set", "lo", "up")
		l.run("ip", "address", "add", "127.0.0.2/8", "dev", "lo") // Slurm resolves no name on a machine that has only 127.0.0.1
		parts[flag.Arg(0)](l)
		return
	}
	got(s3server.CondaFolder(".", "minio-server"))
	if flag.Arg(0) == "kubernetes" {
		got(s3server.CondaFolder(".", kubernetesPackages...))
	}
	folder := got(os.MkdirTemp("", "sanshift-cluster-"))
	// As the first process of its namespace, it takes all servers with it when it ends.
	inside := exec.Command("unshare", append([]string{"--net", "--uts", "--pid", "--mount-proc", "--kill-child", got(os.Executable())}, os.Args[1:]...)...)
	inside.Env, inside.Stdout, inside.Stderr = append(os.Environ(), insideVariable+"="+folder), os.Stdout, os.Stderr
	inside.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := inside.Run(); err != nil {
		log.Fatalf("%v: the logs are in %s", err, folder)
	}
	must(os.RemoveAll(folder))
}

// lab is a scratch folder, in which all commands run.
type lab struct{ repository, folder string }

func (l *lab) path(names ...string) string { return filepath.Join(l.folder, filepath.Join(names...)) }

func (l *lab) write(path, content string) {
	must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
}

func (l *lab) try(argv ...string) (string, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = l.folder
	text, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%q: %w: %s", argv, err, failure.Stderr)
	}
	return string(text), err
}

func (l *lab) run(argv ...string) string { return got(l.try(argv...)) }

// serve leaves a server running, with a log of its name.
func (l *lab) serve(argv ...string) {
	cmd, to := exec.Command(argv[0], argv[1:]...), got(os.Create(l.path(filepath.Base(argv[0])+".log")))
	cmd.Dir, cmd.Stdout, cmd.Stderr = l.folder, to, to
	must(cmd.Start())
}

// s3 starts a server, to which the variables of this process then lead.
func (l *lab) s3() *s3server.Server {
	server := got(s3server.MinIO(l.repository, l.folder))
	for _, variable := range server.Variables() {
		name, value, _ := strings.Cut(variable, "=")
		must(os.Setenv(name, value))
	}
	return server
}

func (l *lab) status(address string) (s status.Status) {
	must(json.Unmarshal([]byte(l.run("sanshift", "status", address, "--json")), &s))
	return s
}

// await gives the time that it took.
func await(what string, holds func() bool) time.Duration {
	began := time.Now()
	for ; !holds(); time.Sleep(time.Second / 4) {
		if time.Since(began) > 3*time.Minute {
			log.Panic("never saw that " + what)
		}
	}
	return time.Since(began).Round(time.Second / 10)
}
