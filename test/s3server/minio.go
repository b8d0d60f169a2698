package s3server

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// CondaFolder runs the repository's script of that name.
func CondaFolder(repository string, packages ...string) (string, error) {
	cmd := exec.Command(filepath.Join(repository, "scripts/conda-folder"), packages...)
	cmd.Stderr = os.Stderr
	folder, err := cmd.Output()
	return strings.TrimSpace(string(folder)), err
}

// MinIO starts conda-forge's build of that, which keeps everything in the folder.
func MinIO(repository, folder string) (*Server, error) {
	bin, err := CondaFolder(repository, "minio-server")
	if err != nil {
		return nil, err
	}
	return start(func(address string) (func(), error) {
		cmd := exec.Command(filepath.Join(bin, "minio"), "server", "--quiet", "--address", address, "--certs-dir", filepath.Join(folder, "certs"), filepath.Join(folder, "objects"))
		// It would otherwise ask its makers for updates, and serve a console on every interface.
		cmd.Env = []string{"HOME=" + folder, "MINIO_ROOT_USER=" + user, "MINIO_ROOT_PASSWORD=" + secret, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		started, ended := make(chan error), make(chan struct{})
		go func() {
			// That signal comes at the end of the thread that started it, and Go ends threads that others have locked.
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			defer close(ended)
			started <- cmd.Start()
			_ = cmd.Wait() // it is always killed
		}()
		return func() {
			_ = cmd.Process.Kill() // it may have been stopped already
			<-ended
		}, <-started
	})
}
