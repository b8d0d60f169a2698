package sandbox

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	writesFile   = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	changesNames = unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_MAKE_DIR |
		unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO |
		unix.LANDLOCK_ACCESS_FS_MAKE_SYM | unix.LANDLOCK_ACCESS_FS_REFER
	// A new device file would lead to the device, wherever it lies.
	makesDevices = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
)

// confineTo lets the calling thread, and all that it starts, write only at these paths, and to its stdout and stderr.
// It can then neither mount nor unmount, and cannot reach the files of a process outside through /proc.
func confineTo(writable []string) error {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return errno
	}
	known := uint64(writesFile | changesNames | makesDevices)
	if version < 3 {
		known &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if version < 2 {
		known &^= unix.LANDLOCK_ACCESS_FS_REFER
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&known)), unsafe.Sizeof(known), 0)
	if errno != 0 {
		return errno
	}
	// The descriptors close at exec. A path that is missing, or names a pipe, needs no rule.
	for _, path := range append(writable, "/proc/self/fd/1", "/proc/self/fd/2") {
		var status unix.Stat_t
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil || unix.Fstat(fd, &status) != nil {
			continue
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: known & writesFile, Parent_fd: int32(fd)}
		if status.Mode&unix.S_IFMT == unix.S_IFDIR {
			rule.Allowed_access = known &^ makesDevices
		}
		_, _, _ = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
