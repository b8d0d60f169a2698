package afl

import (
	"debug/elf"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// ShedMemory gives back what only starting needed. The parent is the whole
// sanshift command, whose packages' initialisers touch most of its pages once.
func ShedMemory() {
	debug.FreeOSMemory()
	self, err := elf.Open("/proc/self/exe")
	if err != nil {
		return
	}
	defer self.Close()
	for _, segment := range self.Progs {
		if self.Type == elf.ET_EXEC && segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_W == 0 {
			// The pages come back from the file if they are needed, and a failure only leaves them.
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(segment.Vaddr), uintptr(segment.Memsz), unix.MADV_DONTNEED)
		}
	}
}
