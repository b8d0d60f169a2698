package files

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/sanshift/sanshift/internal/abi"
)

// ExecInto replaces this process by the program, with more variables, and so returns only an error.
func ExecInto(program string, args []string, env ...string) error {
	path, err := exec.LookPath(program)
	if err == nil {
		err = syscall.Exec(path, append([]string{program}, args...), append(os.Environ(), env...))
	}
	return fmt.Errorf("cannot run %s: %w", program, err)
}

// OurCommand finds one of the three commands beside this one. One from the PATH might be of another version.
func OurCommand(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), name)
	if !IsFile(path) {
		return "", fmt.Errorf("cannot find %s: install the three commands into one folder", path)
	}
	return path, nil
}

// StatusOf prints an error, and gives the status with which this program, run as a tool, is to exit.
func StatusOf(err error) int {
	if failed, ok := err.(*exec.ExitError); ok { //nolint:errorlint // a tool whose error is not wrapped has printed its own message
		return max(failed.ExitCode(), 1)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sanshift:", err)
		return abi.ExitFailureStatus
	}
	return 0
}
