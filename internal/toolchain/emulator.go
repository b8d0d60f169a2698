package toolchain

import (
	"fmt"
	"os/exec"
)

// Emulator is the path of QEMU's user-mode emulator for an architecture.
func Emulator(architecture string) (string, error) {
	path, err := exec.LookPath("qemu-" + architecture)
	if err != nil {
		return "", fmt.Errorf("cannot find qemu-%s, which runs programs without source: apt-get install qemu-user", architecture)
	}
	return path, nil
}
