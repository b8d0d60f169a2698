package files

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// ExecInto replaces this process by the program, with more variables, and so returns only an error.
func ExecInto(program string, args []string, env ...string) error {
	path, err := exec.LookPath(program)
	if err == nil {
		err = syscall.Exec(path, append([]string{program}, args...), append(os.Environ(), env...))
	}
	return fmt.Errorf("cannot run %s: %w", program, err)
}
