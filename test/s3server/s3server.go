// Package s3server runs a real MinIO on loopback, with one bucket.
package s3server

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Bucket is made by New.
const Bucket = "fuzzing"

const user, secret = "tester", "not-a-secret"

// Server keeps its address and its objects when it is stopped and started again.
type Server struct {
	Client                   *minio.Client
	program, folder, address string
	process                  *exec.Cmd
	ended                    chan struct{}
}

// FreeAddress is one on loopback at which nobody listens now.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// CondaFolder runs the repository's script of that name.
func CondaFolder(repository string, packages ...string) (string, error) {
	cmd := exec.Command(filepath.Join(repository, "scripts/conda-folder"), packages...)
	cmd.Stderr = os.Stderr
	folder, err := cmd.Output()
	return strings.TrimSpace(string(folder)), err
}

// New starts one that keeps everything in the folder.
func New(repository, folder string) (s *Server, err error) {
	s = &Server{folder: folder}
	if s.program, err = CondaFolder(repository, "minio-server"); err != nil {
		return nil, err
	}
	if s.address, err = FreeAddress(); err != nil {
		return nil, err
	}
	if s.Client, err = minio.New(s.address, &minio.Options{Creds: credentials.NewStaticV4(user, secret, ""), MaxRetries: 1}); err != nil {
		return nil, err
	}
	if err := s.Start(); err != nil {
		return nil, err
	}
	return s, s.Client.MakeBucket(context.Background(), Bucket, minio.MakeBucketOptions{})
}

// Variables lead a client to it.
func (s *Server) Variables() []string {
	return []string{"AWS_ACCESS_KEY_ID=" + user, "AWS_SECRET_ACCESS_KEY=" + secret, "AWS_ENDPOINT_URL=http://" + s.address, "AWS_REGION=us-east-1"}
}

// Start returns once it answers.
func (s *Server) Start() error {
	s.process = exec.Command(filepath.Join(s.program, "minio"), "server", "--quiet", "--address", s.address, "--certs-dir", filepath.Join(s.folder, "certs"), filepath.Join(s.folder, "objects"))
	// It would otherwise ask its makers for updates, and serve a console on every interface.
	s.process.Env = []string{"HOME=" + s.folder, "MINIO_ROOT_USER=" + user, "MINIO_ROOT_PASSWORD=" + secret, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off"}
	s.process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started, ended := make(chan error), make(chan struct{})
	s.ended = ended
	go func(process *exec.Cmd) {
		// That signal comes at the end of the thread that started it, and Go ends threads that others have locked.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(ended)
		started <- process.Start()
		_ = process.Wait() // it is always killed
	}(s.process)
	err := <-started
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Second / 10) {
		if _, err = s.Client.ListBuckets(context.Background()); err == nil {
			return nil
		}
	}
	s.Stop()
	return fmt.Errorf("MinIO does not answer: %w", err)
}

// Stop kills it.
func (s *Server) Stop() {
	_ = s.process.Process.Kill() // it may have been stopped already
	<-s.ended
}
