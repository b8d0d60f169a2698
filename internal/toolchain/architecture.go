package toolchain

import (
	"context"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
)

// Architecture is a processor whose programs can run under QEMU, as its guests. What the C knows of it stands in child/arch.
type Architecture struct {
	// Name is QEMU's, and Triple is Debian's.
	Name, Triple string
	Machine      elf.Machine
	Class        elf.Class
	// Loader is the path of glibc's.
	Loader string
	// CPU is QEMU's model.
	CPU string
	// flags are for the runtime.
	flags []string
}

// Architectures begins with the host's own processor.
var Architectures = []*Architecture{
	// With these two features glibc copies by an instruction that QEMU runs byte by byte.
	{"x86_64", "x86_64-linux-gnu", elf.EM_X86_64, elf.ELFCLASS64, "/lib64/ld-linux-x86-64.so.2", "max,-erms,-fsrm", nil},
	// A plugin does not see all accesses of the scalable vectors, and the standard cipher for signing pointers is slow.
	{"aarch64", "aarch64-linux-gnu", elf.EM_AARCH64, elf.ELFCLASS64, "/lib/ld-linux-aarch64.so.1", "max,sve=off,sme=off,pauth-impdef=on", []string{"-mno-outline-atomics"}},
	{"arm", "arm-linux-gnueabihf", elf.EM_ARM, elf.ELFCLASS32, "/lib/ld-linux-armhf.so.3", "max", []string{"-marm", "-meabi", "5", "-mcpu=cortex-a15", "-funwind-tables", "-D_FILE_OFFSET_BITS=64", "-U_TIME_BITS"}},
}

// ArchitectureNamed gives nil for a name that this release does not know.
func ArchitectureNamed(name string) *Architecture {
	if i := slices.IndexFunc(Architectures, func(g *Architecture) bool { return g.Name == name }); i >= 0 {
		return Architectures[i]
	}
	return nil
}

// IsForeign is false of the host's own processor.
func (g *Architecture) IsForeign() bool { return g != Architectures[0] }

// Is32Bit is true of a guest with addresses of 32 bits.
func (g *Architecture) Is32Bit() bool { return g.Class == elf.ELFCLASS32 }

// Target has clang work for the guest.
func (g *Architecture) Target() []string {
	if !g.IsForeign() {
		return nil
	}
	return []string{"--target=" + g.Triple}
}

// Flags have it compile the runtime for the guest.
func (g *Architecture) Flags() []string { return append(g.Target(), g.flags...) }

// CheckCross fails unless clang finds what it needs to link for the guest.
func (t *Toolchain) CheckCross(ctx context.Context, g *Architecture) error {
	for _, name := range []string{"crtbeginS.o", "Scrt1.o"} {
		path, err := RunIn(ctx, "", t.Tool("clang"), "--target="+g.Triple, "-print-file-name="+name)
		if err != nil {
			return err
		}
		if !g.Runs(path) {
			return fmt.Errorf("clang lacks the headers and start files for %s: apt-get install g++-%s", g.Name, g.Triple)
		}
	}
	return nil
}

// Runs reports whether the path is that of an ELF file for the guest.
func (g *Architecture) Runs(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	// Only the start of the header is read, since firmware may have had its table of sections cut off.
	var header elf.Header32
	return binary.Read(file, binary.LittleEndian, &header) == nil && string(header.Ident[:len(elf.ELFMAG)]) == elf.ELFMAG &&
		elf.Machine(header.Machine) == g.Machine && elf.Class(header.Ident[elf.EI_CLASS]) == g.Class && elf.Data(header.Ident[elf.EI_DATA]) == elf.ELFDATA2LSB
}
